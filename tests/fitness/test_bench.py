import json
from itertools import product

import mujoco
import numpy as np
import pytest

from feeler import load_robot
from feeler.errors import SettingError
from feeler.fitness.arm import read_arm
from feeler.fitness.bench import placing
from feeler.fitness.bench.assumptions import plant_for
from feeler.fitness.bench.rigs import Rig
from feeler.fitness.bench.run import Grid, run_bench
from feeler.simulation import Plant, Response
from feeler.simulation.mjcf import build_model
from feeler.simulation.plant import drive_sizes, true_drives


@pytest.fixture(scope="module")
def result(quick_bench):
    return json.loads(quick_bench[0].stdout)


@pytest.fixture(scope="module")
def gantry():
    """Two slides, whose lines and braking are known in closed form."""
    body = {"type": "prismatic", "mass": 5, "inertia": (0.1, 0, 0, 0.1, 0, 0.1), "lower": -1, "upper": 1}
    links = [
        body | {"name": "y", "joint": "y", "axis": (0, 1, 0)},
        body | {"name": "z", "joint": "z", "axis": (0, 0, 1)},
    ]
    drives = {"torque_constant": (2, 2), "rotor_inertia": (3, 4)}
    return load_robot("ur5e").replace(
        name="gantry", links=links, flange={"rpy": (np.pi, 0, 0)}, drives=drives
    )


def calibrated(robot, variance):
    channel = {"variance": [(variance, 0, 0, 0, 0)] * 2, "correlation": [(1, 0), (0, 1)], "limit": 1e4}
    uncertainty = {
        "stiction": (9, 9),
        "drift": (1, 1),
        "top_speed": (1, 1),
        "fast": channel,
        "smooth": channel,
    }
    friction = {"coulomb": (7, 0), "stribeck": (2, 0), "viscous": (11, 13), "load": (0.01, 0.02)}
    return robot.replace(friction=friction, uncertainty=uncertainty)


def test_everything_is_marked_as_simulated_and_progress_is_shown(result, quick_bench):
    outcome, folder = quick_bench
    assert (result["simulated"], result["full_grid"]) == (True, False)
    assert all(words in outcome.stderr for words in ("pendulum: 6 of 6", "clamping: 4 of 4", "quick grid"))
    arm = read_arm(folder / "arm.toml")
    assert arm.label == "panda with feeler (simulated)"
    assert {s: v.low for s, v in arm.values.items()} == pytest.approx(
        result["with_sensor"]["metrics"], rel=1e-5
    )
    assert {figure["source"] for figure in result["drives"]} == {"assumed"}


def test_torque_sensors_weigh_the_weight_and_calibration_helps(result):
    assert result["with_sensor"]["metrics"]["A_F"] < 0.5 < result["without_sensor"]["metrics"]["A_F"] < 4


def test_only_the_arm_with_the_sensor_stops_and_lets_go(result):
    on, off = result["with_sensor"], result["without_sensor"]
    assert [cell["passes"] for cell in on["pendulum"] if cell["speed"] != 0.25] == [True, False] * 2
    assert all(cell["delay"] < 0.03 for cell in on["pendulum"])
    assert all(cell["delay"] is None for cell in off["pendulum"])
    assert (on["metrics"]["S_qs"], on["false_alarms"], off["metrics"]["CS_t"]) == (100, 0, 0)
    assert all(a["held"] < 1 < b["held"] for a, b in zip(on["clamping"], off["clamping"], strict=True))


def test_the_bench_replaces_no_measurement(feeler_cli, arm_file):
    outcome = feeler_cli("fitness", "bench", "--robot", "ur10e", "-o", arm_file("A_F = 1"))
    assert (outcome.status, "no simulated result" in outcome.stderr) == (2, True)


@pytest.mark.parametrize("name", ["ur10e", "iiwa14"])
def test_the_ball_meets_the_obstacle_at_speed_on_a_straight_line(name):
    robot = placing.with_ball(load_robot(name))
    line = placing.line_through(robot, placing.centre_pose(robot), ["sideways"], 0.65)
    model, t = build_model(robot), np.arange(0, 0.78, 0.01)
    data, points = mujoco.MjData(model), []
    for data.qpos[:] in line.motion(0.65).at(t)[0]:
        mujoco.mj_kinematics(model, data)
        points.append(data.geom_xpos[-1] + placing.BALL_RADIUS * line.way - line.contact)
    assert np.abs(np.cross(points, line.way)).max() < 5e-4
    assert (np.array(points) @ line.way)[-20:] == pytest.approx(0.65 * (t[-20:] - 0.7), abs=5e-4)


def test_an_arm_with_no_room_is_told_to_choose_a_pose(gantry):
    with pytest.raises(SettingError, match="--pose"):
        run_bench(gantry, pose=[0.99, 0.99])


def test_a_stiff_arm_with_no_sensor_presses_as_the_spring_says(gantry):
    robot = placing.with_ball(gantry.replace(drives={"torque_constant": (1, 1), "rotor_inertia": (500, 500)}))
    line = placing.line_through(robot, np.zeros(2), ["down"], 0.54)
    clamp = Rig(robot, robot, Plant(rate=250), Response(), 1).clamp(line, "abdomen", 0.05, False, 0)
    # 10 N/mm at 50 mm/s from the 5 N at which a contact starts, over 0.5 to 1 s.
    assert (clamp.held, clamp.held_peak) == pytest.approx((5 + 375, 5 + 500), rel=0.015)


def test_the_arm_stops_as_its_delay_and_braking_allow(gantry):
    grid = Grid(10, 2, 0.05, (5.7,), (0.1, 0.3), 1, ("chest",), (0.05,))
    swings = run_bench(gantry, grid, delay=0.02, braking=3, rate=250).with_sensor.swings
    for (_, speed), swing in swings.items():
        # The contact is timed to a sample, and the position controller overshoots a little.
        assert swing.travel == pytest.approx(speed * (swing.delay + 0.02) + speed**2 / 6, rel=0.12)
    assert [swing.passes for swing in swings.values()] == [True, False]


def test_a_calibrated_file_gives_the_friction_the_rotors_and_the_noise(gantry):
    robot = calibrated(gantry, variance=0.25)
    plant, figures = plant_for(robot, "current", 500)
    drives = true_drives(robot, plant)
    for speed, load in product((1e-4, 0.3), (0, 50)):
        found = drives.dry_friction(np.full(2, speed), np.full(2, load)) + drives.viscous * speed
        assert found == pytest.approx(robot.friction.sliding(np.array(speed), load), rel=0.02)
    assert drives.rotor_inertia.tolist() == [3, 4]
    pole = np.exp(-2 * np.pi * 19.5 / 500)
    filter_gain = np.linalg.norm((1 - pole) * pole ** np.arange(500))
    assert plant.noise * drive_sizes(robot) * filter_gain == pytest.approx([0.5, 0.5])
    assert {figure.source for figure in figures} == {"robot file"}


def test_a_calibrated_file_keeps_its_thresholds(gantry):
    grid = Grid(10, 2, 0.05, (5.7,), (0.3,), 1, ("chest",), (0.54,))
    bench = run_bench(calibrated(gantry, variance=1), grid, rate=250)
    assert bench.with_sensor.reactions == 0
    assert any("those of the robot file" in text for text in bench.assumptions)
