"""What only rows in a row can show: signals that refresh slowly, and integers that have lost their sign."""

from typing import NamedTuple

import numpy as np

from feeler.arrays import Flags, Floats
from feeler.diagnosis.map_draft import mendable
from feeler.diagnosis.signals import no_effort
from feeler.diagnosis.wording import about_joints
from feeler.logs.conversions import signed
from feeler.logs.log import Finding
from feeler.robot.model import Robot

_FEWEST_BURSTS = 5
_SLOWER = 0.7  # Of the rate at which the position changes.
_COARSE_STEP = 2.5  # In quanta: a signal that changes by less may only be coarse.
_WIDTHS = {"wrap": (8, 10, 12, 16, 32), "sign_bit_value": (7, 8, 10, 11, 15, 31)}  # [bits]
_SMOOTHER = 0.3
_MOSTLY_ZERO = 0.8
_CLEAR_SPEED = 0.03  # [rad/s or m/s]


class Bursts(NamedTuple):
    """Runs of rows in which the arm moves: `t` is (bursts, rows), and the others (bursts, rows, joints)."""

    t: Floats
    q: Floats
    dq: Floats
    effort: Floats

    @property
    def moves(self) -> Flags:
        """(bursts, joints), true where the joint itself clearly moves."""
        return np.abs(self.q[:, -1] - self.q[:, 0]) > _CLEAR_SPEED * (self.t[:, -1:] - self.t[:, :1])


def check_encodings(bursts: Bursts, robot: Robot, effort: str) -> list[Finding]:
    """Return a finding for each signal whose negative values are written as large positive ones."""
    signals = {"position": bursts.q, "velocity": bursts.dq, effort: bursts.effort}
    found = [(table, _encoding(values)) for table, values in signals.items()]
    # An angle that wraps after a turn, in any unit, is still the same angle.
    return [
        _encoded(table, *one, signals[table], robot)
        for table, one in found
        if one and not (table == "position" and np.isclose(one[1], (2 * np.pi, 360), rtol=0.01).any())
    ]


def _encoding(values: Floats) -> tuple[str, float] | None:
    """Return the map's key and size that take the jumps out of a signal that is never negative, if any do."""
    if not values.size or not values.min() >= 0 or not (top := float(values.max())):
        return None
    steps = np.abs(np.diff(values, axis=1))
    if np.count_nonzero(steps > 0.4 * top) < 2:
        return None
    # The counts may have been scaled by a power of ten, or by the drive's own unit.
    quantum = _quantum(values)
    units = {float(10 ** np.round(np.log10(quantum))), quantum}
    tried = [
        (key, size)
        for key, widths in _WIDTHS.items()
        for size in (unit * 2.0**width for unit in sorted(units) for width in widths)
        if (top < size <= 2 * top if key == "wrap" else size <= top < 2 * size)
    ]
    travel = {one: np.abs(np.diff(signed(values, **dict([one])), axis=1)).sum() for one in tried}
    best = min(tried, key=travel.__getitem__, default=None)
    return best if best and travel[best] < _SMOOTHER * steps.sum() else None


def _quantum(values: Floats) -> float:
    """Return the step of which all values are multiples, to the digits that they were written with."""
    levels = np.unique(values)
    gaps = np.diff(levels)
    quantum = float(gaps[gaps < 1.5 * gaps.min()].mean())
    # Each level's count is certain only once the smaller ones have refined the step.
    for reach in 4.0 ** np.arange(2, 17):
        near = levels[(levels > 0) & (levels < reach * quantum)]
        if len(near) and (counts := np.rint(near / quantum)).any():
            quantum = float(near @ counts / (counts @ counts))
    return quantum


def _encoded(table: str, key: str, size: float, values: Floats, robot: Robot) -> Finding:
    how = (
        f"wrap round at {size:.6g}" if key == "wrap" else f"have {size:.6g} added, as a bit for the sign does"
    )
    message = f"the {table} of {{joints}} is logged with no sign: its negative values {how}. {{remedy}}"
    joints = np.flatnonzero((values >= (size / 2 if key == "wrap" else size)).any(axis=(0, 1)))
    finding = about_joints("integer_encoding", message, robot, joints)
    return mendable(finding, lambda draft: draft.decode(table, key, size))


def check_refresh(bursts: Bursts, robot: Robot, needed: float) -> list[Finding]:
    """Name an effort or a velocity that changes less often than the position, and than `needed` [Hz]."""
    findings: list[Finding] = []
    joints, rate = _held(bursts, bursts.effort, needed)
    if joints:
        message = (
            f"the effort of {{joints}} changes at only {rate:.2g} Hz, less often than the position. Its "
            f"steps feel like touches, and a hit needs {needed:.0f} Hz. Record it as often as the position."
        )
        findings.append(about_joints("slow_effort", message, robot, joints))
    joints, rate = _held(bursts, bursts.dq, needed)
    if joints:
        message = (
            f"the velocity of {{joints}} changes at only {rate:.2g} Hz, less often than the position. Its "
            "steps feel like hits, so have feeler derive it. {remedy}"
        )
        finding = about_joints("slow_velocity", message, robot, joints)
        findings.append(mendable(finding, lambda draft: draft.leave_out_velocity()))
    return findings


def _held(bursts: Bursts, values: Floats, needed: float) -> tuple[list[int], float]:
    """Return the joints whose values are held while they move, and how often they change [Hz]."""
    rates = {}
    for joint, moves in enumerate(bursts.moves.T):
        # An effort that rests at zero is dead there, not held.
        if moves.sum() < _FEWEST_BURSTS or (values[moves, :, joint] == 0).mean() > 0.5:
            continue
        seconds, steps = np.ptp(bursts.t[moves], axis=1), np.abs(np.diff(values[moves, :, joint]))
        counts, changes = np.count_nonzero(steps, axis=1), steps[steps > 0]
        position_rate = np.count_nonzero(np.diff(bursts.q[moves, :, joint])) / seconds.sum()
        # Even the liveliest bursts must be slow. One more change than usual may fall into any of them.
        rate, fastest = counts.sum() / seconds.sum(), np.quantile((counts - 1) / seconds, 0.95)
        is_slow = max(rate, fastest) < min(needed, _SLOWER * position_rate)
        if is_slow and len(changes) >= _FEWEST_BURSTS and changes.mean() > _COARSE_STEP * changes.min():
            rates[joint] = float(rate)
    return list(rates), max(rates.values(), default=0.0)


def check_dropouts(bursts: Bursts, robot: Robot) -> list[Finding]:
    """Return a finding for the joints whose effort is zero for most of the time in which they move."""
    moves = bursts.moves
    shares = ((bursts.effort == 0).mean(axis=1) * moves).sum(axis=0) / np.maximum(moves.sum(axis=0), 1)
    joints = np.flatnonzero((shares > _MOSTLY_ZERO) & (moves.sum(axis=0) >= _FEWEST_BURSTS))
    if not len(joints):
        return []
    return [no_effort(f"is zero for {shares[joints].min():.0%} or more of its motion", robot, joints)]
