"""Carries out the computer-use actions of Anthropic's and OpenAI's models. Neither vendor's package is needed.

    adapter = AnthropicAdapter()
    tool_result = computer.run(adapter.execute(tool_use_block))

An adapter remembers which screenshot the model's points count in, so use one for each conversation.
"""

import base64
from collections.abc import Mapping
from typing import Any

from . import _tools
from ._results import Error, Json, Screenshot
from ._tools import Call, Sleep, Steps

__all__ = ["AnthropicAdapter", "OpenAIAdapter", "SafetyCheckPending"]

MAX_WAIT_SECONDS = 100
MAX_NOTCHES = 100
# OpenAI's models scroll by pixels.
PIXELS_PER_NOTCH = 120
# Each action's button, and its number of clicks.
ANTHROPIC_CLICKS = {
    "left_click": ("left", 1),
    "middle_click": ("middle", 1),
    "right_click": ("right", 1),
    "double_click": ("left", 2),
    "triple_click": ("left", 3),
}


def _to_dict(item: Any) -> Json:
    """Takes a vendor's own object too."""
    return dict(item) if isinstance(item, Mapping) else dict(item.model_dump())


def _holding(keys: str | None, steps: list[Call | Sleep]) -> Steps[None]:
    if keys:
        yield Call("key_down", {"keys": keys})
    try:
        for step in steps:
            yield step
    except Error as error:
        # Without control, the node has released them.
        if keys and error.code not in ("paused", "control_held"):
            yield Call("key_up", {"keys": keys})
        raise
    if keys:
        yield Call("key_up", {"keys": keys})


def _sleep(seconds: float) -> Sleep:
    if not 0 <= seconds <= MAX_WAIT_SECONDS:
        raise ValueError(f"a duration is from 0 to {MAX_WAIT_SECONDS} seconds")
    return Sleep(seconds)


class _Adapter:
    def __init__(self, *, max_width: int | None = None, max_height: int | None = None) -> None:
        """Screenshots fit these limits, by default 1280x768."""
        self._max_width = max_width
        self._max_height = max_height
        self._latest: Screenshot | None = None

    def _screenshot(self, settles: bool) -> Steps[Screenshot]:
        if settles:
            yield from _tools.wait("still", still=0.4, timeout=3)
        self._latest = yield from _tools.screenshot(max_width=self._max_width, max_height=self._max_height)
        return self._latest

    def _frame(self) -> Steps[int]:
        """A zoom makes another frame the latest, so the model's own is always named."""
        return (self._latest or (yield from self._screenshot(False))).frame


class AnthropicAdapter(_Adapter):
    """For the computer toolset, and for the single tool `computer` of the earlier versions."""

    def execute(self, tool_use: Any) -> Steps[Json]:
        """From a `tool_use` block to its `tool_result`. A failure is reported to the model, and not raised."""
        block = _to_dict(tool_use)
        arguments = _to_dict(block["input"])
        answer: Json = {"type": "tool_result", "tool_use_id": block["id"]}
        if block.get("toolset_name"):
            answer["toolset_name"] = block["toolset_name"]
        try:
            outcome = yield from self._act(arguments.get("action") or block["name"], arguments)
        except Error as error:
            return answer | {"is_error": True, "content": str(error)}
        except (KeyError, TypeError, ValueError) as error:
            return answer | {"is_error": True, "content": f"The action's input cannot be used: {error!r}."}
        if isinstance(outcome, str):
            return answer | {"content": outcome}
        source = {"type": "base64", "media_type": "image/png", "data": base64.b64encode(outcome.png).decode()}
        return answer | {"content": [{"type": "image", "source": source}]}

    def _act(self, action: str, arguments: Json) -> Steps[str | Screenshot]:
        if action == "screenshot":
            return (yield from self._screenshot(settles=self._latest is not None))
        frame = yield from self._frame()
        if action == "zoom":
            left, top, right, bottom = arguments["region"]
            return (yield from _tools.screenshot(crop=(left, top, right - left, bottom - top), frame=frame))
        if action == "cursor_position":
            yield from self._screenshot(False)
            position = (yield Call("status", {})).data.get("pointer")
            return "X={},Y={}".format(*position) if position else "The cursor is hidden."
        yield from self._input(action, arguments, frame)
        return "Done."

    def _input(self, action: str, arguments: Json, frame: int) -> Steps[None]:
        text = arguments.get("text")
        point = dict(zip("xy", arguments["coordinate"], strict=True)) if arguments.get("coordinate") else {}
        held = {"modifiers": text or arguments.get("key"), "frame": frame}
        if action in ANTHROPIC_CLICKS:
            button, count = ANTHROPIC_CLICKS[action]
            if point:
                yield Call("click", {**point, **held, "button": button, "count": count})
            else:
                clicks = [Call(tool, {"button": button}) for tool in ("button_down", "button_up") * count]
                yield from _holding(text, [*clicks])
        elif action == "left_click_drag" and arguments.get("start_coordinate"):
            start = dict(zip("xy", arguments["start_coordinate"], strict=True))
            yield Call("drag", {"from": start, "to": point, **held})
        elif action == "left_click_drag":
            yield Call("button_down", {})
            yield Call("button_up", {**point, "frame": frame})
        elif action in ("left_mouse_down", "left_mouse_up"):
            yield Call(action.replace("left_mouse", "button"), {})
        elif action == "mouse_move":
            yield Call("move", {**point, "frame": frame})
        elif action == "scroll":
            wheel = {"direction": arguments["scroll_direction"], "amount": min(arguments["scroll_amount"], MAX_NOTCHES)}
            yield Call("scroll", {**point, **held, **wheel})
        elif action == "type":
            yield Call("type", {"text": text})
        elif action == "key":
            yield Call("key", {"keys": text, "repeat": arguments.get("repeat")})
        elif action == "hold_key":
            yield from _holding(arguments["text"], [_sleep(arguments["duration"])])
        elif action == "wait":
            yield _sleep(arguments["duration"])
        else:
            raise ValueError(f"there is no action {action}")


