"""A terminal on the node that reports what the pointer and the keys do in it."""

import re
import time

# Mode 1006 reports a button as its number, plus 16 for Control and 64 for the wheel; then M for down, or m for up.
COMMAND = (
    "xterm -T pad -geometry 300x90+0+0 -e "
    "sh -c 'stty raw -echo; printf \"\\033[?1000h\\033[?1006h\"; echo ready >pad; exec cat >>pad' &"
)
BUTTON = re.compile(r"\x1b\[<(\d+);\d+;\d+(.)")


class Pad:
    def __init__(self, computer):
        self.computer = computer
        # The desktop's own terminal would otherwise open on top.
        self.await_window(lambda window: True)
        computer.write_file("pad", "")
        computer.exec(COMMAND)
        self.seen = ""
        self.expect("ready\n")
        self.await_window(lambda window: window.title == "pad")
        computer.windows("focus", "pad")

    def await_window(self, is_wanted):
        deadline = time.monotonic() + 30
        while not any(map(is_wanted, self.computer.windows())):
            assert time.monotonic() < deadline, "the window has not opened"

    def expect(self, more):
        """Waits until this has followed what was expected before. A button is written as <0M>, without its place."""
        self.seen += more
        deadline = time.monotonic() + 30
        while (now := BUTTON.sub(r"<\1\2>", self.computer.read_file("pad").decode())) != self.seen:
            assert time.monotonic() < deadline, f"{now!r} is not {self.seen!r}"

    def close(self):
        self.computer.windows("close", "pad")
