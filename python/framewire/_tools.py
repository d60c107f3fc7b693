"""Each tool, written once for `Computer` and `AsyncComputer`: a generator that yields calls and is sent their results.

Times are in seconds. An input returns a screenshot if it is given `screenshot=True`, and otherwise None.
"""

import base64
import dataclasses
from collections.abc import Generator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeVar

from ._results import (
    Answer,
    Bounds,
    Browser,
    ComputerStatus,
    Dialog,
    Element,
    ExecResult,
    Json,
    Monitor,
    PastCommand,
    Result,
    Screenshot,
    Status,
    Tab,
    Waited,
    Window,
)

T = TypeVar("T")
Button = Literal["left", "middle", "right", "back", "forward"]
Area = tuple[float, float, float, float]
Point = tuple[float, float]
BrowserAction = Literal[
    "tabs", "navigate", "back", "forward", "reload", "new_tab", "switch_tab", "close_tab", "accept_dialog",
    "dismiss_dialog",
]

MAX_READ_BYTES = 1 << 20


class Call(NamedTuple):
    tool: str
    arguments: Json


class Sleep(NamedTuple):
    seconds: float


Steps = Generator[Call | Sleep, Result, T]


def _build(kind: "Any", data: Json, **parsed: object) -> Any:
    """An absent field is None, and one from a later release is ignored."""
    return kind(**{each.name: data.get(each.name) for each in dataclasses.fields(kind)} | parsed)


def _milliseconds(seconds: float | None) -> int | None:
    return None if seconds is None else round(seconds * 1000)


def _area(area: Area | None) -> Json | None:
    return None if area is None else dict(zip(Bounds._fields, area, strict=True))


def _name(element: str | Element | None) -> str | None:
    return element.id if isinstance(element, Element) else element


def _target(target: Point | str | Element) -> Json:
    return {"element": _name(target)} if isinstance(target, str | Element) else {"x": target[0], "y": target[1]}


def _element(data: Json) -> Element:
    bounds = Bounds(**data["bounds"])
    return Element(data["id"], data["role"], data["name"], data.get("value", ""), data.get("state", []), bounds)


def _screenshot(data: Json, png: bytes | None) -> Screenshot:
    built: Screenshot = _build(Screenshot, data, png=png, crop=Bounds(**data["crop"]))
    return built


def _attached_screenshot(result: Result) -> Screenshot | None:
    return _screenshot(result.data["screenshot"], result.png) if "screenshot" in result.data else None


def _input(tool: str, element: str | Element | None = None, **arguments: object) -> Steps[Screenshot | None]:
    return _attached_screenshot((yield Call(tool, arguments | {"element": _name(element)})))


def call(tool: str, arguments: Mapping[str, Any] | None = None) -> Steps[Result]:
    """Calls any tool with the arguments that it takes over MCP, as a model gives them."""
    return (yield Call(tool, dict(arguments or {})))


def screenshot(
    *,
    monitor: str | None = None,
    crop: Area | None = None,
    frame: int | None = None,
    max_width: int | None = None,
    max_height: int | None = None,
) -> Steps[Screenshot]:
    """Takes a picture, by default within 1280x768. `crop` is x, y, width and height."""
    limits = {"max_width": max_width, "max_height": max_height}
    result = yield Call("screenshot", {"monitor": monitor, "crop": _area(crop), "frame": frame, **limits})
    return _screenshot(result.data, result.png)


def wait(
    until: Literal["change", "still", "control", "element", "gone"] | None = None,
    *,
    element: str | Element | None = None,
    area: Area | None = None,
    still: float | None = None,
    timeout: float | None = None,
    screenshot: bool = False,
) -> Steps[Waited]:
    """Waits up to 10 s, by default for a change of the screen, or for `element` to be visible."""
    what = {"until": until, "element": _name(element), "area": _area(area), "screenshot": screenshot}
    result = yield Call("wait", {**what, "still_ms": _milliseconds(still), "timeout_ms": _milliseconds(timeout)})
    data = result.data
    found = _element(data["element"]) if "element" in data else None
    return Waited(data["met"], [Bounds(**bounds) for bounds in data["changed"]], found, _attached_screenshot(result))


def status() -> Steps[Status]:
    """Tells the monitors, who has control, and what is allowed."""
    data = (yield Call("status", {})).data
    monitors = [_build(Monitor, monitor) for monitor in data["monitors"]]
    computer = _build(ComputerStatus, data["computer"]) if "computer" in data else None
    built: Status = _build(Status, data, monitors=monitors, computer=computer)
    return built


