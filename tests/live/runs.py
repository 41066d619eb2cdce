"""One calibrated arm and one touched run, made once for all tests of the live package."""

from functools import cache
from typing import NamedTuple

import feeler
from feeler.simulation import Plant, random_motion, random_touches, simulate
from feeler.simulation.demo import demo_robot


class Run(NamedTuple):
    robot: feeler.Robot
    log: feeler.Log
    events: tuple[feeler.Event, ...]
    free: feeler.Log

    @property
    def arm(self):
        """As it is described, before the calibration."""
        return demo_robot().replace(base_sensor=None)


@cache
def touched_run():
    arm, plant = demo_robot().replace(base_sensor=None), Plant(rate=125)
    free = simulate(arm, random_motion(arm, 30.0), plant=plant).log
    robot, motion = feeler.calibrate(free, arm).robot, random_motion(arm, 8.0, seed=3)
    log = simulate(arm, motion, random_touches(arm, motion, 2, seed=1), plant).log
    events = feeler.detect(log, robot).events
    assert [event.kind for event in events] == ["contact", "collision"]
    return Run(robot, log, events, free)
