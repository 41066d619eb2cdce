"""A column map that is being corrected, and the words for what has changed in it."""

import json
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from feeler.arrays import Floats
from feeler.diagnosis.wording import joined
from feeler.logs.log import Finding
from feeler.logs.units import TIME_UNITS, joint_units, unit_size
from feeler.robot.model import Robot

_PER_JOINT = ("unit", "signs", "scale", "offset", "wrap", "sign_bit_value")
_UNCHANGED = {"signs": 1, "scale": 1.0, "offset": 0.0, "wrap": 0.0, "sign_bit_value": 0.0}


class MapDraft:
    """The content of the map that a log was read by. Each method changes it to undo one mistake in that log.

    Attributes:
        content: As in the TOML file.
        effort: The effort's table, "current" or "torque".
    """

    def __init__(self, content: Mapping[str, Any], robot: Robot, effort: str, has_velocity: bool) -> None:
        self.content, self.effort = deepcopy(dict(content)), effort
        self._robot, self._has_velocity = robot, has_velocity

    @property
    def motion(self) -> list[str]:
        """The tables of the position and, if it is read, the velocity."""
        return ["position", "velocity"] if self._has_velocity else ["position"]

    def multiply(self, table: str, factors: Sequence[float] | Floats) -> None:
        """Multiply a signal by a factor for each joint: through its unit, if another unit does that."""
        self._put(table, "signs", (self._each(table, "signs") * np.sign(factors)).astype(int).tolist())
        wanted = self._per_si(table) / np.abs(factors)
        units = [_unit_of(size, known) for size, known in zip(wanted, self._units(table), strict=True)]
        if not all(units):
            for key in ("scale", "offset"):
                self._put(table, key, _rounded(self._each(table, key) * np.abs(factors), 4))
        elif not np.allclose(wanted, self._per_si(table)):
            self._put(table, "unit", units)

    def shift(self, zeros: Sequence[float] | Floats) -> None:
        """Add an angle [rad] to each joint's position."""
        if motors := self.content.get("motor_side"):
            motors["zero"] = _rounded(np.add(motors.get("zero", 0.0), zeros), 7)
            return
        logged = np.array(zeros)
        for one in self.content.get("position", {}).get("coupled", ()):
            logged[one["joint"] - 1] += one.get("factor", 1) * zeros[one["with_joint"] - 1]
        in_unit = logged * self._per_si("position") * self._each("position", "signs")
        self._put("position", "offset", _rounded(self._each("position", "offset") + in_unit, 7))

    def reorder(self, table: str, order: Sequence[int]) -> None:
        """Take each joint's signal from the place, counted from 0, that `order` gives."""
        own = self.content.setdefault(table, {})
        own.setdefault("order", list(range(1, len(order) + 1)))
        for key in ("order", *_PER_JOINT):
            if isinstance(own.get(key), list):
                own[key] = [own[key][place] for place in order]

    def couple(self, joint: int, with_joint: int, factor: int) -> None:
        """Say that a joint, counted from 1, is logged with `factor` times another one added."""
        coupled = self.content.setdefault("position", {}).setdefault("coupled", [])
        same = [one for one in coupled if (one["joint"], one["with_joint"]) == (joint, with_joint)]
        factor += sum(one.get("factor", 1) for one in same)
        coupled[:] = [one for one in coupled if one not in same]
        coupled += [{"joint": joint, "with_joint": with_joint, "factor": factor}] * (factor != 0)

    def decode(self, table: str, key: str, size: float) -> None:
        """Give `wrap` or `sign_bit_value`, whose `size` is in SI units."""
        self._put(table, key, _rounded(size * self._per_si(table) / np.abs(self._each(table, "scale")), 10))

    def delay(self, seconds: float) -> None:
        """Say that the effort is later by so much."""
        own = self.content.setdefault(self.effort, {})
        own["delay"] = round(own.get("delay", 0.0) + seconds, 3)

    def multiply_time(self, factor: float) -> None:
        """Multiply the time."""
        own = self.content.setdefault("time", {})
        if "rate" in own:
            own["rate"] /= factor
        elif unit := _unit_of((unit_size(own.get("unit", "s"), TIME_UNITS) or 1) / factor, TIME_UNITS):
            own["unit"] = unit
        else:
            own["scale"] = own.get("scale", 1.0) * factor

    def leave_out_velocity(self) -> None:
        """Have the velocity derived from the position."""
        self.content["use_velocity"], self._has_velocity = False, False

    def swap_effort(self) -> None:
        """Read the values of the current as torque, or those of the torque as current."""
        sizes, own = self._per_si(self.effort), self.content.pop(self.effort, {})
        self.effort = "torque" if self.effort == "current" else "current"
        self.content[self.effort] = {key: value for key, value in own.items() if key != "unit"}
        self._put(self.effort, "unit", [next(iter(known)) for known in self._units(self.effort)])
        self.multiply(self.effort, 1 / sizes)

    def _units(self, table: str) -> list[dict[str, float]]:
        return [joint_units(table, link) for link in self._robot.driven_links]

    def _each(self, table: str, key: str) -> Any:
        return np.broadcast_to(
            self.content.get(table, {}).get(key, _UNCHANGED.get(key, "")), self._robot.joint_count
        )

    def _per_si(self, table: str) -> Floats:
        units = zip(self._each(table, "unit").tolist(), self._units(table), strict=True)
        return np.array([unit_size(unit, known) or 1.0 for unit, known in units])

    def _put(self, table: str, key: str, values: list[Any]) -> None:
        if key in self.content.get(table, {}) or any(value != _UNCHANGED.get(key) for value in values):
            is_one = len(set(values)) == 1 and key != "signs"
            self.content.setdefault(table, {})[key] = values[0] if is_one else values


