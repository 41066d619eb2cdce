"""Denavit–Hartenberg tables against closed forms and makers' tables."""

import numpy as np
import pytest

from feeler.errors import RobotError
from feeler.robot.dynamics import dynamics_terms
from feeler.robot.file import load_robot
from feeler.robot.geometry import transform
from feeler.robot.kinematics import flange_pose

QUARTER = np.pi / 2
PLANAR = {"convention": "standard", "a": [0.5, 0.4], "d": [0, 0], "alpha": [0, 0]}


def table(columns, top=""):
    return f"{top}\n[dh]\n" + "\n".join(f"{key} = {values!r}" for key, values in columns.items())


@pytest.mark.parametrize(
    "columns",
    [
        PLANAR | {"com": [[-0.2, 0, 0], [-0.3, 0, 0]]},
        PLANAR | {"convention": "modified", "a": [0, 0.5], "com": [[0.3, 0, 0], [0.1, 0, 0]]},
    ],
)
def test_a_planar_arm_has_the_textbook_dynamics(load, columns):
    masses = {"mass": [3, 2], "inertia": [[0.1, 0, 0, 0.1, 0, 0.07], [0.1, 0, 0, 0.1, 0, 0.05]]}
    robot = load(table(columns | masses, "gravity = [0, -9.81, 0]"))
    (q1, q2), (v1, v2) = q, dq = (0.4, -1.1), (0.7, 1.3)
    coupling, outer = 2 * 0.5 * 0.1, 0.05 + 2 * 0.1**2
    inner, cross = 0.07 + 3 * 0.3**2 + 2 * 0.5**2, coupling * np.cos(q2)
    mass = np.array([[inner + outer + 2 * cross, outer + cross], [outer + cross, outer]])
    elbow = 9.81 * 2 * 0.1 * np.cos(q1 + q2)
    terms = dynamics_terms(robot, q, dq)
    assert terms.momentum[0] == pytest.approx(mass @ dq)
    assert terms.gravity[0] == pytest.approx([9.81 * (3 * 0.3 + 2 * 0.5) * np.cos(q1) + elbow, elbow])
    assert terms.coriolis[0] == pytest.approx([0, -coupling * np.sin(q2) * v1 * (v1 + v2)])


def dh_matrix(convention, a, d, alpha, theta):
    c, s, ca, sa = np.cos(theta), np.sin(theta), np.cos(alpha), np.sin(alpha)
    if convention == "standard":
        return np.array(
            [[c, -s * ca, s * sa, a * c], [s, c * ca, -c * sa, a * s], [0, sa, ca, d], [0, 0, 0, 1]]
        )
    return np.array(
        [[c, -s, 0, a], [s * ca, c * ca, -sa, -d * sa], [s * sa, c * sa, ca, d * ca], [0, 0, 0, 1]]
    )


@pytest.mark.parametrize("convention", ["standard", "modified"])
@pytest.mark.parametrize("seed", range(3))
def test_the_flange_is_the_product_of_the_rows_and_an_offset_in_the_last_frame(load, convention, seed):
    a, d, alpha, theta, q = np.random.default_rng(seed).uniform(-1.5, 1.5, (5, 4))
    slides = np.array([0, 1, 0, seed % 2])
    columns = {"a": a.tolist(), "d": d.tolist(), "alpha": alpha.tolist(), "theta": theta.tolist()}
    columns |= {"convention": convention, "type": ["prismatic" if slide else "revolute" for slide in slides]}
    rows = zip(a, d + slides * q, alpha, theta + (1 - slides) * q, strict=True)
    expected = np.linalg.multi_dot([dh_matrix(convention, *row) for row in rows])
    assert flange_pose(load(table(columns)), q) == pytest.approx(expected, abs=1e-12)
    with_tool = load(table(columns, "flange.xyz = [0, 0, 0.1]"))
    assert flange_pose(with_tool, q) == pytest.approx(expected @ transform((0, 0, 0.1)), abs=1e-12)


