"""Each of the vendors' actions, with what a terminal reports of it."""

import base64
import io
import unittest

import framewire
import PIL.Image
from framewire.adapters import AnthropicAdapter, OpenAIAdapter, SafetyCheckPending
from pad import Pad

HERE = {"coordinate": [100, 100]}
ANTHROPIC_ACTIONS = [
    ("screenshot", {}, ""),
    ("zoom", {"region": [0, 0, 200, 100]}, ""),
    ("mouse_move", HERE, ""),
    ("cursor_position", {}, ""),
    ("left_click", {}, "<0M><0m>"),
    ("middle_click", HERE, "<1M><1m>"),
    ("right_click", HERE, "<2M><2m>"),
    ("double_click", HERE, "<0M><0m>" * 2),
    ("triple_click", HERE, "<0M><0m>" * 3),
    ("left_mouse_down", {}, "<0M>"),
    ("left_mouse_up", {}, "<0m>"),
    ("left_click_drag", {"start_coordinate": [50, 50], **HERE}, "<0M><0m>"),
    ("scroll", {**HERE, "scroll_direction": "up", "scroll_amount": 2, "text": "ctrl"}, "<80M>" * 2),
    ("type", {"text": "Hi!"}, "Hi!"),
    ("key", {"text": "Return"}, "\r"),
    ("key", {"text": "ctrl+a", "repeat": 2}, "\x01\x01"),
    ("hold_key", {"text": "shift", "duration": 1}, ""),
    ("wait", {"duration": 1}, ""),
]
POINT = {"x": 100, "y": 100}
OPENAI_ACTIONS = [
    ({"type": "screenshot"}, ""),
    ({"type": "move", **POINT}, ""),
    ({"type": "click", "button": "wheel", **POINT}, "<1M><1m>"),
    ({"type": "double_click", "keys": None, **POINT}, "<0M><0m>" * 2),
    ({"type": "drag", "path": [POINT, {"x": 120, "y": 130}, {"x": 150, "y": 150}]}, "<0M><0m>"),
    ({"type": "scroll", "scroll_x": 0, "scroll_y": 240, **POINT}, "<65M>" * 2),
    ({"type": "type", "text": "Hi!"}, "Hi!"),
    ({"type": "keypress", "keys": ["CTRL", "A"]}, "\x01"),
    ({"type": "keypress", "keys": ["ENTER"]}, "\r"),
    ({"type": "wait"}, ""),
]


def tool_use(name, arguments):
    return {"type": "tool_use", "id": "toolu_1", "name": name, "input": arguments}


def computer_call(actions, checks=()):
    item = {"type": "computer_call", "id": "cu_1", "call_id": "call_1", "status": "completed"}
    return {**item, "actions": actions, "pending_safety_checks": list(checks)}


def size_of(text):
    return PIL.Image.open(io.BytesIO(base64.b64decode(text))).size


class AdapterTest(unittest.TestCase):
    def setUp(self):
        self.computer = self.enterContext(framewire.Computer.connect())
        self.pad = Pad(self.computer)
        self.addCleanup(self.pad.close)

    def test_anthropic(self):
        adapter = AnthropicAdapter()
        answers = {}
        for name, arguments, reported in ANTHROPIC_ACTIONS:
            answers[name] = self.computer.run(adapter.execute(tool_use(name, arguments)))
            self.assertNotIn("is_error", answers[name])
            self.pad.expect(reported)
        self.assertEqual(size_of(answers["screenshot"]["content"][0]["source"]["data"]), (1280, 720))
        self.assertEqual(size_of(answers["zoom"]["content"][0]["source"]["data"]), (250, 125))
        self.assertEqual(answers["cursor_position"]["content"], "X=100,Y=100")

        self.computer.run(adapter.execute(tool_use("computer", {"action": "type", "text": "x"})))
        self.pad.expect("x")
        for name, arguments in ("left_click", {"coordinate": [9000, 1]}), ("scroll", {}), ("fly", {}):
            self.assertTrue(self.computer.run(adapter.execute(tool_use(name, arguments)))["is_error"])

    def test_openai(self):
        adapter = OpenAIAdapter()
        call = computer_call([action for action, _ in OPENAI_ACTIONS], [{"id": "check_1"}])
        with self.assertRaises(SafetyCheckPending):
            self.computer.run(adapter.execute(call))
        answer = self.computer.run(adapter.execute(call, acknowledge_safety_checks=True))
        self.pad.expect("".join(reported for _, reported in OPENAI_ACTIONS))
        self.assertEqual((answer["call_id"], answer["acknowledged_safety_checks"]), ("call_1", [{"id": "check_1"}]))
        self.assertEqual(size_of(answer["output"]["image_url"].split(",")[1]), (1280, 720))
