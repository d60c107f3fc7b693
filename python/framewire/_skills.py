"""The tools of demonstrations and skills, written as those in `_tools`."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

from ._results import Json
from ._tools import Call, Steps


@dataclass(frozen=True)
class Step:
    """`role` and `name` are those of its element. `withheld` says why its value was not recorded."""

    text: str
    action: str
    role: str | None
    name: str | None
    window: str | None
    page: str | None
    value: str | None
    parameter: str | None
    secret: str | None
    withheld: str | None


@dataclass(frozen=True)
class Demonstration:
    """It becomes a skill when a person approves it."""

    id: str
    title: str
    steps: list[Step]


@dataclass(frozen=True)
class Skill:
    name: str
    title: str
    description: str
    parameters: list[str]
    secrets: list[str]
    steps: list[Step]


def _steps(data: Json) -> list[Step]:
    return [Step(*(step.get(field.name) for field in fields(Step))) for step in data["steps"]]


def teach_start(title: str) -> Steps[None]:
    """Takes control, and records the input that follows as a demonstration."""
    yield Call("teach_start", {"title": title})


def teach_finish() -> Steps[Demonstration]:
    data = (yield Call("teach_finish", {})).data
    return Demonstration(data["id"], data["title"], _steps(data))


def skill_propose(demonstration: str, title: str, description: str) -> Steps[None]:
    """Offers this wording to whoever reviews the demonstration with this id."""
    yield Call("skill_propose", {"demonstration": demonstration, "title": title, "description": description})


def skills(name: str | None = None) -> Steps[list[Skill]]:
    """All skills without their steps, or the one of this name with them."""
    return [
        Skill(data["name"], data["title"], data["description"], data["parameters"], data["secrets"], _steps(data))
        for data in (yield Call("skills", {"name": name})).data["skills"]
    ]


def skill_run(
    name: str, parameters: Mapping[str, str] | None = None, *, from_step: int = 1, step_timeout: float = 10
) -> Steps[None]:
    """If a step fails, the `Error`'s `result` has the `step_number`, the `step`, the `reason` and a `png`."""
    options = {"from_step": from_step, "step_timeout_ms": round(step_timeout * 1000)}
    yield Call("skill_run", {"name": name, "parameters": dict(parameters or {}), **options})
