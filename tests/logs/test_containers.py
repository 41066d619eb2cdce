"""Arrays, list columns, compressed files and units in headings; and files that are no logs."""

import bz2
import gzip
import lzma
import pickle
import re
import sqlite3
import sys
import zipfile
from contextlib import closing
from dataclasses import replace

import h5py
import numpy as np
import polars as pl
import pytest
from rosbags import rosbag2
from scipy.io import savemat

from feeler import load_robot, read_log
from feeler.errors import LogError
from feeler.logs import arrays
from tests.logs.formats import (
    EPOCH,
    arm_messages,
    as_text,
    assert_same,
    kinds,
    plain_rows,
    wavy_log,
    write_bag,
    write_plotjuggler,
)

LOG = wavy_log()
ON_EPOCH = replace(LOG, t=LOG.t + EPOCH)
ARRAYS = {"t": LOG.t, "q": LOG.q, "dq": LOG.dq, "tau": LOG.torque}
HEADER, *ROWS = plain_rows(LOG)


def save_hdf5(path, named, **options):
    with h5py.File(path, "w", **options) as file:
        for name, values in named.items():
            file.create_dataset(name, data=values, compression="gzip" if np.ndim(values) else None)


def save_npz(path, named):
    with path.open("wb") as file:
        np.savez_compressed(file, **named)


SAVERS = {
    "npz": save_npz,
    "mat": lambda path, named: savemat(path, named, appendmat=False, do_compression=True),
    "hdf5": save_hdf5,
    # MATLAB's version 7.3: its own header, and every array turned round.
    "mat73": lambda path, named: save_hdf5(
        path,
        {name: np.atleast_2d(np.transpose(values)) for name, values in named.items()},
        userblock_size=512,
    ),
}


@pytest.mark.parametrize("kind", SAVERS)
@pytest.mark.parametrize("turned", [False, True])
def test_arrays_with_the_plain_names_need_no_map(arm, tmp_path, monkeypatch, kind, turned):
    monkeypatch.setattr(arrays, "_BLOCK_ROWS", 25)
    named = {name: values.T if turned else values for name, values in ARRAYS.items()}
    SAVERS[kind](tmp_path / "log", named | {"rate": 100.0, "images": np.zeros((60, 4, 4, 3))})
    assert_same(log := read_log(tmp_path / "log", arm), LOG)
    assert not log.findings


@pytest.mark.parametrize(("kind", "name"), [("mat", "run.joints.{}"), ("hdf5", "run/joints/{}")])
def test_a_map_names_arrays_inside_others_and_places_in_them(arm, tmp_path, kind, name):
    joints = {"angle": np.degrees(np.column_stack([LOG.q, LOG.t])), "mA": (LOG.torque * 1e3).astype(np.int32)}
    nested = {name.format(key): values for key, values in joints.items()}
    SAVERS[kind](tmp_path / "log", {"run": {"joints": joints}} if kind == "mat" else nested)
    text = 'time.rate = 100\ncurrent = {{ columns = ["{}"], unit = "mA" }}\n'
    text += 'position = {{ columns = {}, unit = "deg" }}'
    (tmp_path / "map.toml").write_text(text.format(name.format("mA"), [name.format("angle")]))
    with pytest.raises(LogError, match=r"has 7 values, not 6.*angle\[0\]"):
        read_log(tmp_path / "log", arm, columns=tmp_path / "map.toml")
    (tmp_path / "map.toml").write_text(
        text.format(name.format("mA"), [name.format(f"angle[{n}]") for n in range(6)])
    )
    log = read_log(tmp_path / "log", arm, columns=tmp_path / "map.toml")
    assert_same(log, replace(LOG, dq=None, torque=None, current=LOG.torque), tolerance=1e-3)


def test_records_and_a_bare_matrix(arm, tmp_path):
    records = np.zeros(len(LOG), [("time", float), ("q", float, 6), ("dq", float, 6), ("torque", float, 6)])
    for name, values in zip(records.dtype.names, ARRAYS.values(), strict=True):
        records[name] = values
    np.save(tmp_path / "records.npy", records)
    assert_same(read_log(tmp_path / "records.npy", arm), LOG)
    np.save(tmp_path / "matrix.npy", np.column_stack([LOG.q, LOG.torque, LOG.t]))
    (tmp_path / "map.toml").write_text(
        f'time = {{ column = 13, unit = "s" }}\nposition = {{ columns = {[*range(1, 7)]}, unit = "rad" }}\n'
        f'torque = {{ columns = {[*range(7, 13)]}, unit = "Nm" }}'
    )
    assert_same(read_log(tmp_path / "matrix.npy", arm, columns=tmp_path / "map.toml"), replace(LOG, dq=None))


