"""Where `assess` finds a contact, and what it permits there."""

from dataclasses import replace

import numpy as np
import pinocchio
import pytest
import trimesh

import feeler
from benchmarks.cell import closing_in_gaps
from feeler.errors import CellError
from feeler.people.body import AREAS
from feeler.robot.obstacles import ObstacleTable
from feeler.safety import ContactStop, Exclusion, Exposure, Padding, Phase
from feeler.safety.feeling import flange_threshold, sensor_lag
from feeler.safety.limits import body_area
from tests import runs
from tests.robot.oracle import model_of
from tests.safety import checker
from tests.safety.scenes import EXAMPLES, SLIDE, cell, standing

STOP = {"threshold": 40, "stop_delay": 0.02, "robot_uncertainty": 0}
PAD = Padding(stiffness=10, travel=0.008)
# The ball again, on a rail that points down. Its radius is 0.03 m.
PRESS = SLIDE.replace(links=[dict(SLIDE.links[0]) | {"axis": (0, 0, -1)}])


def box(name="table", folder=None, **keys):
    return ObstacleTable(name=name, **keys if "mesh" in keys else {"kind": "box"} | keys).load(
        1, folder or EXAMPLES
    )


TABLE = box(size=(1, 1, 0.1), xyz=(0, 0, -0.38))  # The ball touches it at 0.3 m.
WALL = box("wall", size=(0.1, 3, 3), xyz=(1.08, 0, 0))  # The ball touches it at 1 m.


def scene(robot, t, q, *obstacles, floor=-1.1, safety=None, **keys):
    return replace(cell(robot, t, q, (), **STOP | (safety or {})), floor=floor, obstacles=obstacles, **keys)


def pressing(*obstacles, **keys):
    """Come down at 0.25 m/s, wait, and go up twice as fast."""
    return scene(PRESS, [0, 1.2, 2, 2.6], [0, 0.3, 0.3, 0], *obstacles or [TABLE], **keys)


def clamps(cell):
    return [row for row in feeler.assess(cell).contacts if row.kind == "clamping"]


def clamped_speed(area, padding=None, contact_area=4.0, mass=15, **stop):
    stop = ContactStop(**{"delay": 0.02, "deceleration": 2.0, "threshold": 40} | stop)
    keys = {"contact_area": contact_area, "clamped": True, "stop": stop, "padding": padding}
    return feeler.contact_limits(area, mass, **keys).speed


def test_a_hand_is_trapped_in_the_last_ten_centimetres_of_a_descent_and_not_on_the_way_up():
    (row,) = clamps(pressing())
    assert (row.obstacle, row.area, row.limits, row.verdict) == ("table", 25, "quasi-static", "fail")
    assert (row.start, row.end) == pytest.approx(
        ((0.3 - 0.12) / 0.25, 1.2), abs=0.03
    )  # An arm's gap is 0.12 m.
    assert (row.speed, row.permitted_speed) == pytest.approx((0.25, clamped_speed(25)))
    assert row.force == pytest.approx(40 + 75e3 * (0.25 * 0.02 + 0.25**2 / 4))
    assert row.direction == pytest.approx((0, 0, -1)) and row.gap < 0.1


def test_a_gap_that_stays_wide_or_does_not_close_traps_nothing():
    assert not clamps(scene(PRESS, [0, 1], [0, 0.17], TABLE))
    along = box(size=(3, 1, 0.1), xyz=(0, 0, -0.12))
    assert not clamps(scene(SLIDE, [0, 1], [0, 0.8], along))
    assert clamps(scene(PRESS, [0, 1], [0, 0.17], TABLE, safety={"robot_uncertainty": 0.04}))


@pytest.mark.parametrize("kind", ["mesh", "sphere", "cylinder", "floor"])
def test_every_kind_of_surface_traps_as_the_box_does(kind, tmp_path):
    trimesh.creation.box((1000, 1000, 100)).export(tmp_path / "table.stl")
    shapes = {
        "mesh": {"mesh": "table.stl", "scale": 0.001, "xyz": (0, 0, -0.38)},
        "sphere": {"kind": "sphere", "radius": 0.2, "xyz": (0, 0, -0.53)},
        "cylinder": {
            "kind": "cylinder",
            "radius": 0.1,
            "length": 1,
            "xyz": (0, 0, -0.43),
            "rpy": (0, np.pi / 2, 0),
        },
    }
    other = pressing(box(folder=tmp_path, **shapes.get(kind, shapes["sphere"])))
    found = clamps(replace(other, floor=-0.33, obstacles=()) if kind == "floor" else other)
    (hand,) = [row for row in found if row.zone == "arms"]
    assert (hand.end, hand.permitted_speed) == pytest.approx((1.2, clamped_speed(25)))
    assert [row.obstacle for row in found] == (["floor"] * 2 if kind == "floor" else ["table"])  # And a foot.


