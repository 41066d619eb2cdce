"""The column map: a TOML file that says where a log holds what, and in which units, if feeler cannot tell."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, PrivateAttr, model_validator

from feeler.errors import LogError
from feeler.files import Table, read_toml, validate
from feeler.logs.layouts import plain_names
from feeler.logs.loads import LOAD_UNITS, PayloadSwitch, Switch, check_payload_tables, load_units_per_si
from feeler.logs.units import JOINT_UNITS, plain_unit, units_per_si
from feeler.robot.model import Robot

__all__ = ["EFFORTS", "SIGNALS", "SWITCHES", "ClockTable", "ColumnMap", "Signal", "units_per_si"]

SIGNALS = {"position": "q", "velocity": "dq", "expected_torque": "expected_torque"}
"""The tables of a map that name columns, but for [time], and the field of `Log` that each fills."""
SIGNALS |= {key: key for key in ("current", "torque", "base_wrench", "contact", "tool_contact")}
SIGNALS |= {key: key for key in ("payload_mass", "payload_com", "payload_flag")}
EFFORTS = ("current", "torque")
SWITCHES = ("tool_contact", "payload_flag")
"""One column may hold the bits of both."""

_PER_COLUMN = ("unit", "signs", "scale", "offset", "wrap", "sign_bit_value", "order")
_ORDERS = {"base_wrench": "force x, y, z, then moment x, y, z", "payload_com": "x, y and z"}


def _check_reference(column: Any) -> Any:
    if isinstance(column, str) and column.strip():
        return column.strip()
    if type(column) is not int or column < 1:
        raise ValueError("give a column's name in quotes, or its number counted from 1")
    return column


def _check_unit(unit: Any) -> Any:
    if not all(isinstance(one, str) for one in (unit if isinstance(unit, list) else [unit])):
        raise ValueError("give a unit in quotes, or a list with one for each joint")
    return unit


def _check_numbers(numbers: Any) -> Any:
    if not all(type(one) in (int, float) for one in (numbers if isinstance(numbers, list) else [numbers])):
        raise ValueError("give a number with no quotes, or a list with one for each column")
    return numbers


def _plain_spelling(unit: Any) -> Any:
    return plain_unit(unit) if isinstance(unit, str) else unit


_Reference = Annotated[int | str, BeforeValidator(_check_reference)]
_Numbers = Annotated[float | tuple[float, ...], BeforeValidator(_check_numbers)]


class ClockTable(Table):
    """A time column, where time = `scale` · cell + `offset` in `unit`; or a fixed `rate` [Hz]."""

    column: _Reference | None = None
    unit: Annotated[Literal["s", "ms", "us", "ns"], BeforeValidator(_plain_spelling)] | None = None
    rate: Annotated[PositiveFloat, Field(strict=True)] | None = None
    scale: Annotated[PositiveFloat, Field(strict=True)] = 1.0
    offset: Annotated[float, Field(strict=True)] = 0.0
    file: str | None = None

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if self.rate and self.model_fields_set - {"rate", "offset"}:
            raise ValueError("give `column` and `unit`, or else `rate` in Hz for a table with no clock")
        return self


class Signal(Table):
    """What every signal's table may say. Each value is sign · (`scale` · cell + `offset`), in `unit`."""

    unit: Annotated[str | tuple[str, ...], BeforeValidator(_check_unit)] | None = None
    scale: _Numbers = 1.0
    offset: _Numbers = 0.0
    file: str | None = None
    time: ClockTable | None = None

    @property
    def references(self) -> tuple[int | str, ...]:
        """The columns that it names."""
        return getattr(self, "columns", None) or tuple(filter(None, [getattr(self, "column", None)]))

    def each(self, key: str, count: int) -> tuple[Any, ...]:
        """Return a key's value for each of `count` columns; None if it is not given."""
        value = getattr(self, key, None)
        return value if isinstance(value, tuple) else (value,) * count


class _OneColumn(Signal):
    column: _Reference | None = None


class _Group(Signal):
    columns: tuple[_Reference, ...] | None = None
    signs: tuple[Literal[1, -1], ...] | None = None
    order: tuple[PositiveInt, ...] | None = None
    wrap: _Numbers | None = None
    sign_bit_value: _Numbers | None = None
    delay: Annotated[float, Field(strict=True, ge=-2, le=2)] = 0.0


class _Coupled(Table):
    joint: PositiveInt
    with_joint: PositiveInt
    factor: float = 1.0


class _PositionTable(_Group):
    coupled: tuple[_Coupled, ...] = ()


class _FlagColumn(Switch, _OneColumn):
    pass


class _PayloadFlagColumn(PayloadSwitch, _OneColumn):
    column: _Reference


class _MotorSide(Table):
    zero: tuple[float, ...] | None = None


