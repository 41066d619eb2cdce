"""`feeler convert`, and how any command meets a bad log."""

import gzip
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings, strategies as st

from feeler import load_robot, write_log
from tests.logs import formats

ROOT = Path(__file__).parents[2]
LOG = formats.wavy_log(20, joints=7)
CLEAN = formats.as_text(formats.plain_rows(LOG))
with_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture
def convert(feeler_cli, tmp_path):
    """Convert a file with the given content. If that is refused, check that it is done in good form."""

    def run(content, *options):
        log, output = tmp_path / "log", tmp_path / "out.csv"
        log.write_bytes(content.encode() if isinstance(content, str) else content)
        output.write_text("old")
        outcome = feeler_cli("convert", log, "--robot", "panda", "-o", output, *options)
        if outcome.status:
            assert (outcome.status, outcome.stdout, output.read_text()) == (2, "", "old")
            assert outcome.stderr.startswith(f"error: {log}: ")
        assert outcome.stderr.replace("\n", "").isprintable()
        assert len(outcome.stderr) < 4000
        return outcome

    return run


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    sent = formats.arm_messages(LOG, load_robot("panda").joint_names)
    paths = {
        kind: formats.write_messages(tmp_path_factory.mktemp(kind), kind, sent)
        for kind in ("ros1", "bare_sqlite3", "bare_mcap", "rostopic", "plotjuggler")
    }
    paths["libfranka"] = formats.write_libfranka(tmp_path_factory.mktemp("libfranka"), LOG)
    paths["parquet"] = tmp_path_factory.mktemp("parquet") / "log.parquet"
    write_log(LOG, paths["parquet"])
    return {kind: path.read_bytes() for kind, path in paths.items()} | {"plain": CLEAN.encode()}


BINARY = ("ros1", "bare_sqlite3", "bare_mcap", "parquet")
TEXT = ("plain", "rostopic", "plotjuggler", "libfranka")


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_bag_becomes_plain_columns(feeler_cli, tmp_path, name):
    (tmp_path / "ur.toml").write_text('model = "ur5e"\n[drives]\neffort = "current"')
    bag, output = ROOT / "tests/logs/ros1/lz4.bag", tmp_path / name
    options = ("--robot", tmp_path / "ur.toml", "--topic", "/no_velocity", "--wrench-topic", "/base")
    outcome = feeler_cli("convert", bag, *options, "-o", output)
    assert (outcome.stdout, outcome.stderr) == (f"Wrote 12 samples of 6 joints to {output}.\n", "")
    table = pl.read_csv(output) if name.endswith("csv") else pl.read_parquet(output)
    assert " ".join(table.columns) == (
        "t q1 q2 q3 q4 q5 q6 i1 i2 i3 i4 i5 i6 base_fx base_fy base_fz base_mx base_my base_mz"
    )
    assert table.row(0)[1:] == (1, 2, 3, 4, 5, 6, 10, 20, 30, 40, 50, 60, 0, 0, -200, 0.5, 0, 0)


def test_damage_goes_to_stderr_by_row(convert):
    outcome = convert(CLEAN[:-4])
    assert (outcome.status, outcome.stdout[:16]) == (0, "Wrote 19 samples")
    assert outcome.stderr.startswith("warning: ")
    assert "row 21: left out" in outcome.stderr


@pytest.mark.parametrize(
    ("log", "output", "message"),
    [
        ("log.csv", "log.csv", "is also an input"),
        ("log.csv", "out.xlsx", "End it in .csv or .parquet"),
        ("log.csv", "no/out.csv", "does not exist"),
        ("missing.csv", "out.csv", "missing.csv: cannot be read"),
        (".", "out.csv", "not a ROS 2 bag"),
    ],
)
def test_wrong_paths(feeler_cli, tmp_path, log, output, message):
    (tmp_path / "log.csv").write_text(CLEAN)
    outcome = feeler_cli("convert", tmp_path / log, "--robot", "panda", "-o", tmp_path / output)
    assert outcome.status == 2
    assert message in outcome.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == [CLEAN]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\xef\xbb\xbf\r\n\r\n", "is empty"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-20], "cut or damaged compressed file"),
        (CLEAN.encode("utf-16"), "as CSV in UTF-8"),
        ('<robot name="arm">\n<link name="base"/>\n</robot>', "is a robot's description"),
        ('{"q": [1, 2, 3], "time": 5}\n', "is JSON"),
        ("x" * 300_000, "limit of 250000 bytes"),
        (CLEAN + ("1" * 300_000 + ",") * 21 + "1\n" + CLEAN, "row 22 is longer than the limit"),
        (CLEAN.replace("\n", ",x" * 5000 + "\n"), "limit of 4096 columns"),
        (formats.as_text(formats.plain_rows(formats.wavy_log(3, joints=500))), "has 500 joints"),
    ],
    ids=["empty", "blank", "gzip", "utf-16", "urdf", "json", "line", "later line", "columns", "joints"],
)
def test_wrong_files_and_limits(convert, content, message):
    outcome = convert(content)
    assert outcome.status == 2
    assert message in outcome.stderr


