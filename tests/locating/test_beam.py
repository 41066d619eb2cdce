"""The clamped beam, against finite elements and the collision-point paper's tables."""

from dataclasses import astuple

import numpy as np
import pytest

from feeler.errors import SettingError
from feeler.locating.beam import end_reactions, flexibilities, link_beam, load_positions
from feeler.robot.file import load_robot
from feeler.robot.model import Robot

LENGTH, RIGIDITY = 0.24, 0.35644  # The paper states neither; they follow from its δ₁₁, δ₁₃ and δ₃₃.
# l′ and F; Table 1's Δ₁F and Δ₃F; Table 2's computed force.
ROWS = [
    (0.10, 60, -0.0079, -0.1178, 32.400),
    (0.10, 100, -0.0131, -0.1964, 54.356),
    (0.11, 60, -0.0097, -0.1324, 32.136),
    (0.11, 100, -0.0162, -0.2206, 53.350),
    (0.12, 60, -0.0116, -0.1454, 30.400),
    (0.12, 100, -0.0194, -0.2424, 50.324),
    (0.13, 60, -0.0136, -0.1564, 26.851),
    (0.13, 100, -0.0226, -0.2607, 45.118),
    (0.14, 60, -0.0154, -0.1649, 22.810),
    (0.14, 100, -0.0256, -0.2749, 38.400),
]
UR5E = load_robot("ur5e")


def finite_elements(force, node, length, count=20):
    """Return the clamps' reactions on Euler–Bernoulli elements, with the load at one node."""
    h = length / count
    element = np.array([[12, 6, -12, 6], [6, 4, -6, 2], [-12, -6, 12, -6], [6, 2, -6, 4]])
    element = element * np.outer([1, h, 1, h], [1, h, 1, h]) / h**3
    stiffness, load = np.zeros((2 * count + 2, 2 * count + 2)), np.zeros(2 * count + 2)
    for first in range(0, 2 * count, 2):
        stiffness[first : first + 4, first : first + 4] += element
    load[2 * node] = -force
    held = stiffness[:, 2:-2] @ np.linalg.solve(stiffness[2:-2, 2:-2], load[2:-2]) - load
    return held[0], held[1], held[-2], -held[-1]


@pytest.mark.parametrize("node", [0, 1, 7, 10, 16, 20])
@pytest.mark.parametrize(("force", "length"), [(60, 0.24), (-15, 1.3)])
def test_the_textbook_beam_matches_finite_elements(node, force, length):
    expected, position = finite_elements(force, node, length), node / 20 * length
    assert astuple(end_reactions(force, position, length)) == pytest.approx(expected, abs=1e-8)
    assert load_positions(force, expected[0], length) == pytest.approx((position,))


@pytest.mark.parametrize(("position", "force", "first", "third", "computed"), ROWS)
def test_the_papers_tables(position, force, first, third, computed):
    unit, load = flexibilities(force, position, LENGTH, "paper", RIGIDITY)
    assert unit.round(4).tolist() == [[0.0031, 0, 0.0194], [0, 0, 0], [0.0194, 0, 0.1616]]
    assert load == pytest.approx([first, 0, third], abs=1e-4)  # One unit of the last printed digit.
    # Table 2 is −4 × F₁, solved from Table 1's printed entries. Their rounding moves it by up to 2.1 %.
    from_printed = np.linalg.solve(unit[::2, ::2].round(4), [-first, -third])[0]
    assert -4 * from_printed == pytest.approx(computed, abs=0.03)
    assert -4 * end_reactions(force, position, LENGTH, "paper").start_force == pytest.approx(
        computed, rel=0.021
    )


@pytest.mark.parametrize("position", [0.01, 0.08, 0.14, 0.19, 0.235])
def test_the_papers_coefficients_give_two_positions(position):
    reaction = end_reactions(60, position, LENGTH, "paper").start_force
    low, high = load_positions(60, reaction, LENGTH, "paper")
    assert high - low > 0.01
    assert min(abs(low - position), abs(high - position)) < 1e-9
    for found in (low, high):
        assert end_reactions(60, found, LENGTH, "paper").start_force == pytest.approx(reaction)


