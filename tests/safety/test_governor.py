import math
from dataclasses import replace

import numpy as np
import pytest

import feeler
from feeler.errors import RobotError, SettingError
from feeler.people.body import SEGMENTS
from feeler.robot.kinematics import link_poses
from feeler.safety.envelope import Envelope
from feeler.safety.masses import directed_mass
from feeler.safety.settings import Safety
from tests.robot.urdfs import SHAPED_ARMS
from tests.safety import checker
from tests.safety.scenes import NAMES, NUMBERS, SAFETY, SLIDE, carried, facing_the_slide, person
from tests.station.cell import SAFETY as STATION_SAFETY

STERNUM = NAMES.index("sternum")


def governor(strategy, robot=SLIDE, **safety):
    return feeler.SpeedGovernor(robot, SAFETY | safety, strategy)


def pose_at(distance, velocity=(0, 0, 0)):
    """Return a person whose chest is this far from the slide's ball."""
    still = facing_the_slide(distance + 0.03).pose(0)
    return carried(still, np.zeros((2, 3)), np.tile(np.array(velocity, dtype=float), (2, 1))).pose(0)


def at_the_sternum(own, distance, velocity=(0, 0, 0), speed=1.0):
    return own.assess([0.0], [speed], pose_at(distance, velocity))


@pytest.mark.parametrize(("speed", "expected"), [(1.0, 1.51), (0.5, 0.8725)])
def test_the_protective_distance_of_the_standard(speed, expected):
    found = at_the_sternum(governor("ssm_standard"), 2.0, speed=speed)
    assert found.protective_distance == pytest.approx(expected, abs=1e-12)
    assert found.distance[0, STERNUM] == pytest.approx(2.0)


@pytest.mark.parametrize(("distance", "expected"), [(1.0, 0.608319), (1.2, 0.769047), (0.36, 0.0)])
def test_the_speed_cap_of_the_standard(distance, expected):
    assert governor("ssm_standard").step([0.0], [2.0], pose_at(distance)) == pytest.approx(
        expected / 2, abs=1e-6
    )


@pytest.mark.parametrize(
    ("velocity", "travel"),
    [
        ((0, 0, 0), 1.6 * 0.6 - 1.6**2 / 10),
        ((1, 0, 0), 1.6 * 0.6 - 1.6**2 / 10),  # A retreat earns nothing.
        ((-1, 0, 0), 1.6 * 0.6 - 0.6**2 / 10),
        ((-2.5, 0, 0), 2.5 * 0.6),
        ((0, 2.5, 0), 2.5 * 0.6 - 2.5**2 / 10),  # A runner may turn.
    ],
)
def test_a_measured_speed_grows_to_its_bound(velocity, travel):
    assert at_the_sternum(governor("ssm"), 2.0, velocity).human_term[0, STERNUM] == pytest.approx(travel)


@pytest.mark.parametrize(("distance", "human"), [(0.1, 0.2), (0.3, 0.0), (0.6, 0.2), (0.9, 0.4), (0.9, 1.0)])
def test_at_a_constant_human_speed_hybrid_brakes_to_the_contact_speed_before_the_gap_closes(distance, human):
    found = at_the_sternum(governor("hybrid", human_acceleration=0.001), distance, (-human, 0, 0))
    u, b = max(0, 0.5362 - human), 2 * 0.1 + human
    root = b**2 + u**2 + 2 * human * u + 4 * (distance - 0.2 - human * 0.1)
    assert found.permitted_speed[0, STERNUM] == pytest.approx(max(u, math.sqrt(max(root, 0)) - b), abs=2e-3)


def test_each_hybrid_speed_is_the_highest_whose_worst_stop_keeps_the_limit():
    random, t = np.random.default_rng(1), np.linspace(0, 3, 30_001)
    for _ in range(25):
        rate, growth, human = random.uniform(1, 10), random.uniform(0.2, 6), random.uniform(0, 0.5)
        own = governor("hybrid", deceleration=rate, human_acceleration=growth)
        found = at_the_sternum(own, random.uniform(0.1, 0.7), (-human, 0, 0))

        def breaks(speed, gap=found.distance[0, STERNUM] - 0.2, rate=rate, growth=growth, human=human):
            arm = np.clip(speed - rate * (t - 0.1), 0, speed)
            closing = arm + np.minimum(1.6, human + growth * t)
            return ((arm > 0) & (closing.cumsum() * t[1] > gap) & (closing > 0.53622)).any()

        permitted = found.permitted_speed[0, STERNUM]
        assert not breaks(max(permitted - 2e-3, 0)) and breaks(permitted + 3e-3)


