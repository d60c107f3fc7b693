"""The two ways to run the tools: blocking, and under asyncio."""

from __future__ import annotations

import asyncio
import functools
import json
import os
import time
from collections.abc import Callable, Coroutine, Generator, Mapping
from concurrent.futures import Future
from typing import Any, Concatenate, ParamSpec, TypeVar

from . import _native, _skills, _tools
from ._results import Error, Json, Result
from ._tools import Call, Sleep, Steps

P = ParamSpec("P")
T = TypeVar("T")
_Callback = Callable[[bool, str, bytes | None], None]


def _promise() -> tuple[Future[Result], _Callback]:
    future: Future[Result] = Future()

    def done(is_error: bool, text: str, png: bytes | None) -> None:
        if not future.set_running_or_notify_cancel():
            return
        result = Result(json.loads(text), png)
        if is_error:
            future.set_exception(Error(result))
        else:
            future.set_result(result)

    return future, done


def _request(start: Callable[[_Callback], None]) -> Future[Result]:
    future, done = _promise()
    start(done)
    return future


def _connect(
    link: str | None, ca_file: str | os.PathLike[str] | None, secrets: Mapping[str, str] | None
) -> tuple[_native.Connection, Future[Result]]:
    link = os.environ.get("FRAMEWIRE_LINK") if link is None else link
    if not link:
        raise ValueError("No link was given, and FRAMEWIRE_LINK is not set.")
    ca_file = ca_file or os.environ.get("FRAMEWIRE_CA_FILE")
    future, done = _promise()
    named = list((secrets or {}).items())
    return _native.Connection(link, os.fspath(ca_file) if ca_file else None, named, done), future


def _to_json(value: Any) -> Any:
    """For NumPy's numbers, in which points are often computed, and for paths."""
    return value.tolist() if hasattr(value, "tolist") else os.fspath(value)


def _start(connection: _native.Connection, call: Call) -> tuple[Future[Result], _native.Pending]:
    future, done = _promise()
    return future, connection.call(call.tool, json.dumps(call.arguments, default=_to_json), done)


