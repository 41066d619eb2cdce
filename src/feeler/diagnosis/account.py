"""One way to read a log against a robot, and the ways in which its positions may be misread."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from feeler.arrays import Floats
from feeler.diagnosis.cables import Cable
from feeler.robot.model import Robot


@dataclass(frozen=True)
class Account:
    """One way to read a log against a robot.

    Attributes:
        order: For each joint, the log's column that holds it.
        directions: With `zeros`, each joint's true position is direction × logged + zero.
        gains: Torque per unit of logged effort, for each joint.
        gravity: In the base frame [m/s²].
        payload: Mass [kg] and first moment [kg·m] in the flange's frame, beyond the robot's own.
        weightless: Whether the controller has taken its own model of gravity off the efforts.
        cable: Which loads that depend on the pose are left free, if any.
        couplings: Each is a joint, from 0, and the factor with which the one before it is added in the log.
    """

    order: tuple[int, ...]
    directions: tuple[float, ...]
    zeros: tuple[float, ...]
    gains: tuple[float, ...]
    gravity: tuple[float, ...]
    payload: tuple[float, ...] = (0.0, 0.0, 0.0, 0.0)
    weightless: bool = False
    cable: Cable = ""
    couplings: tuple[tuple[int, int], ...] = ()

    @classmethod
    def as_logged(cls, robot: Robot) -> "Account":
        """Return the account that changes nothing, and takes the efforts for torques."""
        count = robot.joint_count
        return cls(tuple(range(count)), (1.0,) * count, (0.0,) * count, (1.0,) * count, robot.gravity)

    @property
    def motion(self) -> tuple[tuple[object, ...], ...]:
        """All that the rigid-body torques depend on."""
        return self.gravity, self.order, self.directions, self.zeros, self.couplings


def frozen(values: Floats) -> tuple[float, ...]:
    """Return values as an account holds them."""
    return tuple(values.tolist())


def swaps(order: tuple[int, ...]) -> list[tuple[int, ...]]:
    """Return every order that differs in just two joints."""
    return [tuple({a: b, b: a}.get(column, column) for column in order) for a, b in combinations(order, 2)]


def alphabetical_order(names: tuple[str, ...]) -> tuple[int, ...]:
    """Return each joint's column in a log that is sorted by name."""
    return tuple(sorted(names).index(name) for name in names)


def miscounted(account: Account, joint: int, robot: Robot) -> Iterator[tuple[str, Account]]:
    """Yield the accounts in which a joint counts the other way or from another zero, each with its kind."""
    own = np.eye(robot.joint_count)[joint]
    backwards = replace(account, directions=frozen((1 - 2 * own) * account.directions))
    yield "position_reversed", backwards
    yield "position_reversed", replace(backwards, gains=frozen((1 - 2 * own) * account.gains))
    for turn in (-np.pi / 2, np.pi / 2, np.pi) if robot.driven_links[joint].type == "revolute" else ():
        yield "zero_offset", replace(account, zeros=frozen(turn * own + account.zeros))


def coupled(account: Account, robot: Robot) -> list[Account]:
    """Return the accounts in which an angle includes the one before it, as a Fanuc's third does."""
    turns = [link.type == "revolute" for link in robot.driven_links]
    return [
        replace(account, couplings=(*account.couplings, (joint, factor)))
        for joint in range(1, robot.joint_count)
        if turns[joint] and turns[joint - 1]
        for factor in (1, -1)
    ]