def test_reactions_that_no_position_or_three_positions_cause():
    assert load_positions(60, 61, LENGTH) == load_positions(60, -1, LENGTH) == ()
    assert load_positions(60, 30, LENGTH, "paper") == ()
    assert load_positions(60, 0, LENGTH, "paper") == pytest.approx((0, 0.18, 0.24))


def chain(*links, flange=(0, 0, 0)):
    named = [{"name": f"l{k}", "joint": f"j{k}"} | link for k, link in enumerate(links, 1)]
    return Robot(name="chain", links=named, flange={"xyz": flange})


def test_a_link_runs_to_the_next_joint_or_the_flange():
    robot = chain({}, {"xyz": (0.3, 0, 0.4)}, flange=(0, -0.2, 0))
    along, across = np.array([0.6, 0, 0.8]), np.array([0.8, 0, -0.6])
    point, force = 0.175 * along + 0.04 * across, -12 * along - 30 * across + (0, 40, 0)
    beam = link_beam(robot, 1, point, force)
    assert astuple(beam)[:4] == pytest.approx((0.5, 0.175, 50, -12))
    assert astuple(beam.reactions) == pytest.approx(finite_elements(50, 7, 0.5))
    paper = link_beam(robot, 1, point, force, "paper").reactions
    assert astuple(paper) == pytest.approx(astuple(end_reactions(50, 0.175, 0.5, "paper")))
    assert astuple(link_beam(robot, 2, (0, -0.2, 0), (0, -5, 0)))[:4] == pytest.approx((0.2, 0.2, 0, 5))


def test_a_rod_that_mimics_a_joint_is_neither_counted_nor_followed():
    rod = {"xyz": (0.1, 0, 0), "mimic": {"joint": "j1"}}
    robot = chain({}, rod, {"parent": "l1", "xyz": (0, 0, 0.4)}, flange=(0, 0, 0.3))
    assert [link_beam(robot, joint, (0, 0, 0.1), (1, 0, 0)).length for joint in (1, 2)] == [0.4, 0.3]


@pytest.mark.parametrize("position", [-0.05, -1e-4, 1e-4, 0.1, 0.2999, 0.3001, 0.35])
def test_the_reactions_balance_a_force_within_or_beyond_the_ends(position):
    beam = link_beam(chain({}, {"xyz": (0, 0, 0.3)}), 1, (0.04, 0, position), (-60, 0, 0))
    held = beam.reactions
    assert held.start_force + held.end_force == pytest.approx(60)
    assert held.start_moment - held.end_moment + 0.3 * held.end_force == pytest.approx(60 * position)
    if abs(position - 0.15) > 0.14:
        assert held.start_force == pytest.approx(60 * (position < 0.15), abs=1e-3)


def test_where_there_is_no_beam():
    robot = chain({}, {"xyz": (0, 0, 0.04)}, {"xyz": (0, 0, 0.3)}, {"xyz": (0, 0, 0.3), "type": "prismatic"})
    assert link_beam(robot, 2, (0, 0, 0.02), (1, 0, 0)) is not None
    for joint, height in [(1, 0.02), (3, 0.1), (4, 0)]:
        assert link_beam(robot, joint, (0, 0, height), (1, 0, 0)) is None


@pytest.mark.parametrize(
    ("function", "arguments", "cause"),
    [
        (end_reactions, (60, 0.3, 0.24), "off a beam"),
        (end_reactions, (60, 0, 0), "positive length"),
        (end_reactions, (np.nan, 0.1, 0.24), "finite force"),
        (flexibilities, (60, 0.1, 0.24, "paper", 0), "rigidity"),
        (load_positions, (0, 0, 0.24), "fixes no l′"),
        (link_beam, (UR5E, 0, (0, 0, 0), (1, 0, 0)), "no link 0"),
        (link_beam, (UR5E, 2, None, (1, 0, 0)), "three finite numbers"),
        (link_beam, (UR5E, 1, (0, 0, 0), (1, 0, 0), "book"), "textbook or paper"),
    ],
)
def test_bad_arguments_are_named(function, arguments, cause):
    with pytest.raises(SettingError, match=cause):
        function(*arguments)
