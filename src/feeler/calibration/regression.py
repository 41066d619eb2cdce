"""The arm's equation of motion, averaged over windows, as a regression on its unknown parameters."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from feeler.arrays import Flags, Floats
from feeler.calibration.free_motion import FreeMotion
from feeler.calibration.pose_loads import choose_terms, wave_torques
from feeler.calibration.solver import Prior, Solution, inertia_of, solve
from feeler.robot.dynamics import drive_terms
from feeler.robot.friction import RESTING_SPEED, sublinear_shape
from feeler.robot.geometry import UNIT_INERTIAS, mass_properties, move_inertia, pseudo_inertia
from feeler.robot.model import Robot

JOINT_TERMS = ("coulomb", "stribeck", "viscous", "sublinear", "load", "offset", "rotor_inertia")
"""What is fitted for each joint, in the order of the parameters."""

_LINK_STRENGTH = 25.0  # A data sheet's inertias are good to about 20 %.
_LOOSE_STRENGTH = 1.0
_GEAR_FRICTION = 0.04  # Of the arm's weight at full reach: typical of geared joints.
_LEAST_RESTING_WINDOWS = 10
_PRESLIDING = np.geomspace(2e-5, 3e-3, 13)  # [rad]
_STRIBECK_SPEEDS = np.geomspace(0.01, 0.16, 5)  # [rad/s]


def typical_friction(robot: Robot) -> Floats:
    """Return the friction (joints,) that geared joints of such an arm have as a rule [N·m]."""
    return np.asarray(_GEAR_FRICTION * 9.81 * robot.inertias[:, 3, 3].sum() * robot.levers)


class Regression:
    """Torque = rigid-body terms + rotors + friction, for one robot's kinematics and one motion.

    The parameters are ten for each link, if they are free, then `JOINT_TERMS` for each joint.
    """

    def __init__(self, robot: Robot, motion: FreeMotion) -> None:
        self.robot, self.motion = robot, motion
        self.torque, self.q = motion.mean(motion.torque(robot)), motion.mean(motion.q)
        known = robot.friction_terms
        self.presliding, self.stribeck_speed = known["presliding"], known["stribeck_speed"]
        self.load = np.abs(drive_terms(robot, motion.q, motion.dq).gravity)
        self.resting = motion.mean(np.abs(motion.dq) < RESTING_SPEED)
        self.fixed_terms: dict[tuple[int, str], float] = {}
        if robot.massless_links:
            weight = 4 * float((np.abs(self.torque).max(axis=0) / robot.levers).max())
        else:
            weight = 9.81 * robot.inertias[:, 3, 3].sum()
        self._weight = max(weight, 1.0)
        self.scale = _GEAR_FRICTION * self._weight * robot.levers
        """A typical friction torque (joints,) [N·m]."""
        self.holding_error = self.scale * (0.5 if motion.is_current else 0.05)
        """How far the friction of a resting joint typically is from the model's (joints,) [N·m]."""

    def rigid_torque(self, inertias: Floats, robot: Robot | None = None) -> Floats:
        """Return what links with these pseudo-inertias need (windows, joints) [N·m]."""
        terms = drive_terms(robot or self.robot, self.motion.q, self.motion.dq, inertias)
        return self.motion.mean_rate(terms.momentum) + self.motion.mean(terms.gravity - terms.coriolis)

    def on_link(self, link: int, inertia: Floats) -> Floats:
        """Return what one body on one link needs (windows, joints) [N·m]."""
        inertias = np.zeros((len(self.robot.links), 4, 4))
        inertias[link] = inertia
        return self.rigid_torque(inertias)

    @cached_property
    def link_columns(self) -> Floats:
        """(windows, joints, 10·links)."""
        return np.stack(
            [self.on_link(link, unit) for link in range(len(self.robot.links)) for unit in UNIT_INERTIAS], -1
        )

    @cached_property
    def payload_torque(self) -> Floats:
        """What the robot's declared payload needs (windows, joints) [N·m]."""
        if self.robot.payload is None:
            return np.zeros_like(self.torque)
        return self.on_link(-1, move_inertia(self.robot.payload.pseudo_inertia, self.robot.flange.transform))

    def joint_columns(self, joint: int, presliding: float, stribeck_speed: float) -> Floats:
        """Return one joint's columns (windows, `JOINT_TERMS`)."""
        speed, z = self.motion.dq[:, joint], self.motion.deflections(joint, presliding)
        stribeck = z * np.exp(-np.abs(speed) / stribeck_speed)
        terms = [z, stribeck, speed, sublinear_shape(speed), z * self.load[:, joint], np.ones_like(z)]
        return np.column_stack([*map(self.motion.mean, terms), self.motion.mean_rate(speed)])

    def all_joint_columns(self) -> Floats:
        """Return (windows, joints, `JOINT_TERMS`·joints)."""
        count = self.robot.joint_count
        columns = np.zeros((len(self.torque), count, count, len(JOINT_TERMS)))
        for joint in range(count):
            columns[:, joint, joint] = self.joint_columns(
                joint, self.presliding[joint], self.stribeck_speed[joint]
            )
        return columns.reshape(len(self.torque), count, -1)

    def link_priors(self) -> list[Prior]:
        """Return the robot's own inertias as priors, made strictly physical."""
        robot, priors = self.robot, []
        reach, count = float(robot.levers.max()), len(robot.links)
        for place, link in enumerate(robot.links):
            known = link.name not in robot.massless_links
            mass = max(link.mass, 1e-3 * self._weight / 9.81) if known else self._weight / 9.81 / count
            # The last link may carry a tool that nobody declared.
            loose = not known or place == count - 1
            size = reach * (0.15 if not known else 0.03 if loose else 0.005)
            spreads, axes = np.linalg.eigh(pseudo_inertia(mass, (0, 0, 0), link.inertia)[:3, :3])
            inertia = pseudo_inertia(mass, link.com, (0, 0, 0, 0, 0, 0))
            inertia[:3, :3] += (axes * np.maximum(spreads, mass * size**2)) @ axes.T
            priors.append(Prior(inertia, _LOOSE_STRENGTH if loose else _LINK_STRENGTH))
        return priors

    def joint_priors(self, joint: int) -> list[Prior]:
        """Return priors for `JOINT_TERMS`: the robot's own values where it has them, else typical ones."""
        typical = self.scale[joint] * (1.0 if self.motion.is_current else 0.1)
        values = dict(zip(JOINT_TERMS, typical * np.array([1, 0.1, 1, 0.3, 0, 0, 0.2]), strict=True))
        values["load"] = 0.02
        own = self.robot.friction_terms | {"rotor_inertia": self.robot.rotor_inertia}
        priors = []
        for term, guess in values.items():
            value = float(own[term][joint])
            if (joint, term) in self.fixed_terms:
                priors.append(Prior(self.fixed_terms[joint, term], 1e12, signed=True))
            elif term == "offset":
                priors.append(Prior(value, (0.1 * self.scale[joint]) ** -2, signed=True))
            else:
                priors.append(Prior(value, _LOOSE_STRENGTH) if value > 0.05 * guess else Prior(guess, 0.1))
        return priors

    def all_joint_priors(self) -> list[Prior]:
        """Return the priors of `all_joint_columns`."""
        return [prior for joint in range(self.robot.joint_count) for prior in self.joint_priors(joint)]

    def solve(
        self, design: Floats, target: Floats, priors: Sequence[Prior], windows: Flags | slice = slice(None)
    ) -> Solution:
        """Fit some windows. One in which a joint rests counts for little, since it may hold any friction."""
        extra_noise = self.holding_error * self.resting
        return solve(design[windows], target[windows], extra_noise[windows], 1e-3 * self.scale, priors)

    def pose_terms(self) -> list[Floats]:
        """Return the frequencies of the pose loads for all windows, then without each fold; or none."""
        design = np.concatenate([self.link_columns, self.all_joint_columns()], axis=2)
        target = self.torque - self.payload_torque
        solution = self.solve(design, target, self.link_priors() + self.all_joint_priors())
        noise, folds = (
            np.hypot(solution.noise, self.holding_error * self.resting),
            self.motion.fold[self.motion.centres],
        )
        return choose_terms(
            self.q, design, target - design @ solution.parameters, noise, folds, self.robot.drives
        )

    def fit(self, windows: Flags | slice = slice(None), frequencies: Floats | None = None) -> Robot:
        """Return the robot with the inertias, rotors, friction and pose loads that fit some windows best."""
        frequencies = np.zeros((0, self.robot.joint_count)) if frequencies is None else frequencies
        waves = wave_torques(self.q, frequencies, self.robot.drives)
        design = np.concatenate([self.link_columns, -waves, self.all_joint_columns()], axis=2)
        # A wave's torque is taken to be about the size of a joint's friction.
        of_waves = [
            Prior(0.0, np.abs(row / self.scale).max() ** 2, signed=True) for row in frequencies.repeat(2, 0)
        ]
        priors = self.link_priors() + of_waves + self.all_joint_priors()
        parameters = self.solve(design, self.torque - self.payload_torque, priors, windows).parameters
        of_links, sizes, of_joints = np.split(
            parameters, 10 * len(self.robot.links) + np.array([0, len(of_waves)])
        )
        pose_loads = None
        if len(sizes):
            pose_loads = {
                "terms": [
                    {"frequencies": row, "sine": sine, "cosine": cosine}
                    for row, (sine, cosine) in zip(
                        frequencies.tolist(), sizes.reshape(-1, 2).tolist(), strict=True
                    )
                ],
                "lower": self.q[windows].min(axis=0).tolist(),
                "upper": self.q[windows].max(axis=0).tolist(),
                "spread": (waves[windows] @ sizes).std(axis=0).tolist(),
            }
        inertias = inertia_of(of_links.reshape(-1, 10))
        links = [
            link.model_copy(update=mass_properties(inertia))
            for link, inertia in zip(self.robot.links, inertias, strict=True)
        ]
        terms = dict(zip(JOINT_TERMS, of_joints.reshape(-1, len(JOINT_TERMS)).T.tolist(), strict=True))
        for (joint, term), value in self.fixed_terms.items():
            terms[term][joint] = value
        drives = dict(self.robot.drives) | {"rotor_inertia": terms.pop("rotor_inertia")}
        shape = {"presliding": self.presliding.tolist(), "stribeck_speed": self.stribeck_speed.tolist()}
        outdated = dict.fromkeys(("uncertainty", "thresholds")) | {"tasks": ()}
        return self.robot.replace(
            links=links, drives=drives, friction=terms | shape, pose_loads=pose_loads, **outdated
        )

    def refine(self, fitted: Robot) -> None:
        """From a first fit, update what is not linear: the load, and the friction's distance and speed."""
        self.load = np.abs(drive_terms(fitted, self.motion.q, self.motion.dq).gravity)
        left = self.torque - self.rigid_torque(fitted.inertias)
        left += fitted.drives.to_drives(fitted.pose_loads.torque(self.q)) if fitted.pose_loads else 0
        for joint in range(fitted.joint_count):
            if self.resting[:, joint].mean() > 0.97:
                continue
            noise = None
            for shape, grid in ((self.presliding, _PRESLIDING), (self.stribeck_speed, _STRIBECK_SPEEDS)):
                if shape is self.stribeck_speed and (joint, "stribeck") in self.fixed_terms:
                    continue
                costs = []
                for value in grid:
                    shape[joint] = value
                    misfit, extra_noise, own_noise = self._joint_misfit(joint, left[:, joint])
                    noise = noise or own_noise
                    costs.append(np.log1p(misfit**2 / (noise**2 + extra_noise**2) / 6).sum())
                shape[joint] = grid[np.argmin(costs)]
            if (at_rest := self.resting[:, joint] > 0.5).sum() >= _LEAST_RESTING_WINDOWS:
                misfit = self._joint_misfit(joint, left[:, joint])[0]
                # Doubled, since it stays the same from window to window of one stop.
                self.holding_error[joint] = 2 * np.sqrt(np.mean(misfit[at_rest] ** 2))

    def _joint_misfit(self, joint: int, target: Floats) -> tuple[Floats, Floats, float]:
        columns = self.joint_columns(joint, self.presliding[joint], self.stribeck_speed[joint])
        extra_noise = self.holding_error[joint] * self.resting[:, joint]
        least_noise = 1e-3 * self.scale[joint : joint + 1]
        solution = solve(
            columns[:, None], target[:, None], extra_noise[:, None], least_noise, self.joint_priors(joint)
        )
        return target - columns @ solution.parameters, extra_noise, float(solution.noise[0])