def _blocking(tool: Callable[P, Steps[T]]) -> Callable[Concatenate[Computer, P], T]:
    def method(self: Computer, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self.run(tool(*args, **kwargs))

    return functools.update_wrapper(method, tool)


def _awaitable(tool: Callable[P, Steps[T]]) -> Callable[Concatenate[AsyncComputer, P], Coroutine[Any, Any, T]]:
    async def method(self: AsyncComputer, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self.run(tool(*args, **kwargs))

    return functools.update_wrapper(method, tool)


class Computer:
    """A node's desktop, shell and files. A failed call raises `Error`. Several threads may share one."""

    def __init__(self, connection: _native.Connection) -> None:
        self._connection = connection

    @classmethod
    def connect(
        cls,
        link: str | None = None,
        *,
        ca_file: str | os.PathLike[str] | None = None,
        secrets: Mapping[str, str] | None = None,
    ) -> Computer:
        """Connects with an agent's link, by default the one in FRAMEWIRE_LINK. Skills type `secrets` by their names."""
        connection, connected = _connect(link, ca_file, secrets)
        connected.result()
        return cls(connection)

    def close(self) -> None:
        """Gives control back, and disconnects."""
        _request(self._connection.close).result()

    def __enter__(self) -> Computer:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def tools(self) -> list[Json]:
        """The definitions that `call` takes, each with its `name`, `description` and `inputSchema`."""
        return list(_request(self._connection.definitions).result().data["tools"])

    def run(self, steps: Steps[T]) -> T:
        """Carries out what an adapter has made of a model's action."""
        try:
            step = next(steps)
            while True:
                try:
                    result = self._perform(step)
                except Error as error:
                    step = steps.throw(error)
                else:
                    step = steps.send(result)
        except StopIteration as end:
            value: T = end.value
            return value

    def _perform(self, step: Call | Sleep) -> Result:
        if isinstance(step, Sleep):
            time.sleep(step.seconds)
            return Result({})
        future, pending = _start(self._connection, step)
        try:
            return future.result()
        finally:
            # After Ctrl-C, this stops the typing or the command.
            pending.cancel()

    call = _blocking(_tools.call)
    screenshot = _blocking(_tools.screenshot)
    wait = _blocking(_tools.wait)
    status = _blocking(_tools.status)
    elements = _blocking(_tools.elements)
    click = _blocking(_tools.click)
    move = _blocking(_tools.move)
    drag = _blocking(_tools.drag)
    scroll = _blocking(_tools.scroll)
    type = _blocking(_tools.type_text)
    key = _blocking(_tools.key)
    key_down = _blocking(_tools.key_down)
    key_up = _blocking(_tools.key_up)
    button_down = _blocking(_tools.button_down)
    button_up = _blocking(_tools.button_up)
    browser = _blocking(_tools.browser)
    windows = _blocking(_tools.windows)
    display = _blocking(_tools.display)
    batch = _blocking(_tools.batch)
    ask_human = _blocking(_tools.ask_human)
    exec = _blocking(_tools.exec_command)
    poll = _blocking(_tools.poll)
    read_file = _blocking(_tools.read_file)
    write_file = _blocking(_tools.write_file)
    wake = _blocking(_tools.wake)
    sleep = _blocking(_tools.sleep)
    reset = _blocking(_tools.reset)
    recent_commands = _blocking(_tools.recent_commands)
    skills = _blocking(_skills.skills)
    skill_run = _blocking(_skills.skill_run)
    skill_propose = _blocking(_skills.skill_propose)
    teach_start = _blocking(_skills.teach_start)
    teach_finish = _blocking(_skills.teach_finish)


class _Connecting:
    """Can be awaited, or entered with `async with`."""

    def __init__(self, connection: _native.Connection, connected: Future[Result]) -> None:
        self._computer = AsyncComputer(connection)
        self._connected = connected

    def __await__(self) -> Generator[Any, None, AsyncComputer]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> AsyncComputer:
        await asyncio.wrap_future(self._connected)
        return self._computer

    async def __aexit__(self, *_: object) -> None:
        await self._computer.close()


class AsyncComputer:
    """`Computer` for asyncio. Cancelling a call stops its typing or its command."""

    def __init__(self, connection: _native.Connection) -> None:
        self._connection = connection

    @classmethod
    def connect(
        cls,
        link: str | None = None,
        *,
        ca_file: str | os.PathLike[str] | None = None,
        secrets: Mapping[str, str] | None = None,
    ) -> _Connecting:
        """As `Computer.connect`. Await it, or enter it with `async with`."""
        return _Connecting(*_connect(link, ca_file, secrets))

    async def close(self) -> None:
        """Gives control back, and disconnects."""
        await asyncio.wrap_future(_request(self._connection.close))

    async def __aenter__(self) -> AsyncComputer:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def tools(self) -> list[Json]:
        """As `Computer.tools`."""
        return list((await asyncio.wrap_future(_request(self._connection.definitions))).data["tools"])

    async def run(self, steps: Steps[T]) -> T:
        """As `Computer.run`."""
        try:
            step = next(steps)
            while True:
                try:
                    result = await self._perform(step)
                except Error as error:
                    step = steps.throw(error)
                else:
                    step = steps.send(result)
        except StopIteration as end:
            value: T = end.value
            return value

    async def _perform(self, step: Call | Sleep) -> Result:
        if isinstance(step, Sleep):
            return await asyncio.sleep(step.seconds, Result({}))
        future, pending = _start(self._connection, step)
        try:
            return await asyncio.wrap_future(future)
        finally:
            pending.cancel()

    call = _awaitable(_tools.call)
    screenshot = _awaitable(_tools.screenshot)
    wait = _awaitable(_tools.wait)
    status = _awaitable(_tools.status)
    elements = _awaitable(_tools.elements)
    click = _awaitable(_tools.click)
    move = _awaitable(_tools.move)
    drag = _awaitable(_tools.drag)
    scroll = _awaitable(_tools.scroll)
    type = _awaitable(_tools.type_text)
    key = _awaitable(_tools.key)
    key_down = _awaitable(_tools.key_down)
    key_up = _awaitable(_tools.key_up)
    button_down = _awaitable(_tools.button_down)
    button_up = _awaitable(_tools.button_up)
    browser = _awaitable(_tools.browser)
    windows = _awaitable(_tools.windows)
    display = _awaitable(_tools.display)
    batch = _awaitable(_tools.batch)
    ask_human = _awaitable(_tools.ask_human)
    exec = _awaitable(_tools.exec_command)
    poll = _awaitable(_tools.poll)
    read_file = _awaitable(_tools.read_file)
    write_file = _awaitable(_tools.write_file)
    wake = _awaitable(_tools.wake)
    sleep = _awaitable(_tools.sleep)
    reset = _awaitable(_tools.reset)
    recent_commands = _awaitable(_tools.recent_commands)
    skills = _awaitable(_skills.skills)
    skill_run = _awaitable(_skills.skill_run)
    skill_propose = _awaitable(_skills.skill_propose)
    teach_start = _awaitable(_skills.teach_start)
    teach_finish = _awaitable(_skills.teach_finish)