@pytest.mark.parametrize(
    ("name", "a2", "a3", "d1", "d4", "d5", "d6"),
    [
        ("ur3e", -0.24355, -0.2132, 0.15185, 0.13105, 0.08535, 0.0921),
        ("ur5e", -0.425, -0.3922, 0.1625, 0.1333, 0.0997, 0.0996),
        ("ur10e", -0.6127, -0.57155, 0.1807, 0.17415, 0.11985, 0.11655),
        ("ur5", -0.425, -0.39225, 0.089159, 0.10915, 0.09465, 0.0823),
        ("ur10", -0.612, -0.5723, 0.1273, 0.163941, 0.1157, 0.0922),
    ],
)
def test_urs_table_gives_the_built_in_arm_in_the_controllers_base_frame(load, name, a2, a3, d1, d4, d5, d6):
    columns = {
        "a": [0, a2, a3, 0, 0, 0],
        "d": [d1, 0, 0, d4, d5, d6],
        "alpha": [QUARTER, 0, 0, QUARTER, -QUARTER, 0],
    }
    robot, q = (
        load(table(columns | {"convention": "standard"})),
        np.random.default_rng(0).uniform(-3, 3, (20, 6)),
    )
    half_turn = np.diag([-1, -1, 1, 1])
    assert half_turn @ flange_pose(robot, q) == pytest.approx(flange_pose(load_robot(name), q), abs=1e-8)


def test_frankas_modified_table_gives_the_built_in_panda(load):
    columns = {
        "convention": "modified",
        "a": [0, 0, 0, 0.0825, -0.0825, 0, 0.088],
        "d": [0.333, 0, 0.316, 0, 0.384, 0, 0],
        "alpha": [0, -QUARTER, QUARTER, QUARTER, -QUARTER, QUARTER, QUARTER],
    }
    robot, q = (
        load(table(columns, "flange.xyz = [0, 0, 0.107]")),
        np.random.default_rng(0).uniform(-3, 3, (20, 7)),
    )
    assert flange_pose(robot, q) == pytest.approx(flange_pose(load_robot("panda"), q), abs=1e-8)


def test_limits_are_kept_and_a_table_without_masses_is_massless(load):
    robot = load(table(PLANAR | {"lower": [-1, -2], "upper": [1.5, 2.5], "max_speed": [2, 3]}))
    assert [(link.lower, link.upper, link.max_speed) for link in robot.links] == [(-1, 1.5, 2), (-2, 2.5, 3)]
    assert robot.massless_links == ("link1", "link2")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"alpha": [0, 90]}, r"'dh.alpha\[2\]'.*degrees"),
        ({"theta": [-90, 0]}, r"'dh.theta\[1\]'.*degrees"),
        ({"upper": [170, 170]}, "'upper' looks like degrees"),
        ({"a": [500, 400]}, r"'dh.a\[1\]'.*millimetres"),
        ({"d": [0, 89.2]}, r"'dh.d\[2\]'.*millimetres"),
        ({"mass": [1, 1], "com": [[0, 0, 0], [0, 0, 15]]}, r"'dh.com\[2\]\[3\]'.*millimetres"),
        ({"a": [0, 5, 0, 4]}, "'d' has 2 values, but 'a' has 4.*decimal points"),
        ({"mass": [1, 1]}, "'mass' and 'com' go together"),
        ({"lower": [1, 1], "upper": [2, 0]}, "joint 2 has 'lower' above 'upper'"),
        ({"convention": "craig"}, "'standard' or 'modified'"),
        ({"alhpa": [0, 0]}, "Did you mean 'alpha'"),
    ],
)
def test_a_bad_table_is_named(load, change, cause):
    with pytest.raises(RobotError, match=cause) as error:
        load(table(PLANAR | change))
    assert "at least 1 item" not in str(error.value)
