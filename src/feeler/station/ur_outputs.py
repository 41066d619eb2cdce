"""The station's signals on a UR's digital outputs, and its heartbeat in a register for a watchdog."""

from collections.abc import Mapping

from feeler.errors import SettingError
from feeler.live import rtde_wire as wire
from feeler.live.rtde_inputs import Claim, RtdeInputs
from feeler.live.rtde_loads import output_bit
from feeler.live.supervisor import ENDED
from feeler.live.update import Output, Permit, Status, Update
from feeler.station.file import Signal

_OUTPUTS, _WATCHDOG = "a group of digital outputs", "the watchdog's register"


class UrOutputs(Output):
    """Writes at each change and at each heartbeat. Before a connection closes, it writes a fault.

    Args:
        inputs: The controller's. What is needed is claimed.
        digital: An output, such as "DO3" or "CO1:low", for each signal that is wanted.
        watchdog_register: The number of an integer input register, if one is wanted.

    Raises:
        SettingError: An output is none, or is given twice.
    """

    def __init__(
        self, inputs: RtdeInputs, digital: Mapping[Signal, str | int], watchdog_register: int | None
    ) -> None:
        self._inputs, self._has_watchdog = inputs, watchdog_register is not None
        self._switches = {key: output_bit(f"'outputs.digital.{key}'", name) for key, name in digital.items()}
        self._mask = sum({1 << switch["bit"] for switch in self._switches.values()})
        if self._mask.bit_count() < len(digital):
            raise SettingError("'outputs.digital' gives one output for two signals. Give each its own.")
        self._groups = [group for group in range(len(wire.OUTPUT_GROUPS)) if self._mask >> 8 * group & 255]
        if digital:
            fields = wire.output_fields(wire.OUTPUT_GROUPS[group] for group in self._groups)
            inputs.claims[_OUTPUTS] = Claim(fields, self._values("fault", ENDED))
        if self._has_watchdog:
            inputs.claims[_WATCHDOG] = Claim({f"input_int_register_{watchdog_register}": "INT32"})

    def take(self, update: Update) -> None:
        """Write the signals at once, if they may have changed."""
        if self._groups and update.news and update.permit:
            self._inputs.send(_OUTPUTS, *self._values(update.state, update.permit))

    def beat(self, status: Status) -> None:
        """Write everything, so that a controller that has restarted has it too."""
        if self._groups:
            self._inputs.send(_OUTPUTS, *self._values(status.state, status.permit))
        if self._has_watchdog:
            self._inputs.send(_WATCHDOG, status.heartbeat % 2**31)

    def _values(self, state: str, permit: Permit) -> list[int]:
        """Return the mask and the bits of each group."""
        is_on = {
            "may_move": permit.speed > 0,
            "touched": state in ("contact", "collision"),
            "fault": state == "fault",
            "needs_reset": permit.needs_reset,
        }
        bits = sum((is_on[key] != one["inverted"]) << one["bit"] for key, one in self._switches.items())
        return [word >> 8 * group & 255 for group in self._groups for word in (self._mask, bits)]