class SafetyCheckPending(Exception):
    """The model's action is to be confirmed by a person first. Nothing was done."""

    def __init__(self, checks: list[Json]) -> None:
        super().__init__(checks)
        self.checks = checks


class OpenAIAdapter(_Adapter):
    """For the `computer_call` items of the Responses API."""

    def execute(self, computer_call: Any, *, acknowledge_safety_checks: bool = False) -> Steps[Json]:
        """From a `computer_call` to its `computer_call_output`. That cannot carry a failure, so `Error` is raised."""
        item = _to_dict(computer_call)
        checks = item.get("pending_safety_checks") or []
        if checks and not acknowledge_safety_checks:
            raise SafetyCheckPending(checks)
        actions = item.get("actions") or [item["action"]]
        for action in actions:
            yield from self._act(action, (yield from self._frame()))
        screenshot = yield from self._screenshot(settles=any(action["type"] != "screenshot" for action in actions))
        url = f"data:image/png;base64,{base64.b64encode(screenshot.png).decode()}"
        output = {"type": "computer_screenshot", "image_url": url}
        answer = {"type": "computer_call_output", "call_id": item["call_id"], "output": output}
        return answer | {"acknowledged_safety_checks": checks} if checks else answer

    def _act(self, action: Json, frame: int) -> Steps[None]:
        kind = action["type"]
        keys = "+".join(key.lower() for key in action.get("keys") or [])
        point = {"x": action.get("x"), "y": action.get("y"), "frame": frame}
        if kind in ("click", "double_click"):
            count = 1 if kind == "click" else 2
            yield Call("click", {**point, "button": action.get("button"), "count": count, "modifiers": keys})
        elif kind == "drag":
            start, *waypoints, end = action["path"]
            yield Call("drag", {"from": start, "to": end, "waypoints": waypoints, "modifiers": keys, "frame": frame})
        elif kind == "move":
            yield from _holding(keys, [Call("move", point)])
        elif kind == "scroll":
            for pixels, back, forth in ((action["scroll_y"], "up", "down"), (action["scroll_x"], "left", "right")):
                if pixels:
                    amount = min(max(1, round(abs(pixels) / PIXELS_PER_NOTCH)), MAX_NOTCHES)
                    wheel = {"direction": forth if pixels > 0 else back, "amount": amount}
                    yield Call("scroll", {**point, **wheel, "modifiers": keys})
        elif kind == "keypress":
            yield Call("key", {"keys": keys})
        elif kind == "type":
            yield Call("type", {"text": action["text"]})
        elif kind == "wait":
            yield from _tools.wait("change", timeout=2)
        elif kind != "screenshot":
            raise ValueError(f"There is no action {kind}.")