def test_a_wall_traps_although_the_table_in_the_same_mesh_is_nearer(tmp_path):
    table, wall = trimesh.creation.box((3, 1, 0.1)), trimesh.creation.box((0.1, 1, 0.3))
    (table + wall.apply_translation((1.08, 0, 0.2))).export(tmp_path / "both.stl")
    both = box(folder=tmp_path, mesh="both.stl", xyz=(0, 0, -0.1))  # The ball slides 0.02 m above the table.
    (row,) = clamps(scene(SLIDE, [0, 4], [0, 1], both, floor=-0.9))
    assert (row.start, row.permitted_speed) == (
        pytest.approx(3.52, abs=0.03),
        pytest.approx(clamped_speed(25)),
    )
    assert not clamps(scene(SLIDE, [0, 4], [-0.5, -2], both, floor=-0.9))  # Over the table's flush edge.


def test_an_oblique_approach_closes_slowly_but_brakes_as_long():
    ramp = box(size=(4, 1, 0.1), xyz=(0.5, 0, -0.12), rpy=(0, -0.1, 0))
    (row,) = clamps(scene(SLIDE, [0, 2], [0, 0.8], ramp))
    share = np.sin(0.1)
    assert row.speed == pytest.approx(0.4 * share)
    whole = row.permitted_speed / share
    assert 40 + 75e3 * share * (0.02 * whole + whole**2 / 4) == pytest.approx(140)


@pytest.mark.parametrize(
    ("height", "zones"),
    [(0.3, {"legs", "arms"}), (1.15, {"trunk", "arms"}), (1.8, {"head", "arms"}), (2.7, set())],
)
def test_the_height_decides_what_can_be_met(height, zones):
    contacts = feeler.assess(scene(SLIDE, [0, 4], [0, 1], WALL, floor=-height)).contacts
    for kind in ("free", "clamping"):
        assert {row.zone for row in contacts if row.kind == kind} == zones
    for row in contacts:
        if row.kind == "clamping":
            gap = {"legs": 0.18, "arms": 0.1 if height < 0.4 else 0.12, "trunk": 0.5, "head": 0.3}[row.zone]
            assert row.start == pytest.approx(4 * (1 - gap), abs=0.03)
        elif row.zone != "head":
            assert row.permitted_speed == pytest.approx(
                min(checker.speed_limit(n, 15, 4, False) for n in row.areas)
            )


@pytest.mark.parametrize("stature", [1.5, 1.95])
def test_the_heights_hold_every_area_of_a_standing_person(stature):
    points = standing((0, 0, 0)).pose(0).points[:, 2] * stature / 1.75
    for area, height in zip(AREAS, points, strict=True):
        low, high = Exposure(statures=(stature, stature)).heights(area.number)
        assert low <= height <= high, area.name


def test_a_trunk_is_trapped_over_a_table_only_if_people_stoop():
    bench = box("bench", size=(3, 3, 0.7), xyz=(0, 0, -0.75))
    assert "trunk" not in {row.zone for row in clamps(scene(SLIDE, [0, 4], [0, 1], WALL, bench))}
    assert {row.zone for row in clamps(pressing())} == {"arms"}
    assert {"trunk", "head"} <= {row.zone for row in clamps(pressing(exposure=Exposure(stoop=0.4)))}


def test_no_timing_excuses_a_head_until_it_is_excluded_with_a_reason():
    high = scene(SLIDE, [0, 1], [0, 1], floor=-1.4)
    found = feeler.assess(high)
    assert (found.verdict, found.cycle_time, found.controller) == ("fail", None, ())
    assert "can meet a head" in found.obstructions[0]
    found = feeler.assess(replace(high, exclusions=(Exclusion(areas=(1, 2, 3), reason="A hood."),)))
    assert found.cycle_time > 1 and "Reason: A hood." in dict(found.assumptions)["Exclusion 1"]


