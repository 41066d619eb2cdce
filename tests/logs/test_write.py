"""Written tables are exact, whole or absent, and hold no formula."""

import csv
from dataclasses import replace

import numpy as np
import pytest

from feeler import read_log, write_log
from feeler.errors import LogError, OutputError
from feeler.logs.write import table_writer
from tests.logs.formats import EPOCH, assert_same, wavy_log


@pytest.mark.parametrize("name", ["log.csv", "log.PARQUET"])
def test_a_log_comes_back_bit_for_bit(arm, tmp_path, name):
    random, log = np.random.default_rng(0), wavy_log()
    wrench = random.normal(size=(60, 6)) * 10.0 ** random.integers(-9, 4, (60, 6))
    log = replace(log, t=log.t + EPOCH + 1 / 3, q=log.q / 3, base_wrench=wrench, contact=log.t > 0.3)
    log.q[7, 2] = np.nan
    write_log([log[:25], log[25:]], tmp_path / name)
    assert_same(read_log(tmp_path / name, arm), log, ("t", "q", "dq", "torque", "base_wrench", "contact"))


@pytest.mark.parametrize("name", ["log.csv", "log.parquet"])
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, name):
    def chunks():
        yield wavy_log()
        raise LogError("damaged")

    (tmp_path / name).write_text("old")
    with pytest.raises(LogError):
        write_log(chunks(), tmp_path / name)
    with pytest.raises(OutputError, match="columns changed"):
        write_log([wavy_log(), wavy_log(joints=7)], tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("name", ["log.csv", "log.parquet"])
@pytest.mark.parametrize("rows", [100, 3000])
def test_running_out_of_space_is_an_output_error(tmp_path, name, rows):
    resource, log = pytest.importorskip("resource"), wavy_log(3000)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        with pytest.raises(OutputError, match=r"cannot be written: .*too large"):
            write_log((log[start : start + rows] for start in range(0, 3000, rows)), tmp_path / name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("kind", [str, object])
def test_text_is_no_formula(tmp_path, kind):
    names = ["=1+1", "+a", "-a", "@SUM(A1)", "\t=a", "\r=a", " =a"]
    with table_writer(tmp_path / "out.csv") as append:
        append({"=log": np.array([*names, 'a,"=b', "a;=b"], kind), "x": np.full(9, -1.5)})
    with (tmp_path / "out.csv").open(newline="") as file:
        rows = list(csv.reader(file))
    safe = [f"'{name}" for name in names] + ['a,"=b', "a;'=b"]
    assert rows == [["'=log", "x"], *([name, "-1.5"] for name in safe)]
