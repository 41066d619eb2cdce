"""`check`: what is wrong with a log, or with the model for it."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from feeler.diagnosis.account import Account
from feeler.diagnosis.bursts import check_dropouts, check_encodings, check_refresh
from feeler.diagnosis.causes import Explanation, explain
from feeler.diagnosis.findings import to_findings
from feeler.diagnosis.fitting import Fitter
from feeler.diagnosis.hypotheses import Hypotheses
from feeler.diagnosis.inertias import check_inertias
from feeler.diagnosis.lags import check_effort_lag, check_velocity_lag
from feeler.diagnosis.learned import pose_torque
from feeler.diagnosis.loads import check_declared, steady_load, weigh
from feeler.diagnosis.map_draft import MapDraft, Mistake, advised
from feeler.diagnosis.sampler import Sampler
from feeler.diagnosis.signals import check_effort, check_positions, check_velocity, no_effort
from feeler.diagnosis.timing import Summary, Timing, needed_rate
from feeler.diagnosis.windows import Windows
from feeler.diagnosis.wording import about_joints
from feeler.errors import LogError
from feeler.logs.damage import listing
from feeler.logs.log import Finding, Log
from feeler.robot.model import Robot

UNCHECKED = ("little_motion", "too_short", "no_masses", "no_torque_constants", "loose_fit")
"""The findings that only say what could not be checked, which other commands than `check` leave out."""

_LEAST_RANGE = {"revolute": 0.2, "prismatic": 0.05}  # [rad or m] through which a joint must move.
_LONGEST_WINDOW = 1.5  # [s], beyond which a parabola no longer follows an arm.
_FEWEST_WITHOUT_GAINS = 25.0  # Observations.
_VANISHING = 0.003  # Less than a controller's gravity compensation leaves.
_FEWEST_MOVING = 5  # Windows from which to judge how often values change.


@dataclass(frozen=True)
class Diagnosis:
    """The result of `check`.

    Attributes:
        findings: The reader's, then those on the clock, the signals and the model.
        summary: The log's size and clock.
        column_map: The content of the log's column map, with the `mended` findings undone.
        mended: The findings that are sure, and that a column map undoes.
    """

    findings: tuple[Finding, ...]
    summary: Summary
    column_map: Mapping[str, Any] = field(default_factory=dict)
    mended: tuple[Finding, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """Return what `feeler check --json` prints."""
        findings = [asdict(finding) | {"joints": list(finding.joints)} for finding in self.findings]
        return {"summary": asdict(self.summary), "findings": findings}


class Inspector:
    """`check` for a log that comes in chunks, in bounded memory. It never reads the `contact` column."""

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self._timing, self._sampler = Timing(), Sampler(robot)
        self._read: list[Finding] = []
        self._name, self._is_current, self._has_velocity = "log", False, False
        self._column_map: Mapping[str, Any] = {}

    def add(self, chunk: Log) -> None:
        """Take the next rows of the log; raise `LogError` if they have another number of joints."""
        if (count := chunk.q.shape[1]) != self._robot.joint_count:
            raise LogError(
                f"{chunk.name}: has {count} joints, but {self._robot.name} has {self._robot.joint_count}. "
                "Give the robot that was recorded."
            )
        self._name, self._is_current = chunk.name, chunk.current is not None
        self._has_velocity, self._column_map = chunk.dq is not None, chunk.column_map
        self._read += chunk.findings
        with np.errstate(all="ignore"):
            self._timing.add(chunk.t)
            self._sampler.add(chunk)

    def passing(self, chunks: Iterable[Log]) -> Iterator[Log]:
        """Yield the chunks, and take each on its way."""
        for chunk in chunks:
            self.add(chunk)
            yield chunk

    def finish(self, ignore: Collection[str] = ()) -> Diagnosis:
        """Return the diagnosis of the rows so far, without the findings whose kind is in `ignore`."""
        with np.errstate(all="ignore"):
            found = [*check_inertias(self._robot), *self._findings()]
        ignored = {ignore} if isinstance(ignore, str) else set(ignore)
        found = [
            replace(one, message=f"{self._name}: {one.message}") for one in found if one.kind not in ignored
        ]
        # Each piece of advice builds on those before it. The map that is written takes only the sure ones.
        every, sure = (
            MapDraft(self._column_map, self._robot, self._effort, self._has_velocity) for _ in "12"
        )
        findings = [one for one in self._read if one.kind not in ignored] + [
            advised(one, every) for one in found
        ]
        mended = tuple(advised(one, sure) for one in found if isinstance(one, Mistake) and one.is_sure)
        return Diagnosis(tuple(findings), self._timing.summary(), sure.content, mended)

    @property
    def _effort(self) -> str:
        return "current" if self._is_current else "torque"

    def _findings(self) -> list[Finding]:
        robot, windows, bursts = self._robot, self._sampler.windows(), self._sampler.bursts()
        if encodings := check_encodings(bursts, robot, self._effort):
            return [*self._timing.findings(robot, 1.0), *encodings]
        if not len(windows):
            message = "too few sound rows in a row to hold against the model. Record some seconds of motion."
            return [*self._timing.findings(robot, 1.0), Finding("too_short", message, severity="note")]
        windows, units = check_positions(windows, robot)
        slow = check_refresh(bursts, robot, needed_rate(robot))
        speeds: list[Finding] = []
        if all(one.kind != "slow_velocity" for one in slow) and not (speeds := check_velocity_lag(windows)):
            windows, speeds = check_velocity(windows, robot)
        if any(finding.kind == "time_unit" for finding in speeds):
            clock, slow = [], []
        else:
            fresh = windows.fresh[windows.moving & windows.even]
            clock = list(self._timing.findings(robot, fresh.mean() if len(fresh) >= _FEWEST_MOVING else 1.0))
        efforts = check_effort(windows, robot) or [
            *check_dropouts(bursts, robot),
            *self._model_findings(windows),
        ]
        if any(
            one.kind == "slow_effort" for one in slow
        ):  # What is held is late too, which is no second mistake.
            efforts = [one for one in efforts if one.kind != "late_effort"]
        return [*clock, *units, *slow, *speeds, *efforts]

    def _model_findings(self, windows: Windows) -> list[Finding]:
        robot, findings, still = self._robot, [], _little_motion(windows, self._robot)
        if robot.massless_links:
            message = (
                f"{robot.name} gives no mass for {listing(robot.massless_links)}, so efforts, order and "
                "gravity are not checked there. Add <inertial> tags, or run `feeler calibrate`."
            )
            links = enumerate(robot.driven_links, 1)
            joints = tuple(joint for joint, link in links if link.name in robot.massless_links)
            findings.append(Finding("no_masses", message, joints, "note"))
            if len(joints) > robot.joint_count / 2:
                return findings + still
        if not (windows.even & windows.settled).any():
            message = (
                "`tool_contact` is on, or the payload changes, in all of the log, so it is not held against "
                "the model. Record some seconds of free motion."
            )
            return [*findings, Finding("too_short", message, severity="note")]
        windows, impossible = check_declared(on_drives(windows, robot, self._is_current), robot)
        windows, late = check_effort_lag(windows, robot, self._is_current)
        windows, findings = windows[windows.settled], findings + impossible + late
        fitter = Fitter(windows[windows.even], robot)
        telling = np.median(windows.seconds) < _LONGEST_WINDOW  # If not, `low_rate` has said so.
        if self._is_current and robot.drives.torque_constant is None:
            # Free gains can make any model fit a little motion.
            telling &= fitter.observations > _FEWEST_WITHOUT_GAINS
            unchecked = "size and sign are not checked" if telling else "fit to the model is not checked"
            message = (
                f"{robot.name} has no torque constants, so the currents' {unchecked}. "
                "Give `torque_constant` under [drives], or calibrate with `--estimate torque-constants`."
            )
            findings.append(Finding("no_torque_constants", message, severity="note"))
        if telling:
            declares = self._sampler.declarations.has_mass and not impossible
            causes = self._causes(windows, Hypotheses(fitter, self._is_current).as_given(), declares)
            findings += [one for one in causes if not (impossible and one.kind == "changing_load")]
        return findings + still

    def _causes(self, windows: Windows, account: Account, declares: bool) -> list[Finding]:
        """Weigh the loads and search for mistakes in turn, since either can hide the other."""
        robot, is_current = self._robot, self._is_current
        loads = weigh(windows, robot, account)
        explanation = explain(Fitter(loads.windows, robot), is_current)
        mended = replace(explanation.account, payload=account.payload, cable="")
        if mended != account:
            first, loads = loads, weigh(windows, robot, mended)
            if not np.array_equal(first.windows.payload, loads.windows.payload):
                explanation = explain(Fitter(loads.windows, robot), is_current)
        if dead := _dead_joints(loads.windows, robot, account, explanation):
            return [no_effort("is all but zero", robot, dead)]
        causes = {cause.kind: cause for cause in explanation.causes}
        findings: list[Finding] = []
        for one in to_findings(explanation, robot, is_current):
            findings += (
                steady_load(causes[one.kind], one, robot, declares) if one.kind == "payload" else [one]
            )
        fits = all(finding.kind != "model_mismatch" for finding in findings)
        return [*(loads.declared if fits else ()), *loads.changing, *findings]


def _little_motion(windows: Windows, robot: Robot) -> list[Finding]:
    least = [_LEAST_RANGE[link.type] for link in robot.driven_links]
    if not len(still := np.flatnonzero(np.ptp(windows.q, axis=0) < least)):
        return []
    message = (
        f"{{joints}} hardly move{'s' * (len(still) in (1, robot.joint_count))}, so a wrong sign, order, "
        "gravity or payload may be missed or misnamed. Check a log in which every joint moves, such as one "
        "of the motion from `feeler excite`."
    )
    return [replace(about_joints("little_motion", message, robot, still), severity="note")]


def _dead_joints(windows: Windows, robot: Robot, given: Account, explanation: Explanation) -> list[int]:
    """Return the joints whose effort is a vanishing share of the model's, and not by a wrong unit."""
    if explanation.given.misfit.max() < 1:
        return []
    gains = explanation.account.gains if explanation.left.misfit.max() < 1 else given.gains
    expected = np.abs(Fitter(windows, robot).rigid_torque(given)).mean(axis=1)
    found = np.abs(windows.effort * gains).mean(axis=0)
    dead = (explanation.given.misfit >= 1) & (found < _VANISHING * expected)
    # On a joint with little load, the same faint signal would pass for a true one.
    return np.flatnonzero(found <= 3 * found[dead].max()).tolist() if dead.any() else []


def on_drives(windows: Windows, robot: Robot, is_current: bool) -> Windows:
    """Return windows with their efforts and the robot's learned loads as the drives feel them."""
    to_drives = robot.drives.to_drives
    windows = replace(windows, external=to_drives(windows.external + pose_torque(robot, windows.q)))
    if is_current:
        return windows
    return replace(windows, effort=to_drives(windows.effort), row_efforts=to_drives(windows.row_efforts))


def check(log: Log | Iterable[Log], robot: Robot, ignore: Collection[str] = ()) -> Diagnosis:
    """Say what is wrong with a recording, or with the model for it. It may hold touches.

    Args:
        log: A log, or the chunks of one from `read_chunks`.
        robot: The arm, calibrated or not.
        ignore: Kinds of finding to leave out. Their causes are still allowed for, so nothing else is blamed.
    """
    inspector = Inspector(robot)
    for chunk in [log] if isinstance(log, Log) else log:
        inspector.add(chunk)
    return inspector.finish(ignore)
