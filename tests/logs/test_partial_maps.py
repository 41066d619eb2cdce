"""Maps that hold only what differs, and signals from other files."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import feeler
from feeler.errors import LogError
from feeler.logs import order
from tests.logs.formats import EPOCH, arm_messages, as_text, assert_same, kinds, wavy_log, write_messages

LOG = wavy_log(200)
SIGNS = [1, -1, 1, 1, 1, -1]
FORMATS = ("csv", "parquet", "npz", "ros1", "mcap", "rostopic", "plotjuggler")


@pytest.fixture
def read_as(tmp_path, arm):
    """Write a log in a format, and read it by a map."""

    def read(log, columns, kind="csv"):
        path = tmp_path / f"log.{kind}"
        if kind in ("csv", "parquet"):
            feeler.write_log(log, path)
        elif kind == "npz":
            np.savez(path, t=log.t, q=log.q, dq=log.dq, tau=log.torque)
        else:
            path = write_messages(tmp_path, kind, arm_messages(log, arm.joint_names))
        (tmp_path / "map.toml").write_text(columns)
        found = feeler.read_log(path, arm, columns=tmp_path / "map.toml")
        return replace(found, t=found.t % EPOCH)

    return read


@pytest.mark.parametrize("kind", FORMATS)
def test_only_what_differs_in_any_format(read_as, kind):
    logged = replace(LOG, q=np.degrees(LOG.q)[:, ::-1], dq=0 * LOG.dq, torque=(LOG.torque * SIGNS - 3) / 0.5)
    columns = 'use_velocity = false\nposition = { unit = "deg", order = [6, 5, 4, 3, 2, 1] }\n'
    columns += f"torque = {{ signs = {SIGNS}, scale = 0.5, offset = 3 }}"
    assert_same(read_as(logged, columns, kind), replace(LOG, dq=None), tolerance=1e-6)


@pytest.mark.parametrize("kind", ["csv", "mcap"])
def test_only_a_unit_turns_torque_into_current(read_as, kind):
    assert read_as(LOG, 'current.unit = "mA"', kind).current == pytest.approx(LOG.torque / 1e3)


def test_a_table_of_the_other_effort_with_no_unit_is_a_slip(read_as):
    with pytest.raises(LogError, match=r"has \[current\], but .* holds torque"):
        read_as(LOG, f"current.signs = {SIGNS}")


def test_the_clock_alone(read_as):
    assert read_as(replace(LOG, t=LOG.t * 1e3), 'time.unit = "ms"').t == pytest.approx(LOG.t)
    assert read_as(replace(LOG, t=LOG.t * 250), "time = { scale = 0.004, offset = 2 }").t == pytest.approx(
        LOG.t + 2
    )
    assert read_as(LOG, "time.rate = 50", "mcap").t == pytest.approx(2 * LOG.t)


def test_integers_with_no_sign(read_as):
    counts = np.rint(30 * LOG.torque).astype(np.int16)
    for cells, key in (
        (counts.view(np.uint16), "wrap = 65536"),
        (abs(counts) | (counts < 0) << 10, "sign_bit_value = 1024"),
    ):
        log = read_as(replace(LOG, torque=cells), f'[current]\nunit = "mA"\nscale = 2.69\n{key}')
        assert log.current == pytest.approx(counts * 2.69e-3)


def test_coupled_angles_as_on_a_pendant(read_as):
    pendant = np.eye(6) - np.outer(np.eye(6)[1], np.eye(6)[2])
    columns = "position.coupled = [{ joint = 3, with_joint = 2, factor = -1 }]"
    assert_same(read_as(replace(LOG, q=LOG.q @ pendant, dq=LOG.dq @ pendant), columns), LOG, tolerance=1e-12)


@pytest.mark.parametrize("rows", [7, -7])
def test_a_delay_runs_across_blocks_and_stops_at_a_reset(read_as, monkeypatch, small_blocks, rows):
    monkeypatch.setattr(order, "_HELD_ROWS", 10)
    late = replace(LOG, torque=np.roll(LOG.torque, rows, axis=0), t=np.where(LOG.t < 1, LOG.t + 50, LOG.t))
    log = read_as(late, f"torque.delay = {rows / 100}")
    kept = (np.arange(200) % 100 + rows >= 0) & (np.arange(200) % 100 + rows < 100)
    assert_same(log, replace(LOG, t=late.t)[kept], tolerance=1e-9)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("torque.scale = 0", "may not be zero"),
        ('torque.scale = "2,69"', "a number with no quotes"),
        ("torque.offset = [1, 2]", "'torque.offset' has 2 values, not 6"),
        ("torque.order = [1, 1, 2, 3, 4, 5]", "each number from 1 to 6 once"),
        ("torque = { wrap = 256, sign_bit_value = 128 }", "both"),
        ("position.coupled = [{ joint = 2, with_joint = 3 }]", "nearer the base"),
        ("base_wrench.scale = 2", "has no base_wrench"),
        ('torque.file = "none.csv"', "none.csv: cannot be read"),
    ],
)
def test_a_faulty_partial_map(read_as, columns, message):
    with pytest.raises(LogError, match=message):
        read_as(LOG, columns)


def table(names, *columns):
    return as_text([*filter(None, [names]), *(map(repr, row) for row in np.column_stack(columns).tolist())])


POSITIONS = table(["t", *(f"q{n}" for n in range(1, 7))], LOG.t, LOG.q)
TORQUES = [f"tau{n}" for n in range(1, 7)]
FAST = wavy_log(1000, 430.0)
FAST = replace(FAST, t=FAST.t - 0.1, torque=30 * np.sin(2 * (FAST.t[:, None] - 0.1 + np.arange(6) + 0.1)))


@pytest.mark.parametrize(
    ("side", "keys"),
    [
        (table(TORQUES, LOG.torque), ""),
        (table([], LOG.torque), 'unit = "Nm"'),
        (table([], np.arange(200), LOG.torque), 'unit = "Nm"'),
        (table([], FAST.t, FAST.torque), 'unit = "Nm"'),
        (table(["t", *TORQUES], FAST.t, FAST.torque), ""),
        (
            table([], 1e3 * FAST.t + 500, FAST.torque),
            'unit = "Nm"\ntime = { column = 1, unit = "ms", offset = -500 }',
        ),
        (table(list("abcdef"), FAST.torque), 'unit = "Nm"\ntime = { rate = 430, offset = -0.1 }'),
    ],
    ids=[
        "by row",
        "no header",
        "counted rows",
        "spare column",
        "same name of clock",
        "own clock",
        "own rate",
    ],
)
def test_an_effort_from_another_file(read_text, tmp_path, small_blocks, side, keys):
    (tmp_path / "log_torque.csv").write_text(side)
    log = read_text(POSITIONS, f'[torque]\nfile = "{{stem}}_torque.csv"\n{keys}')
    assert_same(log, replace(LOG, dq=None), tolerance=2e-4)
    assert not log.findings


def test_a_folder_with_a_file_for_each_signal(arm, tmp_path):
    for name, values in {"t.txt": LOG.t, "q.txt": LOG.q, "dq.txt": LOG.dq}.items():
        np.savetxt(tmp_path / name, values)
    np.save(tmp_path / "tau.npy", LOG.torque)
    (tmp_path / "map.toml").write_text(
        'time = { file = "t.txt", unit = "s" }\nposition = { file = "q.txt", unit = "rad" }\n'
        'velocity = { file = "dq.txt", unit = "rad/s" }\ntorque = { file = "tau.npy", unit = "Nm" }'
    )
    for log in (tmp_path, tmp_path / "q.txt", tmp_path / "t.txt"):
        assert_same(feeler.read_log(log, arm, columns=tmp_path / "map.toml"), LOG)


def test_two_clocks_in_one_file_and_a_bag_with_no_effort(arm, tmp_path):
    np.savez(tmp_path / "log.npz", t=LOG.t, q=LOG.q, drive_t=FAST.t, drive=FAST.torque)
    keys = '[torque]\ncolumns = ["drive"]\nunit = "Nm"\ntime = { column = "drive_t", unit = "s"'
    (tmp_path / "map.toml").write_text(keys + " }")
    log = feeler.read_log(tmp_path / "log.npz", arm, columns=tmp_path / "map.toml")
    assert log.torque == pytest.approx(LOG.torque, abs=2e-4)
    (tmp_path / "map.toml").write_text(f'{keys}, offset = {EPOCH} }}\nfile = "log.npz"')
    sent = arm_messages(LOG, arm.joint_names)
    sent = [one._replace(joints={name: (*own[:2], None) for name, own in one.joints.items()}) for one in sent]
    log = feeler.read_log(write_messages(tmp_path, "mcap", sent), arm, columns=tmp_path / "map.toml")
    assert log.torque == pytest.approx(LOG.torque, abs=2e-4)


def test_nothing_is_made_up_where_the_other_file_has_no_rows(read_text, tmp_path):
    def read(t, torque):
        (tmp_path / "side.csv").write_text(table(["t", *TORQUES], t, torque))
        return read_text(POSITIONS, 'torque.file = "side.csv"')

    kept = (LOG.t < 0.2) | ((LOG.t > 0.4) & (LOG.t < 0.8))
    assert_same(log := read(LOG.t[kept], LOG.torque[kept]), replace(LOG, dq=None)[kept])
    assert kinds(log) == ["unmatched_time"]
    assert kinds(read(LOG.t[::10], LOG.torque[::10])) == ["slow_file"]
    (finding,) = read(np.where(LOG.t == 1, np.nan, LOG.t), LOG.torque).findings
    assert "side.csv: row 102: empty" in finding.message
    with pytest.raises(LogError, match=r"side.csv runs from 100.00 to 101.99 s, and the log from 0"):
        read(LOG.t + 100, LOG.torque)
    with pytest.raises(LogError, match="its own `unit`"):
        read(1e3 * LOG.t, LOG.torque)
    (tmp_path / "side.csv").write_text(table(TORQUES, LOG.torque[1:]))
    with pytest.raises(LogError, match=r"has 199 samples and .* has 200"):
        read_text(POSITIONS, 'torque.file = "side.csv"')


def test_a_flag_from_another_file_holds_until_its_next_row(read_text, tmp_path):
    pl.DataFrame({"t": [0.5, 1.2], "gripper": [1, 0]}).write_csv(tmp_path / "io.csv")
    text = table(["t", *(f"q{n}" for n in range(1, 7)), *TORQUES], LOG.t, LOG.q, LOG.torque)
    log = read_text(text, '[payload_flag]\nfile = "io.csv"\ncolumn = "gripper"\nmass = 2')
    assert np.nan_to_num(log.payload_mass).tolist() == [2 * (0.5 <= t < 1.2) for t in LOG.t]
