"""These need the agent's link of a virtual desktop in FRAMEWIRE_LINK, and its watch link in WATCH_LINK."""

import asyncio
import os
import unittest

import framewire
from pad import Pad


class ComputerTest(unittest.TestCase):
    def setUp(self):
        self.computer = self.enterContext(framewire.Computer.connect())

    def test_a_screenshot_converts_and_gives_the_pixels_that_points_count_in(self):
        shot = self.computer.screenshot()
        pixels = shot.to_numpy()
        self.assertEqual((shot.to_pil().size, pixels.shape), ((1280, 720), (720, 1280, 3)))
        self.assertEqual(pixels[-1, -1].tolist(), [0x2B, 0x3A, 0x4A])
        self.computer.move(pixels.shape[1] // 2, pixels[-1, -1, 0] * 0 + 40)
        self.assertIn("x:800 y:50", self.computer.exec("xdotool getmouselocation").stdout)

    def test_input_reaches_a_program(self):
        pad = Pad(self.computer)
        self.addCleanup(pad.close)
        self.computer.click(100, 100, button="right")
        self.computer.scroll("down", 1)
        self.computer.drag((100, 100), (200, 200))
        self.computer.batch([("type", {"text": "a b"}), ("key", {"keys": "Enter"})])
        self.assertEqual(self.computer.key("Tab", screenshot=True).width, 1280)
        pad.expect("<2M><2m><65M><0M><0m>a b\r\t")
        self.assertEqual(self.computer.elements(), [])
        self.assertFalse(self.computer.wait(element="Save", timeout=0.1))

    def test_commands_and_files(self):
        contents = os.urandom(1_500_000)
        self.computer.write_file("a/b.bin", contents)
        self.assertEqual(self.computer.read_file("a/b.bin"), contents)
        ran = self.computer.exec("wc -c <b.bin; exit 3", cwd="a")
        self.assertEqual((ran.stdout, ran.exit_code), ("1500000\n", 3))
        self.assertEqual(self.computer.exec("sleep 99", timeout=0.2).ended, "timed-out")
        running = self.computer.exec("sleep 99", wait=0)
        self.assertEqual((running.ended, self.computer.poll(running, stop=True).ended), ("running", "stopped"))

    def test_a_fast_loop_is_slowed_down_and_does_not_fail(self):
        self.computer.write_file("small", "x")
        self.assertEqual({self.computer.read_file("small") for _ in range(200)}, {b"x"})

    def test_each_tool_has_a_method(self):
        names = [tool["name"].removeprefix("computer_") for tool in self.computer.tools()]
        self.assertIn("click", names)
        for kind in framewire.Computer, framewire.AsyncComputer:
            self.assertEqual([name for name in names if not hasattr(kind, name)], [])

    def test_failures_are_raised_with_their_codes(self):
        def code_of(call):
            with self.assertRaises(framewire.Error) as raised:
                call()
            return raised.exception.code

        self.assertEqual(code_of(lambda: self.computer.click(-5, 9000)), "out_of_bounds")
        self.assertEqual(code_of(lambda: framewire.Computer.connect("no link")), "link_malformed")
        with framewire.Computer.connect(os.environ["WATCH_LINK"]) as watcher:
            self.assertTrue(watcher.status().live)
            self.assertEqual(code_of(lambda: watcher.key("a")), "not_allowed")
        self.assertEqual(code_of(watcher.screenshot), "connection_lost")


class AsyncComputerTest(unittest.IsolatedAsyncioTestCase):
    async def test_calls_run_at_once_and_cancelling_one_stops_its_command(self):
        async with framewire.AsyncComputer.connect() as computer:
            endless = asyncio.create_task(computer.exec("echo $$ >id; xeyes; exec sleep 99", timeout=99))
            self.assertEqual((await computer.screenshot()).height, 720)
            while not any(window.title == "xeyes" for window in await computer.windows()):
                await computer.wait(timeout=0.1)
            endless.cancel()
            ended = await computer.exec("while kill -0 $(cat id); do sleep 0.05; done")
            self.assertEqual(ended.ended, "finished")
