"""From a log and a robot to a column map and the drives' settings."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from feeler.diagnosis.map_draft import MapDraft
from feeler.diagnosis.mending import LogFile, mend
from feeler.diagnosis.proposing.efforts import (
    Gains,
    tell_effort,
    torque_constants,
    unknown_tool,
    weigh_efforts,
)
from feeler.diagnosis.proposing.robot_files import with_settings
from feeler.diagnosis.proposing.suggestions import Suggestion
from feeler.diagnosis.proposing.survey import survey
from feeler.diagnosis.proposing.table_map import Answers, TableMap, propose_columns
from feeler.diagnosis.remedies import REMEDIES
from feeler.diagnosis.wording import toml_list
from feeler.errors import FeelerError, LogError
from feeler.logs.damage import listing
from feeler.logs.kinds import BAGS, kind_of
from feeler.logs.layouts import NoLayoutError
from feeler.logs.log import Finding
from feeler.logs.messages import MissingJointsError, UnknownEffortError
from feeler.robot.file import BUILT_IN_ARMS, load_robot
from feeler.robot.model import Robot
from feeler.robot.urdf import GRIPPER_WORDS

_MAP = Path("the proposed map")
_OF_EFFORT = ("current_as_torque", "torque_as_current")
_KNOWN = 100.0  # The score of a layout that needs no guess.


@dataclass(frozen=True)
class Proposal:
    """What `feeler init` proposes.

    Attributes:
        column_map: Its content; empty if the log needs none.
        settings: The tables [drives] and [payload], where the robot file needs more than it has.
        mended: The mistakes that the map undoes.
        findings: What `check` finds with both files.
    """

    column_map: dict[str, Any]
    settings: dict[str, Any]
    suggestions: tuple[Suggestion, ...]
    mended: tuple[Finding, ...]
    findings: tuple[Finding, ...]

    def for_unknown_arm(self, arms: Sequence[str]) -> "Proposal":
        """Return the part that still holds if the arm is only the likeliest of some `arms`."""
        others = f" Next come {', '.join(arms[1:4])}." if arms[1:] else ""
        reason = f"It fits best among the built-in arms.{others} A log cannot tell for sure, so give --robot."
        suggestions = (
            Suggestion("arm", arms[0], "a guess", reason),
            *(one for one in self.suggestions if not one.is_about_robot),
        )
        return Proposal(self.column_map, {}, suggestions, self.mended, ())


class Proposer:
    """Proposes for one log, with the user's answers."""

    def __init__(self, log: LogFile, answers: Answers) -> None:
        self._log, self._answers = log, answers
        self._survey = cache(lambda: survey(log.path))

    def propose(self, robot: Robot, is_guess: bool = False) -> Proposal:
        """Return the proposal for a robot; raise `LogError` if the log cannot be one of it.

        If the robot `is_guess`, nothing in the map is bent to fit its model.
        """
        log, (first, is_ros) = self._log, self._first_map(robot)
        # Until the effort's kind and size are known, neither may be taken for a mistake.
        unjudged = [*REMEDIES] * is_guess
        early = [*unjudged, *_OF_EFFORT, "effort_scale"]
        content, mended, _ = mend(log, _unweighed(robot), first.content, _MAP, early)
        gains = weigh_efforts(log.chunks(_unweighed(robot), content), robot)
        kind, unit, suggestion = self._tell_effort(gains, robot, first.effort)
        settings, measured = self._weigh_drives(gains, unit, robot) if kind == "current" else ({}, [])
        if is_ros:  # The robot file says what the effort is, and the map only follows.
            content = {kind if key == "current" else key: table for key, table in content.items()}
            if robot.drives.effort != kind:
                settings["drives"] = {"effort": kind} | settings.get("drives", {})
        robot = with_settings(robot, settings)
        ignored = unjudged + [*_OF_EFFORT] * bool(self._answers.effort)
        if measured and not self._answers.torque_constants:
            ignored += ["effort_scale", "sign_flipped"]  # The constants hold both.
        content, more, diagnosis = mend(
            log, robot, self._with_effort(content, robot, kind, unit), _MAP, ignored
        )
        suggestions = [*first.suggestions, suggestion, *measured]
        if any(finding.kind == "model_mismatch" for finding in diagnosis.findings):
            suggestions = [one.doubted() for one in suggestions]
        return Proposal(content, settings, tuple(suggestions), mended + more, diagnosis.findings)

    def _tell_effort(
        self, gains: Gains | None, robot: Robot, said: str | None
    ) -> tuple[str, float, Suggestion]:
        """Return what `tell_effort` does, but for what the user has answered."""
        if constants := self._answers.torque_constants:
            robot, said = with_settings(robot, {"drives": {"torque_constant": constants}}), "current"
        kind, unit, suggestion = tell_effort(gains, robot, self._answers.effort or said)
        if given := self._answers.effort:
            return given, unit if kind == given else 1.0, Suggestion("effort", given, "given", "")
        return kind, unit, suggestion

    def _weigh_drives(
        self, gains: Gains | None, unit: float, robot: Robot
    ) -> tuple[dict[str, Any], list[Suggestion]]:
        """Return what a robot file lacks for a log of current: the torque constants, and a tool."""
        if given := self._answers.torque_constants:
            suggestion = Suggestion("torque constants", f"{toml_list(given, 8)} N·m/A", "given", "")
            return {"drives": {"torque_constant": given}}, [suggestion]
        if robot.drives.torque_constant:
            return {}, []
        if gains is None:
            raise LogError(
                f"{self._log.path}: its effort is taken for current, and feeler cannot know the torque "
                f"constants: {robot.name} has no masses, or the log has no sound efforts. Give "
                "--torque-constants, or --effort torque."
            )
        constants, suggestion = torque_constants(gains, unit, robot)
        settings = {"drives": {"torque_constant": constants}}
        if tool := unknown_tool(gains, robot):
            return settings | {"payload": tool[0]}, [suggestion, tool[1]]
        return settings, [suggestion]

    def _with_effort(self, content: dict[str, Any], robot: Robot, kind: str, unit: float) -> dict[str, Any]:
        """Return a map that reads the effort as this `kind`, times `unit`."""
        first_rows = next(self._log.chunks(robot, content))
        draft = MapDraft(
            first_rows.column_map, robot, "torque" if first_rows.current is None else "current", False
        )
        if draft.effort != kind:
            draft.swap_effort()
        draft.multiply(kind, [unit] * robot.joint_count)
        return draft.content

    def likeliest_arms(self) -> list[str]:
        """Return the built-in arms that the log could be of, likeliest first."""
        found, errors = [], []
        for name in BUILT_IN_ARMS:
            try:
                robot = load_robot(name)
                found.append((name, robot, self._first_map(robot)[0]))
            except FeelerError as error:
                errors.append(error)
        if not found:
            if len(set(map(str, errors))) == 1:  # The arm has no part in it.
                raise errors[0]
            raise LogError(
                f"{self._log.path}: fits none of the built-in arms. Give its description with --robot."
            )
        # Only arms that read the same columns can be compared by their fit.
        best = max(found, key=lambda one: one[2].score)[2].content
        costs = {}
        for name, robot, first in found:
            if first.content == best:
                gains = weigh_efforts(self._log.chunks(_unweighed(robot), best), robot)
                costs[name] = gains.cost if gains else 0.0
        return sorted(costs, key=costs.__getitem__)

    def _first_map(self, robot: Robot) -> tuple[TableMap, bool]:
        """Return a map by which the log can be read at all, and whether it is a ROS log."""
        if not any(self._answers.columns) or kind_of(self._log.path) in BAGS:
            with suppress(NoLayoutError):
                return self._known_layout(robot)
        return propose_columns(self._survey(), robot, self._answers), False

    def _known_layout(self, robot: Robot) -> tuple[TableMap, bool]:
        content: dict[str, Any] = {"time": {"rate": self._answers.rate}} if self._answers.rate else {}
        suggestions = [Suggestion("columns and units", "as the log names them", "given", "")]
        undecided = with_settings(robot, {"drives": {"effort": None}})
        while True:
            try:
                chunk = next(self._log.chunks(undecided, content))
            except MissingJointsError as error:
                if "joint_names" in content or not (match := _match_joints(error.names, robot)):
                    raise
                content["joint_names"], suggestion = match
                suggestions.append(suggestion)
            except UnknownEffortError:  # Only a ROS log leaves it open.
                return TableMap(content, suggestions, robot.drives.effort, _KNOWN - len(suggestions)), True
            else:
                return TableMap(
                    content, suggestions, "torque" if chunk.current is None else "current", _KNOWN
                ), False


def _unweighed(robot: Robot) -> Robot:
    """Return the robot for a log whose effort has no known size: as a current with no torque constants."""
    return with_settings(robot, {"drives": {"torque_constant": None, "effort": "current"}})


def _match_joints(names: Sequence[str], robot: Robot) -> tuple[list[str], Suggestion] | None:
    """Return a ROS log's names for the robot's joints: the same but for a prefix, or else by number."""
    arm = [name for name in names if not GRIPPER_WORDS.search(name)]
    alike = [[name for name in arm if name.endswith(own) or own.endswith(name)] for own in robot.joint_names]
    if all(len(own) == 1 for own in alike):
        found = [own[0] for own in alike]
        return found, Suggestion(
            "joint names", listing(found), "sure", "They differ from the robot's by a prefix."
        )
    if len(arm) != robot.joint_count:
        return None
    if len({re.sub(r"\d+", "", name) for name in arm}) == 1:
        found = sorted(arm, key=lambda name: [int(number) for number in re.findall(r"\d+", name)])
        return found, Suggestion(
            "joint names", listing(found), "likely", "They are numbered from base to tool."
        )
    return arm, Suggestion(
        "joint names", listing(arm), "a guess", "This is the log's order. It must be base to tool."
    )