class ColumnMap(Table):
    """A column map's content. Whatever it leaves out is read as it would be without it."""

    format: Literal[1] = 1
    time: ClockTable | None = None
    position: _PositionTable | None = None
    velocity: _Group | None = None
    current: _Group | None = None
    torque: _Group | None = None
    motor_side: _MotorSide | None = None
    base_wrench: _Group | None = None
    contact: _OneColumn | None = None
    payload_mass: _OneColumn | None = None
    payload_com: _Group | None = None
    payload_flag: _PayloadFlagColumn | None = None
    tool_contact: _FlagColumn | None = None
    expected_torque: _Group | None = None
    controller_payload: Literal[False] | None = None
    use_velocity: Annotated[bool, Field(strict=True)] = True
    joint_names: tuple[str, ...] | None = None

    _path: Path = PrivateAttr(Path("the column map"))

    @model_validator(mode="after")
    def _check_tables(self) -> Self:
        if self.joint_names is not None and self.position and self.position.columns:
            raise ValueError(
                "`joint_names` is for ROS logs, and stands alone or beside tables with no `columns`. "
                "Remove it, or the columns."
            )
        if self.current and self.torque:
            raise ValueError("a log has one of [current] and [torque]. Remove the other.")
        check_payload_tables(self.model_fields_set)
        return self

    @classmethod
    def load(cls, path: Path, robot: Robot) -> Self:
        """Return the map in a file; raise `LogError` if it is malformed or does not fit the robot."""
        return cls.of(read_toml(path, LogError), path, robot)

    @classmethod
    def of(cls, content: Any, path: Path, robot: Robot) -> Self:
        """Return the map with this content, as if from the file `path`; see `load`."""
        self = validate(cls, content, path, LogError)
        self._path = path
        if self.joint_names is not None:
            self.check_count("joint_names", self.joint_names, robot.joint_count)
        unshared = [one for name, one in self.signals.items() if name not in SWITCHES and not one.file]
        columns = [column for signal in unshared for column in signal.references]
        columns += [self.time.column] if self.time and self.time.column and not self.time.file else []
        for used in (self.joint_names or (), columns):
            if twice := [one for one in used if used.count(one) > 1]:
                raise LogError(f"{path}: {twice[0]!r} is listed twice. Each signal needs its own source.")
        if self.motor_side and not (robot.drives.transmission or robot.drives.gear_ratio):
            raise LogError(f"{path}: [motor_side] needs `gear_ratio` or `transmission` in the robot file.")
        if self.motor_side and self.motor_side.zero is not None:
            self.check_count("motor_side.zero", self.motor_side.zero, robot.joint_count)
        try:
            for name, signal in self.signals.items():
                self._check_signal(name, signal, robot)
            if self.payload_flag:
                self.payload_flag.choices(robot)
        except LogError:
            raise
        except ValueError as cause:
            raise LogError(f"{path}: {str(cause).removesuffix('.')}.") from cause
        return self

    @property
    def path(self) -> Path:
        """Its file."""
        return self._path

    @property
    def signals(self) -> dict[str, Signal]:
        """Those of `SIGNALS` that it has a table for."""
        names = [name for name in SIGNALS if name != "velocity" or self.use_velocity]
        return {name: signal for name in names if (signal := getattr(self, name)) is not None}

    @property
    def effort(self) -> str | None:
        """Which of "current" and "torque" it has a table for."""
        return next((name for name in EFFORTS if getattr(self, name)), None)

    def check_count(self, key: str, values: Sequence[object], count: int, remedy: str = "") -> None:
        """Raise `LogError` unless a key has `count` values."""
        if len(values) != count:
            order = _ORDERS.get(key.partition(".")[0], "one for each of the joints" if count > 1 else "one")
            raise LogError(
                f"{self._path}: '{key}' has {len(values)} values, not {count}. Give {order}.{remedy}"
            )

    def _check_signal(self, name: str, signal: Signal, robot: Robot) -> None:
        count = len(plain_names(SIGNALS[name], robot.joint_count))
        for key in _PER_COLUMN:
            self.check_count(f"{name}.{key}", signal.each(key, count), count)
        if 0 in signal.each("scale", count):
            raise ValueError(f"'{name}.scale' may not be zero")
        if signal.time and signal.time.file:
            raise ValueError(f"'{name}.time' is a column of the signal's own file. Remove its `file`")
        if isinstance(signal, _Group):
            _check_group(name, signal, count)
        for unit, link in zip(signal.each("unit", count), robot.driven_links * count, strict=False):
            if unit is not None and name in JOINT_UNITS:
                try:
                    units_per_si(name, unit, link)
                except ValueError as cause:
                    raise ValueError(f"{cause}; a list gives each joint its own") from cause
            elif unit is not None and name in LOAD_UNITS:
                load_units_per_si(name, unit)
            elif unit is not None:
                raise ValueError(f"[{name}] takes no `unit`. Remove it")


def _check_group(name: str, group: _Group, count: int) -> None:
    if group.order and sorted(group.order) != list(range(1, count + 1)):
        raise ValueError(f"'{name}.order' must hold each number from 1 to {count} once")
    wraps, signs = group.each("wrap", count), group.each("sign_bit_value", count)
    if any(wrap and sign for wrap, sign in zip(wraps, signs, strict=True)):
        raise ValueError(f"[{name}] has both `wrap` and `sign_bit_value`. Remove one")
    if any(size and size < 0 for size in (*wraps, *signs)):
        raise ValueError(f"in [{name}], `wrap` and `sign_bit_value` may not be negative")
    for one in group.coupled if isinstance(group, _PositionTable) else ():
        if not one.with_joint < one.joint <= count:
            raise ValueError(
                f"in 'position.coupled', `joint` must be at most {count}, and `with_joint` nearer the base"
            )
