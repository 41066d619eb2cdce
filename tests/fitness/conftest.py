import numpy as np
import pytest
from typer.testing import CliRunner

from feeler.cli.main import app


@pytest.fixture
def table(tmp_path):
    """Write columns, by their headings, as a CSV file."""

    def write(name, columns):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        rows = np.column_stack(np.broadcast_arrays(*columns.values()))
        np.savetxt(path, rows, fmt="%.10f", delimiter=",", header=",".join(columns), comments="")
        return path

    return write


@pytest.fixture
def arm_file(tmp_path):
    """Write an arm file with the given lines under [metrics]."""

    def write(metrics="", head="", name="mine"):
        path = tmp_path / f"{name}.toml"
        path.write_text(f"{head}\n[metrics]\n{metrics}\n", encoding="utf-8")
        return path

    return write


@pytest.fixture(scope="session")
def quick_bench(tmp_path_factory):
    """The outcome of the quick bench on an arm with torque sensors, and the folder with its files."""
    folder = tmp_path_factory.mktemp("bench")
    outputs = ["--json", "-o", folder / "arm.toml", "--report", folder / "bench.html"]
    arguments = ["fitness", "bench", "--robot", "panda", "--quick", "--rate", "250", *map(str, outputs)]
    outcome = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert outcome.exit_code == 0, outcome.stderr
    return outcome, folder
