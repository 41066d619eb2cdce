"""A UR controller's robot and safety modes, as the outages that they are for the sensor."""

from collections.abc import Mapping

from feeler.live.source import Outage

SLIDER_FIELD = {"target_speed_fraction": "DOUBLE"}
FIELDS = SLIDER_FIELD | {"speed_scaling": "DOUBLE", "robot_mode": "INT32", "safety_mode": "INT32"}

RUNNING = 7
NORMAL, REDUCED = 1, 2

_SAFETY_MODES = {
    3: ("protective_stop", "is in a protective stop"),
    4: ("safety_stop", "is in recovery mode"),
    5: ("safeguard_stop", "is in a safeguard stop"),
    6: ("emergency_stop", "is in an emergency stop from outside"),
    7: ("emergency_stop", "is in an emergency stop"),
    8: ("safety_stop", "has stopped for a safety violation"),
    9: ("safety_stop", "has stopped for a fault of its safety system"),
    12: ("safeguard_stop", "is in an automatic-mode safeguard stop"),
    13: ("safeguard_stop", "is stopped by its enabling device"),
}
_ROBOT_MODES = {
    -1: "has no controller",
    0: "is disconnected",
    1: "waits for its safety settings to be confirmed",
    2: "is booting",
    3: "is powered off",
    4: "is powering on",
    5: "is idle, with its brakes on",
    6: "is in backdrive",
    8: "is updating its firmware",
}

SAFETY_STOPS = frozenset(kind for kind, _ in _SAFETY_MODES.values())
STOP_KINDS = SAFETY_STOPS | {"robot_off"}
"""The outages in which the controller answers, and says that the arm is stopped."""


def stop_in(status: Mapping[str, int]) -> Outage | None:
    """Return the stop that the values of `FIELDS` show. The arm's own braking would feel like a hit."""
    robot_mode, safety_mode = status.get("robot_mode", RUNNING), status.get("safety_mode", NORMAL)
    if safety_mode not in (NORMAL, REDUCED):
        kind, words = _SAFETY_MODES.get(safety_mode, ("safety_stop", f"is in safety mode {safety_mode}"))
        return Outage(kind, f"the robot {words}")
    if robot_mode != RUNNING:
        return Outage("robot_off", f"the robot {_ROBOT_MODES.get(robot_mode, f'is in mode {robot_mode}')}")
    return None