def test_an_exclusion_removes_only_what_it_names():
    def kept(**keys):
        both = pressing(
            TABLE, replace(TABLE, name="twin"), exclusions=(Exclusion(reason="Guarded.", **keys),)
        )
        return {(row.obstacle, row.part) for row in clamps(both)}

    assert kept(against="twin") == {("table", "ball")}
    assert kept(part="ball", against="twin") == {("table", "ball"), ("twin", "tool")}
    with pytest.raises(CellError, match="Choose from table, twin, floor"):
        kept(against="twins")


def test_a_phase_changes_the_tools_load_surface_padding_and_size():
    def twice(**keys):
        phases = (Phase(name="second", start=2.6, end=5.2, **keys),)
        t, q = [0, 1.2, 2.6, 3.8, 5.2], [0, 0.3, 0, 0.3, 0]
        size = {"tool_radius": 0.1}  # So that the ball comes no nearer than 0.07 m.
        found = feeler.assess(scene(PRESS, t, np.multiply(q, 0.23 / 0.3), TABLE, phases=phases, safety=size))
        return [row for row in found.contacts if row.kind == "clamping" or row.zone == "trunk"]

    plain_free, plain, free, padded = twice(load=11, padding=PAD, link_padding=PAD)
    assert (plain.phase, padded.phase) == (None, "second")
    assert (plain.permitted_speed, padded.permitted_speed) == pytest.approx(
        (clamped_speed(25), clamped_speed(25, PAD))
    )
    assert (plain_free.mass, free.mass) == pytest.approx((1 / (1 / 15 + 1 / 40), 1 / (1 / 25 + 1 / 40)))
    assert twice(padding=PAD)[-1].part == "ball"  # The link beside the tool is still bare.
    sharp = twice(contact_area=0.5)[-1]
    assert (sharp.bound_by, sharp.permitted_speed) == (
        "pressure",
        pytest.approx(clamped_speed(25, None, 0.5)),
    )
    assert twice(tool_radius=0.15)[-1].start < twice()[-1].start - 0.2


def test_each_remedy_gives_the_speed_that_it_promises():
    (row,) = clamps(pressing(safety={"stop_delay": 0.04}))
    expected = {
        "Pad": clamped_speed(25, Padding(stiffness=10, travel=0.01), delay=0.04),
        "Let": clamped_speed(25, retreat=True, delay=0.04),
        "Halve": clamped_speed(25),
        "Keep": None,
    }
    assert {own.measure.split()[0]: own.permitted_speed for own in row.remedies} == pytest.approx(expected)
    assert [own.measure.split()[0] for own in row.remedies] == list(expected)


def test_an_arm_that_cannot_feel_the_limit_has_no_timing():
    found = feeler.assess(pressing(safety={"threshold": 150}))
    assert found.profile is None and found.cycle_time is None and "No speed keeps" in found.obstructions[0]


def test_clamping_with_no_obstacle_is_clamping_everywhere():
    found = feeler.assess(scene(SLIDE, [0, 1], [0, 0.5], safety={"clamping": True}))
    assert {row.kind for row in found.contacts} == {"clamping"} and "every contact" in found.warnings[-1]
    assert found.cycle_time == pytest.approx(0.5 / clamped_speed(25), rel=2e-3)


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"floor": None}, "No `floor`"),
        ({"floor": -8}, "No assessed body area"),
        ({"safety": {"threshold": None}}, "taken to stop at a contact force of 50 N"),
        ({"safety": {"tool_length": None, "tool_radius": None}}, "The tool has no shape"),
        ({"obstacles": [box(size=(1, 1, 0.1), xyz=(8, 0, 0))]}, "stays 7.5 m from 'table'"),
        ({"obstacles": [box(size=(1, 1, 0.2), xyz=(0, 0, -0.38))]}, "passes into 'table'"),
    ],
)
def test_a_guess_keeps_a_slow_cell_from_passing(changes, named):
    def creeping(obstacles=(TABLE,), **keys):
        no_heads = (Exclusion(areas=(1, 2, 3), reason="A hood."),)
        return feeler.assess(scene(PRESS, [0, 30], [0, 0.3], *obstacles, exclusions=no_heads, **keys))

    doubted = creeping(**changes)
    assert creeping().verdict == "pass" and doubted.verdict == "incomplete" and named in doubted.warnings[0]
    assert all(row.verdict == "incomplete" for row in doubted.contacts)


def test_a_floor_above_the_arm_is_refused():
    with pytest.raises(CellError, match=r"1\.10 m under the floor"):
        feeler.assess(pressing(floor=0.8))