def wake() -> Steps[None]:
    """Wakes a computer of `framewire computer`, as any call but `status` does."""
    yield Call("power", {"action": "wake"})


def sleep() -> Steps[None]:
    """Ends the computer's programs, and saves its home."""
    yield Call("power", {"action": "sleep"})


def reset(confirm: str, *, browser_only: bool = False) -> Steps[None]:
    """Wipes the computer's home, or only its browsers' profiles. `confirm` is its name."""
    yield Call("power", {"action": "reset_browser" if browser_only else "reset", "confirm": confirm})


def recent_commands() -> Steps[list[PastCommand]]:
    """The computer's last 20 commands, the earliest first, without waking it."""
    return [_build(PastCommand, data) for data in (yield Call("power", {"action": "commands"})).data["commands"]]


def elements(
    *, role: str | None = None, name: str | None = None, all: bool = False, limit: int = 2000
) -> Steps[list[Element]]:
    """Lists the visible controls of the active window. `all` and either filter include plain text."""
    result = yield Call("elements", {"role": role, "name": name, "all": all, "limit": limit})
    return [_element(data) for data in result.data["elements"]]


def click(
    x: float | None = None,
    y: float | None = None,
    *,
    element: str | Element | None = None,
    button: Button = "left",
    count: int = 1,
    modifiers: Sequence[str] = (),
    frame: int | None = None,
    screenshot: bool = False,
) -> Steps[Screenshot | None]:
    """Clicks at a point, or on an element."""
    how = {"button": button, "count": count, "modifiers": modifiers}
    return _input("click", element, x=x, y=y, frame=frame, screenshot=screenshot, **how)


def move(
    x: float | None = None,
    y: float | None = None,
    *,
    element: str | Element | None = None,
    frame: int | None = None,
    screenshot: bool = False,
) -> Steps[Screenshot | None]:
    """Moves the pointer to a point, or to an element."""
    return _input("move", element, x=x, y=y, frame=frame, screenshot=screenshot)


def drag(
    start: Point | str | Element,
    end: Point | str | Element,
    *,
    waypoints: Sequence[Point] = (),
    button: Button = "left",
    modifiers: Sequence[str] = (),
    frame: int | None = None,
    screenshot: bool = False,
) -> Steps[Screenshot | None]:
    """Presses a button at one point or element, and releases it at another."""
    path = {"from": _target(start), "to": _target(end), "waypoints": [_target(point) for point in waypoints]}
    return _input("drag", None, button=button, modifiers=modifiers, frame=frame, screenshot=screenshot, **path)


def scroll(
    direction: Literal["up", "down", "left", "right"],
    amount: int = 3,
    *,
    x: float | None = None,
    y: float | None = None,
    element: str | Element | None = None,
    modifiers: Sequence[str] = (),
    frame: int | None = None,
    screenshot: bool = False,
) -> Steps[Screenshot | None]:
    """Turns the wheel by `amount` notches, by default where the pointer is."""
    how = {"direction": direction, "amount": amount, "modifiers": modifiers}
    return _input("scroll", element, x=x, y=y, frame=frame, screenshot=screenshot, **how)


def type_text(
    text: str | None = None,
    *,
    secret: str | None = None,
    element: str | Element | None = None,
    screenshot: bool = False,
) -> Steps[Screenshot | None]:
    """Types a text, or has the node type one of its secrets into a password field. `element` is clicked first."""
    return _input("type", element, text=text, secret=secret, screenshot=screenshot)


def key(keys: str, *, repeat: int = 1, screenshot: bool = False) -> Steps[Screenshot | None]:
    """Presses a key or a chord, such as "Enter" or "ctrl+s"."""
    return _input("key", keys=keys, repeat=repeat, screenshot=screenshot)


def key_down(keys: str) -> Steps[None]:
    """Presses keys, until `key_up`."""
    yield Call("key_down", {"keys": keys})


def key_up(keys: str) -> Steps[None]:
    """Releases keys."""
    yield Call("key_up", {"keys": keys})


def button_down(button: Button = "left") -> Steps[None]:
    """Presses a button where the pointer is, until `button_up`."""
    yield Call("button_down", {"button": button})


