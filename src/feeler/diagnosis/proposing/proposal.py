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
from feeler.diagnosis.proposing.efforts import tell_effort, torque_constants, unknown_tool, weigh_efforts
from feeler.diagnosis.proposing.robot_files import with_settings
from feeler.diagnosis.proposing.suggestions import Suggestion
from feeler.diagnosis.proposing.survey import survey
from feeler.diagnosis.proposing.table_map import Answers, TableMap, propose_columns
from feeler.diagnosis.remedies import REMEDIES
from feeler.errors import FeelerError, LogError
from feeler.logs.damage import listing
from feeler.logs.kinds import BAGS, kind_of
from feeler.logs.layouts import NoLayoutError
from feeler.logs.log import Finding
from feeler.logs.messages import MissingJointsError, UnknownEffortError
from feeler.robot.file import BUILT_IN_ARMS, load_robot
from feeler.robot.model import Robot

_MAP = Path("the proposed map")
_OF_EFFORT = ("current_as_torque", "torque_as_current")
_GRIPPER = re.compile("finger|gripper|knuckle|jaw|thumb", re.IGNORECASE)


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
        kind, unit, suggestion = tell_effort(gains, robot, self._answers.effort or first.effort)
        if self._answers.effort:
            unit = unit if kind == self._answers.effort else 1.0
            kind, suggestion = self._answers.effort, Suggestion("effort", self._answers.effort, "given", "")
        suggestions, drives, settings = [*first.suggestions, suggestion], dict[str, Any](), dict[str, Any]()
        if is_ros and robot.drives.effort != kind:
            drives["effort"] = kind
        if kind == "current" and gains and not robot.drives.torque_constant:
            drives["torque_constant"], suggestion = torque_constants(gains, unit, robot)
            suggestions.append(suggestion)
            if tool := unknown_tool(gains, robot):
                settings["payload"], suggestions = tool[0], [*suggestions, tool[1]]
        settings |= {"drives": drives} if drives else {}
        robot = with_settings(robot, settings)
        if is_ros:  # The robot file now says what the effort is.
            content = {kind if key == "current" else key: table for key, table in content.items()}
        first_rows = next(log.chunks(robot, content))
        read_as = "torque" if first_rows.current is None else "current"
        draft = MapDraft(first_rows.column_map, robot, read_as, has_velocity=False)
        if read_as != kind:
            draft.swap_effort()
        draft.multiply(kind, [unit] * robot.joint_count)
        ignored = unjudged + [*_OF_EFFORT] * bool(self._answers.effort)
        ignored += ["effort_scale", "sign_flipped"] * (
            "torque_constant" in drives
        )  # The constants hold both.
        content, more, diagnosis = mend(log, robot, draft.content, _MAP, ignored)
        return Proposal(content, settings, tuple(suggestions), mended + more, diagnosis.findings)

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
        if not any(self._answers[2:]) or kind_of(self._log.path) in BAGS:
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
                return TableMap(content, suggestions, robot.drives.effort, -len(suggestions)), True
            else:
                return TableMap(
                    content, suggestions, "torque" if chunk.current is None else "current", 0.0
                ), False


def _unweighed(robot: Robot) -> Robot:
    """Return the robot for a log whose effort has no known size: as a current with no torque constants."""
    return with_settings(robot, {"drives": {"torque_constant": None, "effort": "current"}})


def _match_joints(names: Sequence[str], robot: Robot) -> tuple[list[str], Suggestion] | None:
    """Return a ROS log's names for the robot's joints: the same but for a prefix, or else by number."""
    arm = [name for name in names if not _GRIPPER.search(name)]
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
