import numpy as np
import pytest
from scipy.integrate import solve_ivp

import feeler
from benchmarks.clamping import Rig
from feeler.people.areas import BODY_AREAS
from feeler.safety import ContactStop, Padding, StopTable
from feeler.safety.clamping import Cushion, DrivenClamp
from feeler.safety.rules import pack_rules, stopping
from feeler.safety.settings import Safety
from feeler.safety.stopping import braking, speed_to_stop_within
from tests.safety.scenes import SAFETY, SLIDE

TABLE = StopTable(speed=(0.25, 0.5, 1.0), time=(0.1, 0.16, 0.28), distance=(0.015, 0.045, 0.15))
PAD = Padding(stiffness=10, travel=0.008)


def clamped(area=25, mass=15, padding=None, **stop):
    stop = ContactStop(**{"delay": 0.02, "deceleration": 2.0} | stop)
    return feeler.contact_limits(area, mass, clamped=True, stop=stop, padding=padding)


def spring(compression, body, padding):
    """Return the force of a body part [N/m] behind a pad, by balancing the two."""
    if padding is None:
        return body * compression
    in_pad = min(compression * body / (body + 1e3 * padding.stiffness), padding.travel)
    return body * (compression - in_pad)


def test_a_worked_example():
    stop = ContactStop(delay=0.02, deceleration=2.0, threshold=50)
    assert DrivenClamp(Cushion(25), stop, 50).peak_force(0.1) == pytest.approx(162.5)


@pytest.mark.parametrize("padding", [None, PAD, Padding(stiffness=30, travel=0.02)])
@pytest.mark.parametrize(("area", "body", "limit"), [(25, 75e3, 140), (10, 10e3, 110)])
def test_an_arm_stepped_through_its_stop_just_reaches_the_limit(area, body, limit, padding):
    speed = clamped(area, 1, padding, threshold=30, delay=0.03).speed
    step, depth, since_felt = 2e-5, 0.0, 0.0
    while speed > 0:
        depth += speed * step
        since_felt += step * (spring(depth, body, padding) >= 30)
        speed -= 2.0 * step * (since_felt > 0.03)
    assert spring(depth, body, padding) == pytest.approx(limit, rel=2e-3)


@pytest.mark.parametrize("padding", [PAD, Padding(stiffness=30, travel=0.02)])
def test_a_free_impact_through_a_pad_just_reaches_the_limit(padding):
    speed = feeler.contact_limits(8, 12, padding=padding).speed

    def rates(_, state):
        force = spring(max(state[0], 0), 25e3, padding)
        return state[1] - state[2], -force / 12, force / 40

    depth = solve_ivp(rates, (0, 0.1), (0, speed, 0), max_step=2e-4).y[0].max()
    assert spring(depth, 25e3, padding) == pytest.approx(280, rel=2e-3)
    assert Cushion(25, padding).force_of(0.5 * speed**2 / (1 / 12 + 1 / 40)) == pytest.approx(280)


def test_the_lower_of_the_two_speeds_holds():
    heavy = clamped(mass=4000)
    assert heavy.speed == heavy.standard_speed < clamped().speed < clamped().standard_speed


def test_a_retreat_counts_only_if_it_ends_the_peak_within_half_a_second():
    assert (clamped(retreat=True).force, clamped().force) == (280, 140)
    late = clamped(retreat=True, delay=0.35)
    assert (late.force, late.speed) == (140, clamped(delay=0.35).speed) and "too late" in late.warnings[0]


def test_an_arm_that_cannot_feel_the_limit_may_not_move():
    numb = clamped(threshold=150, retreat=True)
    assert numb.speed == 0 and "feels only 150 N" in numb.warnings[0]


@pytest.mark.parametrize("deceleration", [2.0, TABLE])
def test_braking_on_arrays_is_the_governors_and_can_be_inverted(deceleration):
    speeds = np.array([0.01, 0.25, 0.4, 1.0, 1.7])
    rules = pack_rules(Safety(**SAFETY | {"deceleration": deceleration}), "ssm", BODY_AREAS, 1.0, None)[0]
    time, distance = braking(deceleration, speeds)
    assert np.transpose([time, distance]) == pytest.approx(np.array([stopping(rules, v) for v in speeds]))
    assert speed_to_stop_within(deceleration, 0.05, (0.05 * speeds + distance)[:4]) == pytest.approx(
        speeds[:4]
    )


def test_a_cell_with_clamping_uses_the_stop():
    safety = SAFETY | {"clamping": True, "exposed_areas": [25]}
    assumed = feeler.SpeedGovernor(SLIDE, safety, "pfl")
    assert assumed.ceiling == pytest.approx(clamped(delay=0.1).speed) and "50 N" in assumed.warnings[-1]
    given = feeler.SpeedGovernor(SLIDE, safety | {"stop_delay": 0.02, "threshold": 20}, "pfl")
    assert given.ceiling == pytest.approx(clamped(threshold=20).speed) and not given.warnings


def test_in_mujoco_the_permitted_speed_keeps_the_limit_and_twice_that_does_not():
    rig = Rig("iiwa14")
    for case in (25, 0.04, 4.0), (10, 0.008, 0.5):
        permitted, twice = rig.press(*case, 1), rig.press(*case, 2)
        assert permitted.peak < permitted.limit < twice.peak
