"""Write the example cells' trajectories again: `python examples/cells/make_trajectories.py`."""

from pathlib import Path

import numpy as np

import feeler
from feeler import flange_pose, jacobian, link_poses

RATE = 50  # Hz


def follow(robot, seed, places):
    """Return joint positions that put the flange at each place, pointing down."""
    q, solved = np.array(seed, dtype=float), []
    for place in places:
        for _ in range(30):
            flange = flange_pose(robot, q)
            error = np.concatenate([place - flange[:3, 3], np.cross(flange[:3, 2], (0, 0, -1))])
            q = q + 0.7 * np.linalg.pinv(jacobian(robot, link_poses(robot, q), -1, flange[:3, 3])) @ error
        solved.append(q)
    return np.array(solved)


def circle():
    """Return three turns of a level circle of radius 0.16 m at 0.34 m/s, clockwise from above."""
    t = np.arange(0, 10 * RATE + 1) / RATE
    pace = np.sin(np.pi / 2 * np.clip(np.minimum(t, t[-1] - t), 0, 1)) ** 2
    angle = -6 * np.pi * pace.cumsum() / pace.sum()
    places = np.column_stack([0.55 + 0.16 * np.cos(angle), 0.16 * np.sin(angle), np.full(len(t), 0.35)])
    return t, follow(feeler.load_robot("iiwa14"), [0, 0.8, 0, -1.2, 0, 1.1, 0], places)


def pick_and_place():
    """Return two trips from a feeder to a tray, with a pause for the gripper at each."""
    feeder, tray, lift = np.array([0.3, -0.5, 0.17]), np.array([0.55, 0.15, 0.17]), np.array([0, 0, 0.15])
    trip = [(feeder, 0.6), (feeder, 0.4), (feeder + lift, 0.6), (tray + lift, 1.4)]
    trip += [(tray, 0.6), (tray, 0.4), (tray + lift, 0.6), (feeder + lift, 1.4)]
    t, places = smooth_moves(feeder + lift, 2 * trip)
    return t, follow(feeler.load_robot("ur5e"), [-1.3, -1.4, 1.7, -1.9, -1.57, 0], places)


def conveyor():
    """Return one trip from a conveyor to a fixture, along an arc around the base, and back."""
    # Each place is a radius, a bearing and a height.
    belt, fixture, lift = np.array([1.05, -1.4, 0.26]), np.array([1.05, 1.1, 0.26]), np.array([0, 0, 0.36])
    trip = [(belt, 1.2), (belt, 0.4), (belt + lift, 1.2), (fixture + lift, 4.0)]
    trip += [(fixture, 1.2), (fixture, 0.4), (fixture + lift, 1.2), (belt + lift, 4.0)]
    t, places = smooth_moves(belt + lift, trip)
    radius, bearing, height = places.T
    places = np.column_stack([radius * np.cos(bearing), radius * np.sin(bearing), height])
    return t, follow(feeler.load_robot("ur10e"), [-1.5, -0.9, 1.0, -1.7, -1.57, 0], places)


def smooth_moves(start, moves):
    """Return the times and places of moves from rest to rest, each to a goal in a duration."""
    places = [start]
    for goal, duration in moves:
        x = np.linspace(0, 1, round(duration * RATE) + 1)[1:, None]
        places += list(places[-1] + (goal - places[-1]) * x**3 * (10 - 15 * x + 6 * x**2))
    return np.arange(len(places)) / RATE, np.array(places)


if __name__ == "__main__":
    for name, (t, q) in {"circle": circle(), "workbench": pick_and_place(), "conveyor": conveyor()}.items():
        header = ",".join(["t", *(f"q{joint + 1}" for joint in range(q.shape[1]))])
        formats = ["%.2f"] + ["%.5f"] * q.shape[1]
        np.savetxt(
            Path(__file__).with_name(f"{name}.csv"), np.c_[t, q], formats, ",", header=header, comments=""
        )