def button_up(button: Button = "left") -> Steps[None]:
    """Releases a button."""
    yield Call("button_up", {"button": button})


def browser(
    action: BrowserAction | None = None,
    url: str | None = None,
    *,
    tab: int | None = None,
    text: str | None = None,
    screenshot: bool = False,
) -> Steps[Browser]:
    """Does what a browser's toolbar does, waits for the page, and lists the tabs."""
    result = yield Call("browser", {"action": action, "url": url, "tab": tab, "text": text, "screenshot": screenshot})
    dialog = _build(Dialog, result.data["dialog"]) if "dialog" in result.data else None
    return Browser([_build(Tab, each) for each in result.data["tabs"]], dialog, _attached_screenshot(result))


def windows(
    action: Literal["list", "focus", "move", "resize", "close"] = "list",
    window: int | str | Window | None = None,
    *,
    x: int | None = None,
    y: int | None = None,
    width: int | None = None,
    height: int | None = None,
) -> Steps[list[Window]]:
    """Lists the windows, after any action on the one with this id or title."""
    name = window.id if isinstance(window, Window) else window
    result = yield Call("windows", {"action": action, "window": name, "x": x, "y": y, "width": width, "height": height})
    return [_build(Window, data, bounds=Bounds(**data["bounds"])) for data in result.data["windows"]]


def display(width: int | None = None, height: int | None = None, *, layout: str | None = None) -> Steps[list[Monitor]]:
    """Sets the size of a virtual desktop or a browser, or a virtual desktop's keyboard layout."""
    result = yield Call("display", {"width": width, "height": height, "layout": layout})
    return [_build(Monitor, data) for data in result.data["monitors"]]


def batch(actions: Sequence[tuple[str, Mapping[str, Any]]], *, screenshot: bool = False) -> Steps[Result]:
    """Calls tools as `call` does, in order. The `result` of an error says how many were `completed`."""
    steps = [{"tool": tool, "arguments": dict(arguments)} for tool, arguments in actions]
    return (yield Call("batch", {"actions": steps, "screenshot": screenshot}))


def ask_human(message: str, *, timeout: float = 600) -> Steps[Answer]:
    """Shows a request to the people watching, until one has taken over and given back, or declined."""
    data = (yield Call("ask_human", {"message": message, "timeout_ms": _milliseconds(timeout)})).data
    return Answer(data["outcome"], data.get("person"))


def exec_command(
    command: str,
    *,
    cwd: str | None = None,
    session: str | None = None,
    timeout: float | None = None,
    wait: float | None = None,
    request_id: str | None = None,
) -> Steps[ExecResult]:
    """Runs a line in the node's shell, and kills it after `timeout`: 30 s, or with `wait` an hour.

    A command that outlasts `wait` is returned as running, with a handle for `poll`.
    """
    if wait is None:
        wait = timeout = 30 if timeout is None else timeout
    times = {"timeout_ms": _milliseconds(timeout), "wait_ms": _milliseconds(wait)}
    result = yield Call("exec", {"command": command, "cwd": cwd, "session": session, "request_id": request_id, **times})
    built: ExecResult = _build(ExecResult, result.data)
    return built


def poll(command: str | ExecResult, *, wait: float = 0, stop: bool = False) -> Steps[ExecResult]:
    """Returns all the output so far of a command with a handle, after waiting for its end or stopping it."""
    if isinstance(command, ExecResult) and command.handle is None:
        return command
    handle = command.handle if isinstance(command, ExecResult) else command
    result = yield Call("exec", {"handle": handle, "wait_ms": _milliseconds(wait), "stop": stop})
    built: ExecResult = _build(ExecResult, result.data)
    return built


def read_file(path: str) -> Steps[bytes]:
    """Reads all of a file under the shared folder. A folder reads as its names, one on each line."""
    parts = []
    offset: int | None = 0
    while offset is not None:
        request = {"path": path, "offset": offset, "length": MAX_READ_BYTES, "encoding": "base64"}
        data = (yield Call("read_file", request)).data
        parts.append(base64.b64decode(data["content"]))
        offset = data.get("next_offset")
    return b"".join(parts)


def write_file(path: str, contents: bytes | str) -> Steps[None]:
    """Makes or replaces a file of up to 16 MiB under the shared folder."""
    data = contents.encode() if isinstance(contents, str) else contents
    yield Call("write_file", {"path": path, "content": base64.b64encode(data).decode(), "encoding": "base64"})