def test_a_stop_table_is_interpolated_and_never_extended():
    table = {"speed": [1.0, 2.0], "time": [0.45, 0.55], "distance": [0.2, 0.6]}
    own = governor("ssm_standard", deceleration=table)
    for speed, time, distance in ((0.1, 0.45, 0.02), (1.5, 0.5, 0.4)):
        expected = 1.6 * (0.1 + time) + 0.1 * speed + distance + 0.2
        assert at_the_sternum(own, 3.0, speed=speed).protective_distance == pytest.approx(expected)
    assert own.step([0], [4.0], pose_at(50)) == own.step([0], [4.0]) == 0.5
    assert own.step([0], [1.0], pose_at(1.07)) == 0
    rows = [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
    assert governor("ssm", deceleration=rows).safety.deceleration == own.safety.deceleration


def test_directed_speeds_angles_and_time_to_collision():
    found = at_the_sternum(governor("ssm"), 1.5, (-0.5, 0.5, 0))
    pair = 0, STERNUM
    assert (found.robot_toward[pair], found.human_toward[pair]) == pytest.approx((1, 0.5))
    assert (found.robot_angle[pair], found.human_angle[pair]) == pytest.approx((0, 0.75 * np.pi), abs=1e-6)
    assert found.time_to_collision[pair] == pytest.approx(1.0)
    leaving = at_the_sternum(governor("ssm"), 1.5, speed=-1.0)
    assert np.isinf(leaving.time_to_collision).all() and np.isnan(leaving.human_angle).all()
    assert leaving.critical[1] == STERNUM


@pytest.mark.parametrize("name", ["ur10e", "iiwa14", "panda"])
def test_all_pairs_agree_with_the_checker(name):
    robot, random = feeler.load_robot(name), np.random.default_rng(2)
    tasks = [{"walk_to": (1.6, 1.5), "speed": 1.0}]
    walker = person(stature=1.8, position=(1.6, -1.5, -0.8), heading_deg=90, tasks=tasks)
    q, dq = random.uniform(-2, 2, (2, 6, robot.joint_count))
    poses = walker.pose(np.linspace(1, 3, 6))
    own = governor("hybrid", robot, tool_length=0.15)
    found = own.assess(q, dq, poses)
    arm, later = (checker.arm_capsules(robot, q + shift * dq, (0.15, 0.03)) for shift in (0, 1e-4))
    distances = checker.gaps(arm, poses.capsules)
    assert found.distance == pytest.approx(distances, abs=1e-5)
    assert found.robot_toward == pytest.approx(
        (distances - checker.gaps(later, poses.capsules)) / 1e-4, abs=0.02
    )
    assert (found.speed >= np.linalg.norm(later[0] - arm[0], axis=-1).max(axis=(1, 2)) / 1e-4).all()
    assert own.permitted_speeds(q, poses) == pytest.approx(found.permitted_speed.min(axis=(1, 2)), abs=1e-7)
    mass = sum(link.mass for link in robot.links) / 2 + 1
    assert found.contact_speed[0, 0] == pytest.approx(
        [checker.speed_limit(n, mass, 4, False) for n in NUMBERS]
    )


def test_the_mass_matrix_sets_the_contact_speed():
    robot = feeler.load_robot("ur5e")
    q, own = np.array([0.3, -1.0, 1.2, -1.0, 0.5, 0]), governor("hybrid", robot, effective_mass="matrix")
    pose = person(stature=1.75, position=(1.5, 0.5, -0.9), heading_deg=180, tasks=[{"stand": 0.1}]).pose(0)
    tool = checker.arm_capsules(robot, [q], (0, 0.03))[0][0, -1, 0]
    start, end = pose.capsules[0][STERNUM]
    nearest = start + np.clip((tool - start) @ (end - start) / math.dist(start, end) ** 2, 0, 1) * (
        end - start
    )
    expected = feeler.contact_limits(8, directed_mass(robot, q, nearest - tool, 1.0)).speed
    assert own.assess(q, np.ones(6), pose).contact_speed[-1, STERNUM] == pytest.approx(expected, rel=1e-6)
    assert "rotor_inertia" in own.warnings[0]


def test_pfl_keeps_to_the_weakest_exposed_area():
    assert governor("pfl").step([0], [1.0]) == pytest.approx(0.2884, abs=1e-4)
    assert governor("pfl", exposed_areas=[8, 22]).step([0], [1.0], pose_at(9)) == pytest.approx(
        0.5362, abs=1e-4
    )


def test_the_nearest_of_several_people_rules():
    own = governor("ssm")
    assert own.step([0], [1], pose_at(9), pose_at(0.6), pose_at(5)) == own.step([0], [1], pose_at(0.6)) < 1
    assert own.step([0], [1], pose_at(9)) == own.step([0], [1]) == 1


@pytest.mark.parametrize("strategy", ["ssm_standard", "ssm", "pfl", "hybrid"])
def test_what_is_not_known_stops_the_arm(strategy):
    own, far = governor(strategy), pose_at(9)
    assert own.step([math.nan], [1], far) == own.step([0], [math.inf], far) == 0
    for field in ("position", "rotation", "velocity", "spin", "slack"):
        for place in (0, SEGMENTS.index("right_hand")):
            segments = far.segments.copy()
            segments[field][place] = math.nan
            assert own.step([0], [1], replace(far, segments=segments)) == 0


def test_a_pose_with_no_velocities_gets_the_standards_speed():
    still = pose_at(1.0)
    pose = feeler.Pose.from_segments(still.body, still.segments["position"], still.segments["rotation"])
    assert governor("ssm").step([0], [1], pose) == pytest.approx(0.608319, abs=1e-6)
    assert governor("ssm").step([0], [1], still) > 0.7


def test_bad_arguments_are_named():
    with pytest.raises(SettingError, match="'clamping' is missing"):
        feeler.SpeedGovernor(SLIDE, {key: SAFETY[key] for key in SAFETY if key != "clamping"}, "ssm")
    with pytest.raises(SettingError, match="no strategy"):
        governor("unprotected")
    with pytest.raises(SettingError, match="1 values"):
        governor("ssm").step([0, 0], [0, 0])
    with pytest.raises(SettingError, match="one pose for each"):
        governor("ssm").permitted_speeds([[0], [1]], pose_at(1))
    with pytest.raises(RobotError, match="no mass"):
        governor("hybrid", SLIDE.replace(links=[SLIDE.links[0].model_copy(update={"mass": 0.0})]))


@pytest.mark.parametrize("name", SHAPED_ARMS)
def test_the_stand_in_for_missing_shapes_is_reported_and_holds_the_real_links(name):
    robot = feeler.load_robot(name)
    real = Envelope(robot, Safety(**SAFETY))
    bare = Envelope(
        robot.replace(links=[link.model_copy(update={"shapes": ()}) for link in robot.links]),
        Safety(**SAFETY),
    )
    assert not real.warnings and all(link.name in bare.warnings[0] for link in robot.links)
    for poses in link_poses(robot, np.random.default_rng(3).uniform(-2, 2, (4, robot.joint_count))):
        ends, stand_ins = (
            np.array([own.ends @ poses[own.link, :3, :3].T + poses[own.link, :3, 3] for own in arm.capsules])
            for arm in (real, bare)
        )
        points = np.linspace(ends[:, 0], ends[:, 1], 9)[:, :, None, None].repeat(2, axis=3)
        depths = [own.radius for own in bare.capsules] - checker.segment_distances(points, stand_ins)
        assert (depths.max(axis=-1) >= [own.radius - 1e-6 for own in real.capsules]).all()


@pytest.mark.parametrize(
    "change",
    [
        {"radius": 0.005, "length": 0.0},
        {"radius": 0.06, "length": 0.0},
        {"xyz": (0.0, 0.5, 0.0)},
    ],
)
def test_a_shape_that_cannot_be_the_whole_link_gets_a_stand_in(change):
    robot = feeler.load_robot("ur10e")
    links = list(robot.links)
    links[1] = links[1].model_copy(update={"shapes": (links[1].shapes[0].model_copy(update=change),)})
    arm = Envelope(robot.model_copy(update={"links": tuple(links)}), Safety(**SAFETY, link_radius=0.3))
    assert links[1].name in arm.warnings[0] and 0.3 in [own.radius for own in arm.capsules if own.link == 1]


def test_a_box_lies_inside_its_capsule():
    box = {"kind": "box", "size": (0.1, 0.4, 0.2), "xyz": (0.01, 0, 0), "rpy": (0.3, 0.2, 0.1)}
    robot = SLIDE.replace(links=[SLIDE.links[0].model_dump() | {"shapes": [box]}])
    capsule, frame = Envelope(robot, Safety(**SAFETY)).capsules[0], robot.links[0].shapes[0].transform
    for signs in np.ndindex(2, 2, 2):
        corner = frame[:3] @ (*(np.array(signs) - 0.5) * box["size"], 1)
        assert checker.segment_distances(np.array([corner, corner]), capsule.ends) <= capsule.radius + 1e-9


def test_a_threshold_over_every_clamping_limit_permits_no_speed():
    safety = STATION_SAFETY | {"clamping": True, "threshold": 230.0}
    assert feeler.SpeedGovernor(feeler.load_robot("ur5e"), safety, "pfl").ceiling == 0