@dataclass(frozen=True)
class Mistake(Finding):
    """A finding that a column map can undo. In its message, "{remedy}" stands for what to write there.

    Attributes:
        undo: Changes the map.
        is_sure: Whether the evidence is strong enough to do so unasked.
    """

    undo: Callable[[MapDraft], object] = id
    is_sure: bool = True


def mendable(finding: Finding, undo: Callable[[MapDraft], object], is_sure: bool = True) -> Mistake:
    """Return a finding as a `Mistake`."""
    return Mistake(finding.kind, finding.message, finding.joints, finding.severity, undo, is_sure)


def advised(finding: Finding, draft: MapDraft) -> Finding:
    """Undo a mistake in the draft, and return it as a plain finding that says how."""
    if not isinstance(finding, Mistake):
        return finding
    before, effort = deepcopy(draft.content), draft.effort
    finding.undo(draft)
    remedy = ""
    if draft.effort != effort and effort in before:
        remedy, before[draft.effort] = f"Rename [{effort}] to [{draft.effort}]. ", before.pop(effort)
    tables: dict[str, list[str]] = {}
    for table, own in draft.content.items():
        for key, value in own.items() if isinstance(own, dict) else ():
            if before.get(table, {}).get(key) != value:
                tables.setdefault(f"`{key} = {toml_value(value)}`", []).append(f"[{table}]")
    steps = [f"{setting} under {joined(places)}" for setting, places in tables.items()]
    steps += ["`use_velocity = false` at the top"] * (
        draft.content.get("use_velocity") != before.get("use_velocity")
    )
    remedy += f"Give {', and '.join(steps)} {'in' if tables else 'of'} a column map (--columns)."
    message = finding.message.replace("{remedy}", remedy)
    return Finding(finding.kind, message, finding.joints, finding.severity)


def toml_value(value: Any) -> str:
    """Return a value as a TOML file has it, on one line."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(toml_value, value))}]"
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{key} = {toml_value(one)}' for key, one in value.items())} }}"
    return json.dumps(
        int(value) if isinstance(value, float) and value.is_integer() else value, ensure_ascii=False
    )


def _unit_of(per_si: float, known: Mapping[str, float]) -> str | None:
    return next((unit for unit, size in known.items() if np.isclose(size, per_si)), None)


def _rounded(values: Floats, digits: int) -> list[float]:
    return [float(f"{value:.{digits}g}") + 0 for value in values]
