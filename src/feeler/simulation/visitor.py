"""A generated person, sent as a tracker's datagrams."""

import json
import math
import socket
import time
from collections.abc import Sequence

import numpy as np

from feeler.arrays import Floats
from feeler.live.listening import LOOPBACK
from feeler.people.body import STEP
from feeler.people.tasks import Task, perform

FRAME_RATE = 30.0


class Visitor:
    """Someone who does tasks on a level floor, in view of a tracker with noise. All is in the base frame.

    Args:
        port: Where the datagrams go, on 127.0.0.1.
        start: The floor under the pelvis [m].
        heading: [rad].
        stature: [m].
        noise: Of each coordinate that is sent [m].
        view: The tracker sees so far from the base [m].
    """

    def __init__(
        self,
        port: int,
        start: tuple[float, float, float],
        heading: float,
        stature: float = 1.75,
        noise: float = 0.01,
        view: float = 4.5,
    ) -> None:
        self._port, self._floor, self._stature, self._noise, self._view = port, start[2], stature, noise, view
        self._random, self._sent_at = np.random.default_rng(0), -math.inf
        self._perform(0.0, [Task(stand=0)], np.array(start), heading)

    def do(self, t: float, tasks: Sequence[Task]) -> None:
        """Begin other tasks at the time `t` [s], from the place at which the last ones end."""
        last = {name: values[-1] for name, values in self._points.items()}
        left = last["left_hip"] - last["right_hip"]
        spot = np.array([*(last["left_hip"] + last["right_hip"])[:2] / 2, self._floor])
        self._perform(t, tasks, spot, math.atan2(-left[0], left[1]))

    def keypoints(self, t: float) -> dict[str, Floats]:
        """Return the true keypoints (3,) at a time [m]."""
        frame = round((t - self._began) / STEP)
        return {name: values[min(frame, len(values) - 1)] for name, values in self._points.items()}

    def send(self, t: float) -> None:
        """Send the frame of the time `t` [s], if one is due. It is stamped by this computer's clock."""
        if t - self._sent_at < 1 / FRAME_RATE - 1e-9:
            return
        self._sent_at, true = t, self.keypoints(t)
        seen = {
            name: self._random.normal(point, self._noise).round(4).tolist() for name, point in true.items()
        }
        people = [{"id": "a", "keypoints": seen}] * bool(math.hypot(*true["left_hip"][:2]) < self._view)
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            sender.sendto(json.dumps({"t": time.time(), "people": people}).encode(), (LOOPBACK, self._port))

    def _perform(self, t: float, tasks: Sequence[Task], spot: Floats, heading: float) -> None:
        self._began = t
        self._points = perform(tasks, spot, heading, self._stature, np.eye(3), STEP, "the visitor").points
