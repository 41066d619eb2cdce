"""Which columns of one table hold which signals, by a column map and by the layouts that feeler knows."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from feeler.errors import LogError
from feeler.logs.column_map import EFFORTS, SIGNALS, SWITCHES, ClockTable, ColumnMap, Signal
from feeler.logs.conversions import Conversion
from feeler.logs.damage import Damage, listing
from feeler.logs.layouts import Column, count_known, has_known_unit, known_columns, locate, plain_names
from feeler.logs.loads import LOAD_UNITS
from feeler.logs.tables import LogTable
from feeler.logs.units import JOINT_UNITS, TIME_UNITS, joint_units, split_unit, unit_size
from feeler.robot.model import Robot

_WRENCH_UNITS = ({"N": 1.0, "kN": 1e-3},) * 3 + ({"Nm": 1.0, "Nmm": 1e3},) * 3


def bare_names(names: Sequence[str]) -> list[str]:
    """Return headings without their units, unless another column already has that name."""
    taken = {name.lower() for name in names}
    return [name if (bare := split_unit(name)[0]).lower() in taken else bare for name in names]


@dataclass
class Selection:
    """The plain columns to be read from one table.

    Attributes:
        places: Of each plain column, counted from 0.
        units: For "time" and each of `SIGNALS` that is read, the unit of each column.
        rate: Stands in for a time column [Hz].
    """

    table: LogTable
    column_map: ColumnMap
    robot: Robot
    places: dict[str, int] = field(default_factory=dict)
    units: dict[str, list[str]] = field(default_factory=dict)
    rate: float | None = None
    _start: float = 0.0
    _conversions: dict[str, Conversion] = field(default_factory=dict)

    def frames(self, damage: Damage) -> Iterator[pl.DataFrame]:
        """Yield frames of `row` and the plain columns, in SI units."""
        # The readers divide as they go, which is all that most columns need.
        later = {name: one for name, one in self._conversions.items() if not one.is_factor}
        per_si = {
            name: 1.0 if name in later else one.per_si / one.scale for name, one in self._conversions.items()
        }
        done = 0
        for frame in self.table.read(
            {name: Column(self.places[name], per_si[name]) for name in per_si}, damage
        ):
            if self.rate:
                frame = frame.with_columns(t=self._start + np.arange(done, done + frame.height) / self.rate)
                done += frame.height
            yield (
                frame.with_columns(**{name: one.of(frame[name]) for name, one in later.items()})
                if later
                else frame
            )

    def known(self, without: Collection[str]) -> dict[str, Column]:
        """Return where a known layout has each plain column, but for the fields of `Log` in `without`."""
        return known_columns(self.table.path, bare_names(self.table.names), self.robot, without)

    def usual_time(self) -> Column | None:
        """Return the column that is named as the plain time is, if there is one."""
        names = [name.lower() for name in bare_names(self.table.names)]
        return Column(names.index("t")) if "t" in names else None

    def find(self, references: Sequence[int | str]) -> list[int]:
        """Return the places of a map's columns. The name of a list or an array stands for all its places."""
        path, names, places = self.table.path, self.table.names, []
        for reference in references:
            if isinstance(reference, int) and reference > len(names):
                raise LogError(
                    f"{path}: has {len(names)} columns, so no column {reference}. Correct "
                    f"{self.column_map.path}."
                )
            name = names[reference - 1] if isinstance(reference, int) else reference
            element = re.compile(rf"{re.escape(name)}\[\d+\]", re.IGNORECASE)
            if elements := [place for place, one in enumerate(names) if name and element.fullmatch(one)]:
                places += elements
            elif isinstance(reference, int):
                places.append(reference - 1)
            else:
                remedy = f"Correct {self.column_map.path}{'; a number takes no quotes' * name.isdigit()}."
                is_bare = name.lower() not in map(str.lower, names) and not split_unit(name)[1]
                places += locate(path, bare_names(names) if is_bare else names, [name], remedy)
        return places

    def add_clock(self, clock: ClockTable, known: Column | None, key: str = "time") -> None:
        """Take the time from the column that `clock` names, or else from the `known` one."""
        if clock.rate:
            self.rate, self._start = clock.rate, clock.offset
            return
        places = self.find([clock.column]) if clock.column else [known.place] if known else []
        self.column_map.check_count(f"{key}.column", places, 1)
        heading = self.table.names[places[0]]
        unit = clock.unit or split_unit(heading)[1]
        if not unit and known and known.place == places[0]:
            unit = next(name for name, size in TIME_UNITS.items() if size == known.per_si)
        per_si = self._size(key, unit, TIME_UNITS, heading)
        self.units["time"] = [unit]
        self._take("t", places[0], Conversion(per_si, clock.scale, clock.offset))

    def _add_signal(self, name: str, signal: Signal, places: Sequence[int], is_si: bool) -> None:
        """Take one of `SIGNALS` from these columns. If `is_si`, nothing needs to state their unit."""
        plain = plain_names(SIGNALS[name], self.robot.joint_count)
        first = self.table.names[places[0]] if places else ""
        is_list = len(places) > len(signal.references) > 0
        hint = f' To pick from a list, name its places, counted from 0: "{listing([first])}", and so on.'
        self.column_map.check_count(f"{name}.columns", places, len(plain), hint * is_list)
        keys = ("order", "unit", "signs", "scale", "offset", "wrap", "sign_bit_value")
        self.units[name] = []
        settings = zip(*(signal.each(key, len(plain)) for key in keys), strict=True)
        for number, (order, unit, sign, *others) in enumerate(settings):
            place = places[order - 1 if order else number]
            heading, known, per_si = self.table.names[place], self._known_units(name, number), 1.0
            if known:
                is_plain = is_si or name == "base_wrench" or has_known_unit(heading, SIGNALS[name])
                unit = unit or split_unit(heading)[1] or next(iter(known)) * is_plain
                per_si = self._size(name, unit, known, heading)
                self.units[name].append(unit)
            self._take(plain[number], place, Conversion(per_si * (sign or 1), *others))

    def add_named(self, name: str, signal: Signal) -> None:
        """Take a signal from the columns that the map names, a known layout's, or all but the clock."""
        names, count = self.table.names, len(plain_names(SIGNALS[name], self.robot.joint_count))
        if signal.references:
            self._add_signal(name, signal, self.find(signal.references), is_si=False)
        elif count_known(bare_names(names)):
            own = EFFORTS if name in EFFORTS else [SIGNALS[name]]
            self.add_known(self.known({"t", *SIGNALS.values()}.difference(own)), {name: signal})
        elif len(names) in (count, count + 1):
            self._add_signal(name, signal, range(len(names) - count, len(names)), is_si=False)
        if name not in self.units:
            raise LogError(
                f"{self.column_map.path}: [{name}] names no columns, and {self.table.path} has "
                f"{len(names)}. Give `columns`."
            )

    def add_known(self, known: Mapping[str, Column], signals: Mapping[str, Signal]) -> None:
        """Take every signal that is among the `known` columns, with what the map's `signals` say of it."""
        for name, key in SIGNALS.items():
            if (plain := plain_names(key, self.robot.joint_count))[0] not in known:
                continue
            places = [known[one].place for one in plain]
            other = next((one for one in EFFORTS if name in EFFORTS and one != name and one in signals), None)
            if other and signals[other].unit is None:
                raise LogError(
                    f"{self.column_map.path}: has [{other}], but {self.table.path} holds {name}. Name the "
                    f"table [{name}]. Or, if the values really are {other}, give their `unit` there."
                )
            self._add_signal(other or name, signals.get(other or name, Signal()), places, is_si=True)

    def _known_units(self, name: str, number: int) -> dict[str, float]:
        if name in JOINT_UNITS:
            return joint_units(name, self.robot.driven_links[number])
        return _WRENCH_UNITS[number] if name == "base_wrench" else LOAD_UNITS.get(name, {})

    def _size(self, key: str, unit: str, known: dict[str, float], heading: str) -> float:
        if not unit:
            raise LogError(f"{self.column_map.path}: '{key}.unit' is missing. Add it: {', '.join(known)}.")
        if (size := unit_size(unit, known)) is None:
            raise LogError(
                f"{self.table.path}: the unit in '{listing([heading])}' is no unit of {key} that feeler "
                f"reads. Use {' or '.join(known)}, or give `unit` and `scale` under [{key}] in a column map."
            )
        return size

    def _take(self, plain: str, place: int, conversion: Conversion) -> None:
        sharing = SWITCHES if plain in SWITCHES else ()
        if any(place == other and name not in sharing for name, other in self.places.items()):
            raise LogError(
                f"{self.column_map.path}: column {place + 1} of {self.table.path} is listed twice. Correct "
                "one."
            )
        self.places[plain], self._conversions[plain] = place, conversion
