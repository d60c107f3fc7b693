"""What the tools return."""

from __future__ import annotations

import io
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    import numpy
    import numpy.typing
    import PIL.Image

Json = dict[str, Any]


@dataclass(frozen=True)
class Result:
    """A tool's result as MCP gives it."""

    data: Json
    png: bytes | None = field(default=None, repr=False)


class Error(Exception):
    """A failed call. `result` also has what the call achieved, such as a stopped command's `stdout`."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result
        self.code: str = result.data["code"]
        self.message: str = result.data["message"]
        self.hint: str = result.data["hint"]
        self.retryable: bool = result.data.get("retryable", False)
        self.applied: Literal["no", "yes", "unknown"] = result.data.get("applied", "no")

    def __str__(self) -> str:
        return f"{self.message} {self.hint} [{self.code}]"


class Bounds(NamedTuple):
    x: int
    y: int
    width: int
    height: int


@dataclass(frozen=True)
class Screenshot:
    """A picture of a monitor. Later points count in the pixels of the latest one, or of the `frame` that they name."""

    png: bytes = field(repr=False)
    frame: int
    width: int
    height: int
    monitor: str
    crop: Bounds
    exact: bool

    def to_pil(self) -> PIL.Image.Image:
        """An RGB image. It needs Pillow."""
        import PIL.Image

        return PIL.Image.open(io.BytesIO(self.png)).convert("RGB")

    def to_numpy(self) -> numpy.typing.NDArray[numpy.uint8]:
        """An array of height x width x 3. It needs NumPy and Pillow."""
        import numpy

        return numpy.array(self.to_pil(), dtype=numpy.uint8)

    def save(self, path: str | Path) -> None:
        Path(path).write_bytes(self.png)


@dataclass(frozen=True)
class Element:
    """A control. Give it, its `id` or its `name` as an `element`."""

    id: str
    role: str
    name: str
    value: str
    state: list[str]
    bounds: Bounds


@dataclass(frozen=True)
class Waited:
    """True if the condition was met before the timeout."""

    met: bool
    changed: list[Bounds]
    element: Element | None
    screenshot: Screenshot | None

    def __bool__(self) -> bool:
        return self.met


@dataclass(frozen=True)
class Monitor:
    name: str
    x: int
    y: int
    width: int
    height: int
    scale: float
    primary: bool


@dataclass(frozen=True)
class ComputerStatus:
    """Of a computer of `framewire computer`. Sizes are in bytes, and the time is that of this calendar month."""

    name: str
    state: Literal["asleep", "waking", "awake"]
    disk_used: int
    disk_quota: int
    home: Literal["this-host-only", "saved", "unsaved"]
    awake_seconds: int
    max_awake_seconds: int | None


@dataclass(frozen=True)
class PastCommand:
    time: int
    by: str
    command: str
    stage: str
    exit_code: int | None
    output: str


@dataclass(frozen=True)
class Status:
    node: str
    live: bool
    reason: str | None
    monitors: list[Monitor]
    control: Literal["you", "nobody", "person", "another_agent"]
    holder: str | None
    allowed: list[str]
    computer: ComputerStatus | None


@dataclass(frozen=True)
class Window:
    id: int
    title: str
    program: str
    bounds: Bounds
    focused: bool
    minimized: bool


@dataclass(frozen=True)
class Tab:
    id: int
    title: str
    url: str
    active: bool
    loading: bool


@dataclass(frozen=True)
class Dialog:
    kind: str
    message: str


@dataclass(frozen=True)
class Browser:
    tabs: list[Tab]
    dialog: Dialog | None
    screenshot: Screenshot | None


@dataclass(frozen=True)
class Answer:
    """True if a person has helped."""

    outcome: Literal["helped", "declined", "waiting"]
    person: str | None

    def __bool__(self) -> bool:
        return self.outcome == "helped"


@dataclass(frozen=True)
class ExecResult:
    ended: Literal["finished", "timed-out", "stopped", "running"]
    exit_code: int | None
    stdout: str
    stderr: str
    truncated: bool
    repeated: bool
    handle: str | None
