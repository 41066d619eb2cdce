"""The register map: a TOML file that says which Modbus registers hold what, and in which units."""

import math
import struct
from collections.abc import Mapping, Sequence
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, PrivateAttr, model_validator

from feeler.errors import SettingError
from feeler.files import Table, read_toml, validate
from feeler.live.modbus_wire import MOST_READ
from feeler.live.source import Sample, check_payload
from feeler.logs.column_map import units_per_si
from feeler.logs.loads import (
    LOAD_TABLES,
    LOAD_UNITS,
    PayloadSwitch,
    Switch,
    check_payload_tables,
    heaviest_payload,
    load_units_per_si,
)
from feeler.robot.model import Robot

UR_MAP = Path(__file__).with_name("ur_registers.toml")

_CODES = {"int16": ">h", "uint16": ">H", "int32": ">i", "uint32": ">I", "float32": ">f"}
# How many of each unit make one SI unit.
_BASE_UNITS = {
    "base_force": {"N": 1.0, "mN": 1e3, "kN": 1e-3},
    "base_moment": {"Nm": 1.0, "N·m": 1.0, "mNm": 1e3, "Nmm": 1e3},
}
_Address = Annotated[int, Field(ge=0, le=65534, strict=True)]


class _Scaled(Table):
    type: Literal["int16", "uint16", "int32", "uint32", "float32"]
    unit: str
    scale: Annotated[PositiveFloat, Field(strict=True)] = 1.0

    @property
    def width(self) -> int:
        return struct.calcsize(_CODES[self.type]) // 2


class _Signal(_Scaled):
    registers: tuple[_Address, ...]
    signs: tuple[Literal[1, -1], ...] | None = None


class _Position(_Signal):
    turns: tuple[_Address, ...] | None = None


class _MassRegister(_Scaled):
    address: _Address

    @property
    def registers(self) -> tuple[int]:
        return (self.address,)


class _FlagRegister(Switch):
    address: _Address
    bit: Annotated[int, Field(ge=0, le=15, strict=True)] | None = None


class _PayloadFlagRegister(_FlagRegister, PayloadSwitch):
    pass