def test_a_folding_elbow_traps_a_hand_and_an_opening_one_does_not():
    arm, folding = (
        feeler.load_robot("ur10e"),
        [(0, -1.9, 1.6, -1.5, -1.57, 0), (0, -1.9, 2.75, -2.6, -1.57, 0)],
    )
    found = [row for row in clamps(scene(arm, [0, 2], folding, floor=-0.3)) if row.zone == "arms"]
    elbow = [row for row in found if {row.part, row.other_link} == {"upper_arm_link", "forearm_link"}]
    assert elbow and all(row.obstacle is None and row.start > 0.8 for row in elbow)  # From 60° on.
    opening = clamps(scene(arm, [0, 2], folding[::-1], floor=-0.3))
    assert not [row for row in opening if row.other_link == "upper_arm_link"]


def test_scissors_trap_from_sixty_degrees_on_and_close_as_their_geometry_says():
    blade = {"mass": 14, "com": (0.25, 0, 0), "axis": (0, 1, 0)}
    blade["shapes"] = [
        {"kind": "capsule", "radius": 0.02, "length": 0.5, "xyz": (0.25, 0, 0), "rpy": (0, np.pi / 2, 0)}
    ]
    links = [
        blade | {"name": "upper", "joint": "a"},
        blade | {"name": "lower", "joint": "b", "xyz": (0.5, 0, 0)},
    ]
    scissors = feeler.Robot(
        name="scissors", links=links, flange={"xyz": (0.5, 0, 0), "rpy": (0, np.pi / 2, 0)}
    )
    found = clamps(
        scene(scissors, [0, 1.5], [(0, np.pi - 1.7), (0, np.pi - 0.2)], safety={"tool_radius": 0.01})
    )
    assert {(row.part, row.other_link, row.zone) for row in found} == {("lower", "upper", "arms")}
    assert min(row.start for row in found) == pytest.approx(1.7 - np.pi / 3, abs=0.02)
    # At 1 rad/s, a point at x from the joint nears the other blade at x·cos θ.
    fastest = max(found, key=lambda row: row.speed)
    assert fastest.speed == pytest.approx(0.5 * np.cos(1.7 - fastest.time), rel=0.02)


def test_a_gap_beside_a_joint_is_not_passed_on_one_threshold():
    bench = box(size=(0.6, 0.6, 0.1), xyz=(0, 0, -0.05))
    lowering = [(0, -0.9, 0.5, -1.2, -1.57, 0), (0, -0.4, 0, -1.2, -1.57, 0)]
    found = feeler.assess(scene(feeler.load_robot("ur5e"), [0, 60], lowering, bench, floor=-0.4))
    (short,) = [row for row in found.contacts if row.has_short_lever]
    assert (short.part, short.verdict, found.verdict) == ("upper_arm_link", "incomplete", "incomplete")
    assert found.rests_on_guesses and short in [point.contact for point in found.plan]


def test_a_wide_tool_that_only_turns_can_trap():
    spindle = SLIDE.replace(links=[dict(SLIDE.links[0]) | {"type": "revolute", "axis": (0, 0, 1)}])
    post = box(size=(0.1, 0.1, 2), xyz=(0.3, 0, 0))
    assert not clamps(scene(spindle, [0, 1], [0, 1.5], post))
    assert clamps(scene(spindle, [0, 1], [0, 1.5], post, safety={"tool_radius": 0.2}))


def test_a_calibrated_robot_gives_the_threshold_of_the_place():
    robot = runs.calibration().robot
    q = np.array([0.3, -1.0, 1.2, -1.77, -1.57, 0])
    flange = feeler.flange_pose(robot, q)[:3, 3]
    down = np.linalg.pinv(feeler.jacobian(robot, feeler.link_poses(robot, q), -1, flange))[:, 2] * -0.02
    stud = box(size=(0.01, 0.01, 0.01), xyz=tuple(flange - (0, 0, 0.25)))
    safety = {"threshold": None, "tool_length": 0.15, "load": 5.0}
    (row,) = clamps(scene(robot, [0, 1], [q, q + down], stud, floor=-0.5, safety=safety))
    assert row.threshold == pytest.approx(flange_threshold(robot, q, (0, 0, -1)), rel=0.05)
    stop = {"threshold": row.threshold, "delay": 0.02 + sensor_lag(robot)}
    # Another point of the arm is faster, and makes the braking a little longer.
    assert 0.95 < row.permitted_speed / clamped_speed(25, **stop) <= 1


