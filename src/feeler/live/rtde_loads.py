"""The RTDE fields that declare loads: a UR controller's own payload, and its digital outputs."""

import re
from collections.abc import Sequence
from typing import Any

from feeler.errors import SettingError
from feeler.files import validate
from feeler.live import rtde_wire as wire
from feeler.live.source import check_payload
from feeler.logs.loads import PayloadSwitch, Switch, heaviest_payload
from feeler.robot.model import Robot

# Standard, configurable and tool outputs, in the order of their bits.
_BITS = {name: bit for bit, name in enumerate([*(f"{k}O{n}" for k in "DC" for n in range(8)), "TO0", "TO1"])}


class RtdeLoads:
    """What to ask a controller for, and the loads that its answers stand for. See `open_source`.

    Attributes:
        fields: The outputs that are needed, with their types.

    Raises:
        SettingError: A setting is wrong, or does not go with another.
    """

    def __init__(
        self,
        robot: Robot,
        controller_payload: bool = False,
        payload_output: str | int | None = None,
        payload_mass: float | None = None,
        payload_com: Sequence[float] | None = None,
        contact_output: str | int | None = None,
    ) -> None:
        if controller_payload and payload_output is not None:
            raise SettingError("--controller-payload and --payload-output both give the payload. Choose one.")
        if payload_output is None and (payload_mass is not None or payload_com is not None):
            raise SettingError(
                "--payload-mass and --payload-com say what --payload-output stands for. Give that too, or "
                "write a payload that never changes under [payload] in the robot file."
            )
        self._heaviest, self._has_payload = heaviest_payload(robot), controller_payload
        self._switches: list[tuple[Switch, tuple[dict[str, Any], dict[str, Any]]]] = []
        if payload_output is not None:
            if payload_mass is None:
                raise SettingError("--payload-output needs --payload-mass: the whole payload while it is on.")
            stated = {"mass": payload_mass, "com": payload_com} | output_bit(
                "--payload-output", payload_output
            )
            switch = validate(PayloadSwitch, stated, "the payload of --payload-output", SettingError)
            try:
                self._switches.append((switch, switch.choices(robot)))
            except ValueError as cause:
                raise SettingError(f"--payload-mass: {cause}") from cause
        if contact_output is not None:
            choices = {"tool_contact": 0.0}, {"tool_contact": 1.0}
            self._switches.append((Switch(**output_bit("--contact-output", contact_output)), choices))
        self.fields = dict(wire.PAYLOAD_FIELDS) if controller_payload else {}
        self.fields |= wire.DIGITAL_FIELDS if self._switches else {}

    def decode(self, values: Sequence[float]) -> dict[str, Any]:
        """Return the loads for the numbers of the `fields`; raise `BrokenError` for an impossible payload."""
        loads: dict[str, Any] = {}
        if self._has_payload:
            loads = {"payload_mass": values[0], "payload_com": values[1:4]}
            check_payload(loads, self._heaviest, "Correct it on the pendant")
        for switch, choices in self._switches:
            loads |= choices[switch.is_on(values[-1])]
        return loads


def output_bit(option: str, name: str | int) -> dict[str, Any]:
    """Return the `bit` of an output such as "DO3", "tO1:low" or 17, and whether it is `inverted`."""
    parts = re.fullmatch(r"(?:([DCT]O\d)|(\d\d?))(:LOW)?", str(name).strip().upper())
    bit = parts and (_BITS.get(parts[1]) if parts[1] else int(parts[2]))
    if not parts or bit not in _BITS.values():
        raise SettingError(
            f"{option}: {name!r} is not an output. Give DO0 to DO7, CO0 to CO7, TO0 or TO1, with :low "
            "after it if it is on while low."
        )
    return {"bit": bit, "inverted": bool(parts[3])}