class RegisterMap(Table):
    """A register map's content. A value is its registers' number times `scale`, in `unit`.

    Attributes:
        device: The Modbus unit id.
        table: Read with function 3, "holding", or 4, "input".
        word_order: Of the two registers of a 32-bit value.
    """

    format: Literal[1] = 1
    device: Annotated[int, Field(ge=0, le=255, strict=True)] = 1
    table: Literal["holding", "input"] = "holding"
    word_order: Literal["high_first", "low_first"] | None = None
    position: _Position
    velocity: _Signal | None = None
    current: _Signal | None = None
    torque: _Signal | None = None
    base_force: _Signal | None = None
    base_moment: _Signal | None = None
    payload_mass: _MassRegister | None = None
    payload_com: _Signal | None = None
    payload_flag: _PayloadFlagRegister | None = None
    tool_contact: _FlagRegister | None = None
    expected_torque: _Signal | None = None

    _factors: dict[str, list[float]] = PrivateAttr(default_factory=dict)
    _payloads: tuple[dict[str, Any], dict[str, Any]] = PrivateAttr()
    _heaviest: float = PrivateAttr()

    @model_validator(mode="after")
    def _check_signals(self) -> Self:
        if (self.current is None) == (self.torque is None):
            raise ValueError("a register map needs one of [current] and [torque].")
        if self.word_order is None and any(signal.width > 1 for signal in self._signals().values()):
            raise ValueError('32-bit values need `word_order = "high_first"` or "low_first" at the top.')
        if (self.base_force is None) != (self.base_moment is None):
            raise ValueError("[base_force] and [base_moment] go together. Add the other.")
        check_payload_tables(self.model_fields_set)
        used = self.addresses
        if twice := [one for one, following in pairwise(used) if one == following]:
            raise ValueError(f"register {twice[0]} is used twice. A 32-bit value takes the next one too.")
        return self

    @classmethod
    def load(cls, path: str | PathLike[str], robot: Robot) -> Self:
        """Return the map in a file; raise `SettingError` if it is malformed or does not fit the robot.

        A file with only loads or a base sensor adds them to UR's map.
        """
        content = read_toml(Path(path), SettingError)
        if content.keys() & (LOAD_TABLES | _BASE_UNITS.keys()) and not content.keys() & {
            "position",
            "velocity",
            "current",
            "torque",
        }:
            content = read_toml(UR_MAP, SettingError) | content
        self = validate(cls, content, Path(path), SettingError)
        self._heaviest = heaviest_payload(robot)
        try:
            for name, signal in self._signals().items():
                self._factors[name] = [signal.scale / size for size in _units_per_si(name, signal, robot)]
            if self.payload_flag:
                self._payloads = self.payload_flag.choices(robot)
        except ValueError as cause:
            raise SettingError(f"{path}: {cause}") from cause
        return self

    def _signals(self) -> dict[str, _Signal | _MassRegister]:
        return {name: value for name, value in self if isinstance(value, _Signal | _MassRegister)}

    def _values(self) -> list[tuple[int, int]]:
        """Return each value's first register and its width, in order. The flags may share one."""
        flags = {flag.address for flag in (self.payload_flag, self.tool_contact) if flag}
        values = [(first, one.width) for one in self._signals().values() for first in one.registers]
        return sorted([*values, *((one, 1) for one in (*(self.position.turns or ()), *flags))])

    @property
    def addresses(self) -> list[int]:
        """Every register that is used, in order."""
        return sorted(first + word for first, width in self._values() for word in range(width))

    def spans(self, across_gaps: bool) -> list[range]:
        """Return the fewest reads that cover the registers, with or without the unused ones between them."""
        spans: list[range] = []
        for first, width in self._values():
            stop = first + width
            if spans and stop - spans[-1].start <= MOST_READ and (across_gaps or first == spans[-1].stop):
                first = spans.pop().start
            spans.append(range(first, stop))
        return spans

    def decode(self, t: float, words: Mapping[int, int]) -> Sample:
        """Return the sample that the registers' words, by address, stand for.

        Raises:
            BrokenError: They hold a payload that cannot be meant.
        """
        order, factors, values = -1 if self.word_order == "low_first" else 1, self._factors, {}
        for name, signal in self._signals().items():
            steps = range(signal.width)[::order]
            numbers = [
                factor * _number(signal.type, [words[first + step] for step in steps])
                for first, factor in zip(signal.registers, factors[name], strict=True)
            ]
            for joint, address in enumerate(getattr(signal, "turns", None) or ()):
                numbers[joint] += math.tau * _number("int16", [words[address]])
            signs = getattr(signal, "signs", None) or (1,) * len(numbers)
            values[name] = [sign * number for sign, number in zip(signs, numbers, strict=True)]
        loads: dict[str, Any] = {name: values[name] for name in values.keys() & LOAD_TABLES}
        if self.payload_mass:
            loads["payload_mass"] = values["payload_mass"][0]
            check_payload(loads, self._heaviest, "Check its `unit`, `scale` and `type` in the register map")
        if flag := self.payload_flag:
            loads |= self._payloads[flag.is_on(words[flag.address])]
        if contact := self.tool_contact:
            loads["tool_contact"] = float(contact.is_on(words[contact.address]))
        dq, current, torque = map(values.get, ("velocity", "current", "torque"))
        wrench = values["base_force"] + values["base_moment"] if self.base_force else None
        return Sample(t, values["position"], dq, current, torque, wrench, **loads)


def _units_per_si(name: str, signal: _Signal | _MassRegister, robot: Robot) -> list[float]:
    """Return how many of its unit make one SI unit, for each value; raise `ValueError` if it does not fit."""
    count, wanted = robot.joint_count, f"{robot.name} has {robot.joint_count} joints"
    if name == "payload_com" or name in _BASE_UNITS:
        count, wanted = 3, f"a {'centre' if name == 'payload_com' else 'base sensor'} has x, y and z"
    for key, values in signal:
        if isinstance(values, tuple) and len(values) != count:
            raise ValueError(f"'{name}.{key}' has {len(values)} values, but {wanted}. Give one for each.")
    if known := _BASE_UNITS.get(name):
        if signal.unit not in known:
            raise ValueError(f"'{name}.unit' is {signal.unit!r}. Choose from {', '.join(known)}.")
        return [known[signal.unit]] * count
    if name in LOAD_UNITS:
        return [load_units_per_si(name, signal.unit)] * len(signal.registers)
    try:
        return [units_per_si(name, signal.unit, link) for link in robot.driven_links]
    except ValueError as cause:
        raise ValueError(f"{cause}.") from cause


def _number(kind: str, words: Sequence[int]) -> float:
    return float(struct.unpack(_CODES[kind], struct.pack(f">{len(words)}H", *words))[0])