@pytest.mark.parametrize("kind", ["npz", "mat", "hdf5"])
def test_unequal_and_cut_arrays_are_refused(arm, tmp_path, kind):
    SAVERS[kind](path := tmp_path / "log", ARRAYS | {"tau": LOG.torque[:-1]})
    with pytest.raises(LogError, match=r"differ in their number of samples: .* has 60, tau\[\d\] has 59"):
        read_log(path, arm)
    path.write_bytes(path.read_bytes()[:-900])
    with pytest.raises(LogError, match="cut or damaged"):
        read_log(path, arm)


def test_objects_are_never_unpickled_and_the_extra_is_named(arm, tmp_path, monkeypatch):
    save_npz(tmp_path / "log", {"data": np.array(ARRAYS)})
    with pytest.raises(LogError, match="no array of numbers"):
        read_log(tmp_path / "log", arm)
    save_hdf5(tmp_path / "log", ARRAYS)
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(LogError, match=r"\.\[hdf5\]"):
        read_log(tmp_path / "log", arm)


@pytest.mark.parametrize("kind", [pl.List(pl.Float32), pl.Array(pl.Float32, 6)])
def test_list_columns_as_lerobot_writes_them(arm, tmp_path, kind):
    lists = {"action": -LOG.q, "observation.state": LOG.q, "observation.effort": LOG.torque}
    table = pl.DataFrame({name: pl.Series(values.tolist(), dtype=kind) for name, values in lists.items()})
    table.with_columns(timestamp=LOG.t.astype("f4"), image=pl.struct(path=pl.lit("a"))).write_parquet(
        tmp_path / "log"
    )
    (tmp_path / "map.toml").write_text(
        'time = { column = 4, unit = "s" }\nposition = { columns = ["observation.state"], unit = "rad" }\n'
        'torque = { columns = [3], unit = "Nm" }'
    )
    log = read_log(tmp_path / "log", arm, columns=tmp_path / "map.toml")
    assert_same(log, replace(LOG, dq=None), tolerance=1e-5)


def test_a_list_of_another_length_is_damage_and_is_not_shifted(arm, tmp_path):
    table = {name: values.tolist() for name, values in ARRAYS.items()}
    table["q"][20] = table["q"][20][1:]
    pl.DataFrame(table).write_parquet(tmp_path / "log")
    log = read_log(tmp_path / "log", arm)
    assert kinds(log) == ["damaged_value"]
    assert np.isnan(log.q).all(axis=1).tolist() == [row == 20 for row in range(60)]


@pytest.mark.parametrize("library", [gzip, bz2, lzma])
def test_compressed_text(arm, tmp_path, small_blocks, library):
    packed = library.compress(as_text([HEADER, *ROWS], ";", "\r\n").encode())
    (tmp_path / "log").write_bytes(packed)
    assert_same(read_log(tmp_path / "log", arm), LOG)
    (tmp_path / "log").write_bytes(packed[:-200])
    with pytest.raises(LogError, match="cut or damaged compressed file"):
        read_log(tmp_path / "log", arm)


@pytest.mark.parametrize("storage", ["sqlite3", "mcap"])
@pytest.mark.parametrize("mode", ["FILE", "MESSAGE"])
def test_a_lone_file_of_a_compressed_bag(arm, tmp_path, storage, mode):
    bag = write_bag(tmp_path, storage, arm_messages(LOG, arm.joint_names), rosbag2.CompressionMode[mode])
    assert_same(read_log(bag, arm), ON_EPOCH, tolerance=1e-6)
    assert_same(read_log(next(bag.glob("run*")).rename(tmp_path / "lone"), arm), ON_EPOCH, tolerance=1e-6)


def test_units_in_headings(read_text):
    header = ["Time [ms]", *(f"q{n} [°]" for n in range(1, 7)), *(f"DQ{n}(rpm)" for n in range(1, 7))]
    header += [*(f"tau{n} [N·m]" for n in range(1, 7)), "payload_mass [g]"]
    table = np.column_stack([1e3 * LOG.t, np.degrees(LOG.q), LOG.dq * 30 / np.pi, LOG.torque, [1500] * 60])
    text = as_text([header, *(map(repr, row) for row in table.tolist())])
    assert_same(log := read_text(text), LOG, tolerance=1e-12)
    assert set(log.payload_mass) == {1.5}
    assert read_text(text, 'position.unit = "mrad"').q == pytest.approx(np.degrees(LOG.q) / 1e3)
    for old, new in (("q2 [°]", "q2 [mm]"), ("tau1 [N·m]", "tau1 [A]"), ("[ms]", "[min]")):
        with pytest.raises(LogError, match=rf"the unit in '.*{re.escape(new)}' is no unit of"):
            read_text(text.replace(old, new))


