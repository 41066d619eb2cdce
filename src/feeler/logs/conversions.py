"""From a log's cells to the joints' values in SI units, as a column map says."""

from typing import NamedTuple

import numpy as np
import polars as pl

from feeler.arrays import Floats
from feeler.logs.column_map import ColumnMap
from feeler.logs.layouts import plain_names
from feeler.logs.loads import Switch
from feeler.robot.model import Robot

_LARGEST_WHOLE = 2**53  # Above it, a float has lost its low bits.


class Conversion(NamedTuple):
    """A column's value is (`scale` · cell + `offset`) / `per_si`, once the cell's sign is restored."""

    per_si: float = 1.0
    scale: float = 1.0
    offset: float = 0.0
    wrap: float | None = None
    sign_bit_value: float | None = None

    @property
    def is_factor(self) -> bool:
        """Whether it only multiplies the cell."""
        return not (self.offset or self.wrap or self.sign_bit_value)

    def of(self, cells: pl.Series) -> Floats:
        """Return the values of cells. An empty one is NaN."""
        values = signed(cells.to_numpy(), self.wrap, self.sign_bit_value)
        return (self.scale * values + self.offset) / self.per_si


def signed(cells: Floats, wrap: float | None = None, sign_bit_value: float | None = None) -> Floats:
    """Return the numbers that unsigned cells stand for: in two's complement, or with a bit for the sign."""
    if wrap:
        return np.where(cells >= wrap / 2, cells - wrap, cells)
    return np.where(cells >= sign_bit_value, sign_bit_value - cells, cells) if sign_bit_value else cells


def finished(frame: pl.DataFrame, column_map: ColumnMap, robot: Robot) -> pl.DataFrame:
    """Return a frame in SI units with its flags read, and with each joint's own angle, speed and torque."""
    return _on_joint_side(
        _uncoupled(_with_flags_read(frame, column_map, robot), column_map), column_map, robot
    )


def _with_flags_read(frame: pl.DataFrame, column_map: ColumnMap, robot: Robot) -> pl.DataFrame:
    if column_map.tool_contact:
        frame = frame.with_columns(tool_contact=_chosen(column_map.tool_contact, frame["tool_contact"], 0, 1))
    if flag := column_map.payload_flag:
        cells, (off, on) = frame["payload_flag"], flag.choices(robot)
        frame = frame.drop("payload_flag").with_columns(
            pl.Series(name, _chosen(flag, cells, *pair))
            for key in on
            for name, *pair in zip(plain_names(key, 0), np.ravel(off[key]), np.ravel(on[key]), strict=True)
        )
    return frame


def _chosen(flag: Switch, cells: pl.Series, off: float, on: float) -> Floats:
    """Return `off` or `on` for each cell: NaN if it is empty, and infinity if it is damaged."""
    numbers = cells.to_numpy()
    is_flag = np.abs(numbers) < _LARGEST_WHOLE
    if flag.bit is not None:
        is_flag &= numbers == np.rint(numbers)
    chosen = np.where(flag.is_on(np.where(is_flag, numbers, 0)), float(on), float(off))
    return np.where(is_flag, chosen, np.where(np.isnan(numbers), np.nan, np.inf))


def _uncoupled(frame: pl.DataFrame, column_map: ColumnMap) -> pl.DataFrame:
    # From the base outwards, so that each joint is taken off with its true angle.
    for one in sorted(column_map.position.coupled if column_map.position else (), key=lambda one: one.joint):
        frame = frame.with_columns(
            pl.col(f"{key}{one.joint}") - one.factor * pl.col(f"{key}{one.with_joint}")
            for key in ("q", "dq")
            if f"{key}1" in frame.columns
        )
    return frame


def _on_joint_side(frame: pl.DataFrame, column_map: ColumnMap, robot: Robot) -> pl.DataFrame:
    if column_map.motor_side is None:
        return frame
    gears, zero = robot.drives.motor_matrix(robot.joint_count), column_map.motor_side.zero or 0.0
    inverse = np.linalg.inv(gears).T
    for key, matrix, offset in (("q", inverse, zero), ("dq", inverse, 0.0), ("torque", gears, 0.0)):
        if (names := list(plain_names(key, robot.joint_count)))[0] in frame.columns:
            values = frame[names].to_numpy() @ matrix + offset
            frame = frame.with_columns(pl.from_numpy(values, names, orient="row"))
    return frame
