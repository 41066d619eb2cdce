"""Free motion from logs that declare loads: one payload is calibrated with, and the others are left out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from feeler.logs.log import Finding, Log
from feeler.robot.model import Robot

_SAME_MASS = 0.05  # [kg]
_CHANGING = 0.5  # [s] by which a weight may change before or after its declaration.


def with_one_payload(logs: Sequence[Log], robot: Robot) -> tuple[list[Log], Robot, list[Finding]]:
    """Return logs in which other payloads and tool contacts are marked as contacts, and the robot for them.

    The payload is the robot's own if some log has it, and else the lightest that is declared.
    """
    own, findings = robot.payload.mass if robot.payload else 0.0, []
    masses = [
        np.full(len(log), own) if log.payload_mass is None else np.nan_to_num(log.payload_mass, nan=own)
        for log in logs
    ]
    if len(declared := np.concatenate(masses)) and np.abs(declared - own).min() > _SAME_MASS:
        own = float(declared.min())
        log, row = next((log, mass.argmin()) for log, mass in zip(logs, masses, strict=True) if own in mass)
        com = robot.payload.com if robot.payload else (0.0, 0.0, 0.0)
        com = com if log.payload_com is None else np.nan_to_num(log.payload_com[row]).tolist()
        robot = robot.replace(payload={"mass": own, "com": com})
        message = f"the lightest payload that the logs declare, {own:g} kg, becomes the robot file's."
        findings.append(Finding("declared_payload_taken", message, severity="note"))
    marked = []
    for log, mass in zip(logs, masses, strict=True):
        is_loaded = (np.abs(mass - own) > _SAME_MASS) | (
            log.tool_contact is not None and np.abs(log.tool_contact) > 0
        )
        if is_loaded.any():
            starts = log.t[is_loaded]
            is_loaded |= np.searchsorted(starts, log.t + _CHANGING) > np.searchsorted(
                starts, log.t - _CHANGING
            )
            message = (
                f"{log.name}: {is_loaded.mean():.0%} of it declares another payload or a tool contact, and "
                "is left out of the fit. To learn a work cycle, give it with --task."
            )
            findings.append(Finding("loaded_rows_left_out", message, severity="note"))
            log = replace(log, contact=is_loaded | (log.contact is not None and log.contact))
        marked.append(replace(log, payload_mass=None, payload_com=None, tool_contact=None))
    return marked, robot, findings
