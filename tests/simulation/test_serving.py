from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import feeler
from feeler.errors import SettingError
from feeler.simulation import Motion, hand
from feeler.simulation.scenario import load_scenario
from feeler.simulation.serving import as_served, serve
from tests.simulation.stories import calibrate_once, study


def test_the_printed_lines_name_robots_that_feel_the_story_and_nothing_else(
    feeler_cli, tmp_path, monkeypatch
):
    monkeypatch.setattr("feeler.simulation.serving.calibrate_in_simulation", calibrate_once)
    printed = feeler_cli("simulate", "figure15", "--serve", "--seconds", 0.05, "-o", tmp_path).stdout
    lines = [line.split() for line in printed.splitlines() if "feeler watch" in line]
    robots = {words[2].rpartition(":")[0]: feeler.load_robot(words[4]) for words in lines}
    log = study("figure15").with_reaction.log
    polls = np.arange(4, len(log), 4)
    read = polls - np.random.default_rng(1).integers(0, 2, len(polls))
    polled = feeler.Log(log.t[polls], *(values[read].round(3) for values in (log.q, log.dq, log.current)))
    for address, seen in (("rtde://127.0.0.1", log), ("modbus://127.0.0.1", polled)):
        assert [touch.kind for touch in feeler.detect(seen, robots[address]).touches] == [
            "contact",
            "collision",
        ]


def test_the_served_arm_obeys_the_slider_and_repeats_its_story():
    scenario = load_scenario("figure15")
    pose, push = scenario.motion.q[0], hand(scenario.robot, 0.1, 0.2, (0, 0, -20), joint=3)
    brief = replace(scenario, motion=Motion([0, 0.3], [pose, pose + 0.03]), props=(push,), last_push=0.3)
    angles = {}

    def publish(t, q, dq, current):
        angles[round(t, 3)] = q[0]
        rtde.speed_slider = float(not 0.7 <= t < 1.1)

    rtde = SimpleNamespace(speed_slider=1.0, publish=publish)
    news = [line.split() for line in serve(as_served(brief), rtde, rtde, seconds=1.9)]
    assert [float(words[0]) for words in news if "touches" in words] == pytest.approx([0.1, 1.8], abs=0.03)
    assert angles[1.1] == pytest.approx(angles[0.85], abs=5e-4)
    assert abs(angles[0.7] - angles[0.45]) > 0.005
    assert angles[1.7] == pytest.approx(pose[0], abs=1e-3)


def test_only_six_joints_can_be_served():
    with pytest.raises(SettingError, match="6 joints, and panda has 7"):
        as_served(replace(load_scenario("figure15"), robot=feeler.load_robot("panda")))
