"""The README's commands and the manual's Python run as printed, and its links and options exist."""

import math
import re
import shutil
from itertools import takewhile
from pathlib import Path

import numpy as np
import pytest
from typer.main import get_command

import feeler
from feeler.cli.main import app
from feeler.simulation.controllers import RtdeController
from tests import runs
from tests.live.peers import streaming
from tests.manual import PAGES, README, ROOT, blocks_in, commands_in

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

# What must hold after the Python of each page has run, in its names and with its `printed` text.
AFTERWARDS = {
    "architecture.md": "out['low_pass'][3, 0] == approx(1 - exp(-120 * 0.008))",
    "assess.md": "printed.startswith('fail 23.') and 'clamping conveyor' in printed",
    "beam.md": "beam.transverse_force == approx(40, rel=0.1)",
    "calibrate.md": "feeler.load_robot('calibrated.toml').payload == result.robot.payload",
    "check.md": "diagnosis.to_dict()['summary']",
    "detect.md": "len(result.touches) == 8 and reading.t == t",
    "fitness.md": "'A_F' in Path('arm.toml').read_text() and rating.deciding",
    "limits.md": "printed.startswith('0.4595') and printed.endswith(' pressure\\n')",
    "people.md": "isinstance(pose, feeler.Pose) and not tracker.has_jumped",
    "run.md": "'contact 0.0' in printed",
    "separation.md": "0 <= float(printed) <= 1",
    "simulate.md": "command.mode == 'working' and len(run.touches) == 4",
    "watch.md": "'collision' in printed and len(feeler.read_log('watched.csv', robot)) > 500",
    "work.md": "sensor.step(t + 0.005, q, current=i, dq=dq).t > t",
}


@pytest.fixture
def readers_folder(monkeypatch, tmp_path):
    """The files that the manual takes its reader to have."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    feeler.write_log(runs.training().log, "free.csv")
    feeler.write_log(runs.touched().log, "run.csv")


def test_the_readme_commands_run_in_their_order(feeler_cli, readers_folder):
    Path("arm.toml").write_text(blocks_in(README, "toml")[0])
    said = {}
    for command in commands_in(README):
        if command[0] != "demo":  # It is slow, and has tests of its own.
            outcome = feeler_cli(*command)
            assert outcome.status == 0, (command, outcome)
            said[command[0]] = outcome.stdout
    assert said.keys() >= {
        "calibrate",
        "detect",
        "check",
        "watch",
        "assess",
        "limits",
        "separation",
        "fitness",
    }
    assert "collisions: 4, contacts: 4" in said["detect"] and Path("report.html").exists()
    assert "hand" in said["limits"].lower()


@pytest.mark.parametrize(
    "page", [one for one in PAGES if blocks_in(one, "python")], ids=lambda page: page.name
)
def test_the_python_of_a_page_runs_from_top_to_bottom(page, readers_folder, capsys):
    robot, log = runs.calibration().robot, runs.touched().log
    feeler.save_robot(robot, "calibrated.toml")
    Path("station.toml").write_text('robot = "calibrated.toml"\nsource = "run.csv"\nconnection.speed = inf\n')
    Path("trials").mkdir()
    for number, force in enumerate((7.5, 8.1)):
        rows = np.column_stack([np.linspace(0, 3, 301), force + 0.01 * np.sin(np.arange(301))])
        np.savetxt(f"trials/{number}.csv", rows, delimiter=",", header="t,force", comments="")
    # One sample of the reader's own control loop.
    names = {"t": log.t[0], "q": log.q[0], "dq": log.dq[0], "i": log.current[0]}
    names |= {"programmed_velocity": log.dq[0], "feeler": feeler}
    for code in blocks_in(page, "python"):
        if "rtde://HOST" in code:
            with RtdeController() as controller, streaming(controller, log) as address:
                exec(compile(code.replace("rtde://HOST", address), page.name, "exec"), names)
        else:
            exec(compile(code, page.name, "exec"), names)
    helpers = {"approx": pytest.approx, "exp": math.exp, "Path": Path, "printed": capsys.readouterr().out}
    assert eval(AFTERWARDS[page.name], names | helpers), helpers["printed"]


def test_every_printed_command_has_the_options_that_it_is_given():
    for words in (words for page in PAGES for words in commands_in(page)):
        command = get_command(app)
        for word in words:
            command = getattr(command, "commands", {}).get(word, command)
        known = {name for parameter in command.params for name in parameter.opts}
        own = takewhile(lambda word: word != "--ros-args", words)  # The rest is for ROS.
        assert {word for word in own if re.match(r"--?[a-z]", word)} <= known, words


@each_page
def test_links_lead_to_a_file_and_its_heading(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