def test_the_matrix_mass_of_a_free_contact_is_that_of_the_worst_angle_by_pinocchio():
    robot, q = feeler.load_robot("iiwa14"), np.array([0.2, 0.7, 0.1, -1.3, 0.2, 0.9, 0])
    safety = {"effective_mass": "matrix", "load": 0.0, "exposed_areas": [8]}
    found = feeler.assess(scene(robot, [0, 0.1], [q, q + 0.05 * np.eye(7)[0]], floor=-0.7, safety=safety))
    (row,) = [row for row in found.contacts if row.area == 8]
    model = model_of(robot)
    data, at = model.createData(), np.array(row.q)
    joint = next((n for n, link in enumerate(robot.links, 1) if link.name == row.part), 7)
    pinocchio.computeJointJacobians(model, data, at)
    spatial = pinocchio.getJointJacobian(model, data, joint, pinocchio.WORLD)
    linear = spatial[:3] + np.cross(spatial[3:].T, row.place).T
    mobility = linear @ np.linalg.solve(pinocchio.crba(model, data, at), linear.T)
    normals = np.random.default_rng(0).normal(size=(50_000, 3))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    masses = 1 / (np.einsum("ni,ij,nj->n", normals, mobility, normals) + 1 / body_area(8).mass)
    assert row.mass == pytest.approx((masses * (normals @ row.direction) ** 2).max(), rel=0.01)


def test_the_retimed_press_takes_the_time_of_its_closed_form():
    found = feeler.assess(
        scene(
            PRESS,
            [0, 3, 4],
            [-1.2, 0.3, 0.3],
            TABLE,
            floor=-0.9,
            safety={"exposed_areas": [25]},
            exclusions=(Exclusion(areas=(1, 2, 3), reason="A hood."),),
        )
    )
    slow = clamped_speed(25)
    ramp = (0.5**2 - slow**2) / 4
    best = (1.4 - ramp) / 0.5 + (0.5 - slow) / 2 + 0.1 / slow + 1
    assert best < found.cycle_time < best + 0.015 / slow  # It slows up to 15 mm early.
    assert found.profile.time_at_one_speed() == pytest.approx(1.5 / slow + 1)


@pytest.mark.parametrize("seed", [0, 15])
def test_no_narrow_gap_of_a_random_cell_closes_too_fast_once_it_is_retimed(seed):
    programmed, retimed = closing_in_gaps(feeler.load_cell(EXAMPLES / "conveyor.toml"), seed)
    assert retimed < clamped_speed(25, threshold=50, deceleration=4.0) < programmed


def test_a_programme_that_passes_is_not_retimed():
    found = feeler.assess(scene(PRESS, [0, 30, 31], [0, 0.3, 0], TABLE))
    assert (found.verdict, found.cycle_time) == ("pass", pytest.approx(31))


def test_the_example_has_two_pinch_points_and_its_retiming_holds_by_pinocchio():
    example = feeler.load_cell(EXAMPLES / "conveyor.toml")
    found = feeler.assess(example)
    assert [row.against for row in found.contacts if row.kind == "clamping"] == ["conveyor", "fixture"]
    assert not found.warnings and found.cycle_time < found.profile.time_at_one_speed() / 5
    motion = found.profile.trajectory
    assert motion.q == pytest.approx(example.trajectory.at(motion.programme_t)[0])
    assert (np.diff(motion.t) >= np.diff(motion.programme_t) - 1e-9).all()
    ends, radii = checker.arm_capsules(example.robot, motion.q, (0.15, 0.04))
    velocities = np.diff(ends, axis=0) / np.diff(motion.t)[:, None, None, None]
    # Both stations' tops are 0.07 m above the base.
    gap, sinking = ends[1:, -1, 1, 2] - radii[-1] - 0.07, -velocities[:, -1, 1, 2]
    permitted = clamped_speed(25, threshold=50, deceleration=4.0)
    assert 0.97 * permitted < sinking[gap < 0.1].max() <= permitted
    chest = checker.speed_limit(8, sum(link.mass for link in example.robot.links) / 2 + 1, 4, False)
    assert 0.9 * chest < np.linalg.norm(velocities, axis=-1).max() <= chest
    t = np.arange(0, motion.t[-1], 0.05)
    tip = np.column_stack([np.interp(t, motion.t, column) for column in ends[:, -1, 1].T])
    assert np.abs(np.diff(np.linalg.norm(np.diff(tip, axis=0), axis=1))).max() / 0.05**2 < 1.1 * 2.5