@with_fixtures
@given(
    start=st.sampled_from([b"", b"PAR1", b"#ROSBAG V2.0\n", b"\x89MCAP0\r\n", b"SQLite format 3\0"]),
    rest=st.binary(),
)
def test_random_bytes_are_refused(convert, start, rest):
    assert convert(start + rest + start).status == 2


@with_fixtures
@given(text=st.text(' ,;\t\n\r"#.-019qtx\x1b'), mapped=st.booleans())
def test_random_text_is_refused(convert, tmp_path, text, mapped):
    (tmp_path / "map.toml").write_text(
        f'time.rate = 100\nposition = {{columns = {list(range(1, 8))}, unit = "rad"}}\n'
        f'torque = {{columns = {list(range(91, 98))}, unit = "Nm"}}'
    )
    assert convert(text, *["--columns", tmp_path / "map.toml"] * mapped).status == 2


@with_fixtures
@given(kind=st.sampled_from(BINARY), share=st.floats(0, 0.85))
def test_a_truncated_binary_log_is_refused(convert, samples, kind, share):
    assert convert(samples[kind][: int(share * len(samples[kind]))]).status == 2


@with_fixtures
@given(kind=st.sampled_from(TEXT), share=st.floats(0, 1))
def test_a_truncated_table_gives_its_whole_rows_or_is_refused(convert, samples, tmp_path, kind, share):
    content = samples[kind][: int(share * len(samples[kind]))]
    outcome = convert(content)
    if content.count(b"\n") > 1 or not outcome.status:
        table = pl.read_csv(tmp_path / "out.csv").to_numpy()[:, 1:]
        assert len(table) >= content.count(b"\n") - 1
        np.testing.assert_allclose(table, np.hstack([LOG.q, LOG.dq, LOG.torque])[: len(table)], rtol=1e-5)


@settings(with_fixtures, max_examples=80)
@given(kind=st.sampled_from(BINARY + TEXT), share=st.floats(0, 1), stray=st.binary(min_size=1, max_size=8))
def test_stray_bytes_give_no_traceback(convert, samples, kind, share, stray):
    content = bytearray(samples[kind])
    place = int(share * len(content))
    content[place : place + len(stray)] = stray
    assert convert(bytes(content)).status in (0, 2)


def test_a_file_name_is_no_formula_in_a_residual_file(feeler_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text(CLEAN)
    shutil.copy("a.csv", "=1+1.csv")
    assert feeler_cli("detect", "a.csv", "=1+1.csv", "--robot", "panda", "--residuals", "out.csv").status == 0
    assert set(pl.read_csv("out.csv")["log"]) == {"a.csv", "'=1+1.csv"}


def test_declared_loads_are_kept_in_the_plain_columns(convert, tmp_path):
    header, *rows = formats.plain_rows(LOG)
    rows = [[*row, *(["2500", "TRUE"] if number == 3 else ["", ""])] for number, row in enumerate(rows)]
    (tmp_path / "map.toml").write_text('payload_mass = { column = "part", unit = "g" }')
    text = formats.as_text([[*header, "part", "tool_contact"], *rows])
    assert convert(text, "--columns", tmp_path / "map.toml").stderr == ""
    written = pl.read_csv(tmp_path / "out.csv").select("t", "payload_mass", "tool_contact")
    assert written.drop_nans().rows() == [(0.03, 2.5, 1)]
