"""Computer tools for agents, on a desktop or a browser that framewire shares.

    with framewire.Computer.connect(link) as computer:
        computer.click(element="Sign in")
        computer.screenshot().to_pil().show()
"""

from ._computer import AsyncComputer, Computer
from ._results import (
    Answer,
    Bounds,
    Browser,
    ComputerStatus,
    Dialog,
    Element,
    Error,
    ExecResult,
    Monitor,
    PastCommand,
    Result,
    Screenshot,
    Status,
    Tab,
    Waited,
    Window,
)
from ._skills import Demonstration, Skill, Step

__all__ = [
    "Answer",
    "AsyncComputer",
    "Bounds",
    "Browser",
    "Computer",
    "ComputerStatus",
    "Demonstration",
    "Dialog",
    "Element",
    "Error",
    "ExecResult",
    "Monitor",
    "PastCommand",
    "Result",
    "Screenshot",
    "Skill",
    "Status",
    "Step",
    "Tab",
    "Waited",
    "Window",
]