def test_libfranka_before_0_9_1(read_text):
    log, state = wavy_log(rate=1000, joints=7), ("q", "q_d", "dq", "dq_d", "tau_J", "tau_ext_hat_filtered")
    sent = {"q_d": 7, "dq_d": 7, "O_T_EE_d": 16, "O_dP_EE_d": 6, "tau_J_d": 7}

    def names(counts):
        return ",".join(", ".join(f"{name}[{n}]" for n in range(count)) for name, count in counts.items())

    rows = np.hstack([log.q, -log.q, log.dq, -log.dq, log.torque, log.q]).tolist()
    text = f"duration, success rate, {names(dict.fromkeys(state, 7))},sent commands,{names(sent)}\n"
    text += "".join(f"{n},1,{','.join(map(str, row))},{',0' * 43}\n" for n, row in enumerate(rows))
    assert_same(read_text(text, robot=load_robot("panda")), log, tolerance=1e-12)


@pytest.mark.parametrize("per_topic", [False, True])
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_plotjugglers_exports(arm, tmp_path, per_topic, suffix):
    table = pl.read_csv(write_plotjuggler(tmp_path, arm_messages(LOG, arm.joint_names), new=True))
    table = table.cast(pl.Float64).rename(lambda name: name.removeprefix("/joint_states/" * per_topic))
    getattr(table.with_columns(frame_id=pl.lit("base")), f"write_{suffix}")(tmp_path / "export")
    assert_same(read_log(tmp_path / "export", arm), ON_EPOCH, tolerance=1e-6)


def zipped(path, name):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(name, "t,q1")


def database(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("create table samples (t)")


def mcap_of(profile):
    header = len(profile).to_bytes(4, "little") + profile + bytes(4)
    return b"\x89MCAP0\r\n\x01" + len(header).to_bytes(8, "little") + header + bytes(40) + b"\x89MCAP0\r\n"


POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1234\n"
NO_LOGS = {
    "Git LFS pointer.*git lfs pull": POINTER,
    "git annex get": b"../../.git/annex/objects/Xk/SHA256E-s1--00.csv\n",
    "MCAP file with no ROS 2 messages": mcap_of(b"ros1"),
    "SQLite database, but not a ROS 2 bag": database,
    "spreadsheet.*CSV": lambda path: zipped(path, "xl/workbook.xml"),
    "zip archive. Unpack": lambda path: zipped(path, "run.csv"),
    "pickle": pickle.dumps(ARRAYS),
    "UTF-16": as_text([HEADER, *ROWS]).encode("utf-16"),
    "web page": b"\n<!DOCTYPE html>\n<html>",
    "robot's description": b'<?xml version="1.0"?>\n<!-- an arm -->\n<robot name="a">',
    "JSON": b'[{"t": 0, "q": [1, 2]}]',
    "topic echo": b"header:\n  stamp:\n    sec: 1\n",
    "compressed parquet file. Unpack": gzip.compress(b"PAR1...."),
    "Feather": lambda path: pl.DataFrame({"t": LOG.t}).write_ipc(path),
    "person's motion, in TRC": b"PathFileType\t4\n",
}


@pytest.mark.parametrize("words", NO_LOGS)
def test_a_file_that_is_no_log_is_called_what_it_is(arm, tmp_path, words):
    path, content = tmp_path / "run.parquet", NO_LOGS[words]
    content(path) if callable(content) else path.write_bytes(content)
    with pytest.raises(LogError, match=words):
        read_log(path, arm)


def test_a_line_of_json_above_a_table_is_a_title(read_text):
    assert_same(read_text('{"robot": "ur5e", "run": 3}\n' + as_text([HEADER, *ROWS])), LOG)


def test_a_pointer_inside_a_bags_folder(arm, tmp_path):
    bag = write_bag(tmp_path, "mcap", arm_messages(LOG, arm.joint_names))
    next(bag.glob("*.mcap")).write_bytes(POINTER)
    with pytest.raises(LogError, match=r"\.mcap: is a Git LFS pointer"):
        read_log(bag, arm)
