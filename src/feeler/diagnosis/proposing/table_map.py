"""A first column map for a table in no known layout."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from feeler.diagnosis.proposing.columns import Group, Layout, layouts, named_as
from feeler.diagnosis.proposing.suggestions import Certainty, Suggestion
from feeler.diagnosis.proposing.survey import Survey, TimeColumn
from feeler.errors import LogError, SettingError
from feeler.logs.damage import listing
from feeler.logs.units import TIME_UNITS, joint_units, split_unit, unit_size
from feeler.robot.model import Robot

_GOOD_FIT, _POOR_FIT = 0.7, 0.45
_CLEAR_LEAD, _AS_GOOD = 0.12, 0.1
_UNIT_TOLERANCE = 0.15


class Answers(NamedTuple):
    """What a user has said of a log. Columns are counted from 0.

    Attributes:
        effort: "current" or "torque".
        rate: For a table with no clock [Hz].
    """

    effort: str | None = None
    rate: float | None = None
    position_columns: Group | None = None
    effort_columns: Group | None = None
    torque_constants: tuple[float, ...] | None = None

    @property
    def columns(self) -> tuple[Group | None, Group | None]:
        """Those of the position and of the effort."""
        return self.position_columns, self.effort_columns


class TableMap(NamedTuple):
    """A map's `content`, with the effort as current unless its headings say that it is torque.

    Attributes:
        effort: What the headings say that the effort is, if anything.
        score: Compares the maps of one table for several robots.
    """

    content: dict[str, Any]
    suggestions: list[Suggestion]
    effort: str | None
    score: float


def propose_columns(table: Survey, robot: Robot, answers: Answers) -> TableMap:
    """Return the likeliest map for a table.

    Raises:
        LogError: It has no clock, or no columns that could be the arm's.
    """
    for group in filter(None, answers.columns):
        if len(group) != robot.joint_count or max(group) >= len(table.names):
            raise SettingError(
                f"{robot.name} has {robot.joint_count} joints, and {table.path} has {len(table.names)} "
                "columns. Name one of those columns for each joint."
            )
    clock = None if answers.rate else table.clock()
    no_clock = LogError(
        f"{table.path}: no column rises as a clock does, and feeler cannot know the rate. Give --rate HZ."
    )
    if clock:
        t = table.values[:, clock.place] / TIME_UNITS[clock.unit]
    elif answers.rate:
        t = np.arange(len(table.values)) / answers.rate
    else:
        raise no_clock
    found = layouts(table.trends(t), table.names, clock and clock.place, robot, *answers.columns)
    is_counter = clock and clock.counts_rows and not clock.is_stated
    if is_counter and not (found and _velocity_units(found[0], robot)):
        raise LogError(
            f"{table.path}: its only clock rises by 1 in each row. feeler cannot know whether that is a "
            "millisecond or a count. Give --rate HZ."
        )
    if not found:
        raise LogError(
            f"{table.path}: no {robot.joint_count} columns move as the joints of {robot.name} could in "
            "radians or degrees, with others beside them for the efforts. Check --robot, record the arm in "
            "motion, or name them, as in --position-columns 2-7. Encoder counts need `scale` in a column map."
        )
    return _as_map(table, clock, found, robot, answers)


def _as_map(
    table: Survey, clock: TimeColumn | None, found: list[Layout], robot: Robot, answers: Answers
) -> TableMap:
    best, speed_units = found[0], _velocity_units(found[0], robot)
    groups = [best.position, best.effort, best.velocity or (), (clock.place,) if clock else ()]
    headings = [table.names[place] for group in groups for place in group]
    is_named = all(heading and table.names.count(heading) == 1 for heading in headings)

    def columns(group: Group) -> list[int | str]:
        return [table.names[place] if is_named else place + 1 for place in group]

    content: dict[str, Any] = {"time": {"rate": answers.rate}}
    suggestions = [Suggestion("time", f"{answers.rate or 0:g} Hz", "given", "")]
    if clock:
        content["time"] = {"column": columns((clock.place,))[0], "unit": clock.unit}
        suggestions = [_time_suggestion(clock, _in_words(columns((clock.place,))), bool(speed_units))]
    content["position"] = {"columns": columns(best.position), "unit": _one_or_each(best.units)}
    for subject, key in (("position", "position"), ("effort columns", "effort")):
        certainty, reason, rival = _judge(found, key, named_as(table.names, getattr(best, key)))
        reason += f" The {_in_words(columns(rival))} fit too." if rival else ""
        reason += f" If these are not the measured ones, give --{key}-columns." * (certainty != "sure")
        value = _in_words(columns(getattr(best, key))) + f", in {'/'.join(dict.fromkeys(best.units))}" * (
            key == "position"
        )
        is_given = getattr(answers, f"{key}_columns")
        suggestions.append(
            Suggestion(subject, value, "given", "")
            if is_given
            else Suggestion(subject, value, certainty, reason)
        )
    if best.velocity and speed_units:
        content["velocity"] = {"columns": columns(best.velocity), "unit": _one_or_each(speed_units)}
        value = f"{_in_words(columns(best.velocity))}, in {'/'.join(dict.fromkeys(speed_units))}"
        suggestions.insert(
            2,
            Suggestion(
                "velocity",
                value,
                "sure" if best.moving > 0.5 else "likely",
                "They follow the position's slope.",
            ),
        )
    else:
        reason = "No columns follow the position's slope, so feeler derives it."
        if best.velocity:
            reason = (
                f"The {_in_words(columns(best.velocity))} are {best.velocity_ratio:.3g} times the position's "
                "slope, so the clock or a unit may be wrong."
            )
            suggestions[:2] = [
                Suggestion(one.subject, one.value, "a guess", reason) for one in suggestions[:2]
            ]
        suggestions.insert(2, Suggestion("velocity", "none", "likely", reason))
    said = named_as(table.names, best.effort) & {"current", "torque"}
    effort = said.pop() if len(said) == 1 else None
    kind = answers.effort or effort or "current"
    known = [joint_units(kind, link) for link in robot.driven_links]
    stated = [split_unit(table.names[place])[1] for place in best.effort]
    units = [
        unit if unit_size(unit, own) else next(iter(own)) for unit, own in zip(stated, known, strict=True)
    ]
    content[kind] = {"columns": columns(best.effort), "unit": _one_or_each(units)}
    return TableMap(content, suggestions, effort, best.score)


def _time_suggestion(clock: TimeColumn, column: str, has_velocity: bool) -> Suggestion:
    value = f"{column}, in {clock.unit}"
    if has_velocity:
        return Suggestion("time", value, "sure", "It rises steadily, and the velocity agrees with it.")
    if clock.is_stated:
        return Suggestion("time", value, "sure", "Its heading says so.")
    return Suggestion(
        "time",
        value,
        "likely",
        "It rises steadily, and only this unit gives a usual rate. If not, give --rate.",
    )


def _judge(found: list[Layout], key: str, said: set[str]) -> tuple[Certainty, str, Group | None]:
    """Return how sure the best layout's "position" or "effort" is, why, and any columns that fit as well."""
    best = found[0]
    others = [one for one in found if getattr(one, key) != getattr(best, key)]
    rivals = [
        one
        for one in others
        if one.fit > best.fit - _AS_GOOD and not set(getattr(one, key)) & set(getattr(best, key))
    ]
    rivals = [one for one in rivals if one.score > best.score - 4 * _CLEAR_LEAD]
    lead, rival = (
        best.score - (others[0].score if others else -np.inf),
        getattr(rivals[0], key) if rivals else None,
    )
    if best.fit < _POOR_FIT:
        return "likely" if said - {"other"} else "a guess", "They fit the arm's dynamics only poorly.", None
    if key == "position" and "mrad" in best.units:
        return "a guess", "Encoder counts look the same, and need `scale` and `offset` in the map.", None
    if best.moving <= 0.5:
        return "likely" if said - {"other"} else "a guess", "They suit the arm, but few joints move.", None
    is_sure = best.fit > _GOOD_FIT and lead > _CLEAR_LEAD and not rival and "other" not in said
    return "sure" if is_sure else "likely", "They fit the arm's dynamics best.", rival


def _velocity_units(layout: Layout, robot: Robot) -> list[str] | None:
    """Return each joint's unit of velocity, if the ratio to the positions' slope is that of a known one."""
    units = []
    for unit, link in zip(layout.units, robot.driven_links, strict=True):
        size = layout.velocity_ratio * (unit_size(unit, joint_units("position", link)) or 1.0)
        units += [
            name
            for name, own in joint_units("velocity", link).items()
            if abs(size / own - 1) < _UNIT_TOLERANCE
        ]
    return units if len(units) == robot.joint_count else None


def _one_or_each(units: Sequence[str]) -> str | list[str]:
    return units[0] if len(set(units)) == 1 else list(units)


def _in_words(columns: Sequence[int | str]) -> str:
    first, last = columns[0], columns[-1]
    if len(columns) == 1:
        return f"column {listing([str(first)])}"
    if isinstance(first, int) and list(columns) != list(range(first, first + len(columns))):
        return f"columns {listing(map(str, columns))}"
    return f"columns {listing([str(first)])} to {listing([str(last)])}"
