import math

import numpy as np
import pinocchio
import pytest
from scipy.integrate import solve_ivp

import feeler
from feeler.errors import RobotError, SettingError
from feeler.people.areas import BODY_AREAS
from feeler.safety.force_curve import judge_curve
from feeler.safety.limits import contact_speed, reduced_mass
from feeler.safety.masses import directed_mass, standard_mass

# An area of each region: its energy [J], and the transient speed at 15 kg [m/s] without the pressure limit.
REGIONS = {
    4: (0.840, 1.2296),
    6: (2.520, 0.6797),
    8: (1.568, 0.5362),
    10: (2.420, 0.6661),
    11: (2.592, 0.6893),
    12: (1.500, 1.0954),
    14: (1.280, 1.2044),
    17: (0.490, 1.3033),
    26: (1.936, 0.5566),
    28: (0.520, 0.2884),
}
# Pressure-based speeds [mm/s] on 1 cm² at 1, 2, 5, 10, 15 and 20 kg: computed, and as Table A.5 is quoted.
SPEED_TABLE = {
    21: ((2385, 2150, 1996, 1941, 1923, 1914), (2400, 2200, 2000, 2000, 2000, 1900)),
    15: ((2205, 1800, 1506, 1394, 1355, 1335), (2200, 1800, 1500, 1400, 1400, 1300)),
    12: ((2533, 2003, 1602, 1444, 1388, 1358), (2400, 1900, 1500, 1400, 1300, 1300)),
    10: ((2835, 2029, 1328, 990, 848, 767), (2900, 2100, 1400, 1000, 870, 780)),
    11: ((2689, 1925, 1260, 939, 804, 727), (2700, 1900, 1300, 940, 800, 720)),
    27: ((1981, 1410, 909, 662, 557, 495), (2000, 1400, 920, 670, 560, 500)),
    29: ((1726, 1228, 792, 577, 485, 432), (1700, 1200, 800, 580, 490, 440)),
    6: ((1732, 1239, 811, 605, 518, 468), (1700, 1200, 790, 590, 500, 450)),
    8: ((1537, 1100, 720, 537, 460, 416), (1500, 1100, 700, 520, 440, 400)),
}


def test_the_table_has_29_areas_in_12_regions():
    assert [area.number for area in BODY_AREAS] == list(range(1, 30))
    assert len({area.region for area in BODY_AREAS}) == 12
    assert [area.pressure for area in BODY_AREAS] == [
        *(130, 110, 110, 140, 210, 160, 210, 120, 170, 140, 210, 190, 220, 190, 180, 180),
        *(300, 270, 280, 220, 200, 260, 260, 200, 190, 250, 220, 220, 210),
    ]


@pytest.mark.parametrize("area", REGIONS)
def test_transient_energy_and_speed(area):
    limits = feeler.contact_limits(area, 15)
    assert limits.energy == pytest.approx(REGIONS[area][0], abs=5e-4)
    assert limits.speed == pytest.approx(REGIONS[area][1], abs=5e-5)


@pytest.mark.parametrize("area", SPEED_TABLE)
def test_pressure_based_speeds(area):
    # Half a square centimetre, doubled, keeps the force limit out of the way.
    speeds = [2e3 * feeler.contact_limits(area, m, contact_area=0.5).speed for m in (1, 2, 5, 10, 15, 20)]
    assert speeds == pytest.approx(SPEED_TABLE[area][0], abs=0.51)
    assert speeds == pytest.approx(SPEED_TABLE[area][1], rel=0.07)


def test_the_published_example_of_a_hand():
    assert contact_speed(140, 75, reduced_mass(0.6, 17.8 / 2)) == pytest.approx(0.682, abs=5e-4)


@pytest.mark.parametrize(("area", "energy"), [(1, 0.225), (2, 0.225), (3, 0.113)])
def test_the_head_is_never_touched(area, energy):
    transient, clamped = feeler.contact_limits(area, 5), feeler.contact_limits(area, 5, clamped=True)
    assert (transient.force, transient.pressure, transient.energy, transient.speed) == (None, None, None, 0)
    assert clamped.speed == 0
    assert 4 * clamped.energy == pytest.approx(energy, abs=5e-4)


@pytest.mark.parametrize("clamped", [False, True])
@pytest.mark.parametrize(("area", "surface"), [(8, None), (8, 0.4), (22, 3.0), (28, 0.2)])
def test_an_integrated_impact_at_the_permitted_speed_just_reaches_a_limit(area, surface, clamped):
    limits, row = feeler.contact_limits(area, 12, contact_area=surface, clamped=clamped), BODY_AREAS[area - 1]

    def rates(_, state):
        force = 1e3 * row.stiffness * max(state[0], 0)
        return state[1] - state[2], -force / 12, 0 if clamped else force / row.mass

    impact = solve_ivp(rates, (0, 0.05), (0, limits.speed, 0), max_step=1e-4)
    peak = 1e3 * row.stiffness * impact.y[0].max()
    shares = peak / limits.force, peak / (surface or math.inf) / limits.pressure
    assert max(*shares, peak**2 / (2e3 * row.stiffness) / limits.energy) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    "arguments", [(0, 5), (30, 5), (4.5, 5), (8, 0), (8, -1), (8, math.nan), (8, math.inf)]
)
def test_impossible_values_are_refused(arguments):
    with pytest.raises(SettingError):
        feeler.contact_limits(*arguments)


def test_the_standard_mass_is_half_the_arm_and_the_load():
    assert standard_mass(feeler.load_robot("iiwa14"), 2) == pytest.approx(22.849622 / 2 + 2)


def test_a_mass_that_is_not_known_or_contradicts_the_payload_is_refused(tmp_path):
    (tmp_path / "r.toml").write_text('[dh]\nconvention="standard"\na=[0.5]\nd=[0]\nalpha=[0]\n')
    with pytest.raises(RobotError, match="no mass for link1"):
        standard_mass(feeler.load_robot(tmp_path / "r.toml"), 0)
    with pytest.raises(SettingError, match="less than the payload"):
        standard_mass(feeler.load_robot("ur5").replace(payload={"mass": 3}), 1)


@pytest.mark.parametrize("link", [3, 5, 7])
def test_the_directed_mass_agrees_with_pinocchio(link):
    rotors, load = np.linspace(0.8, 0.1, 7), 1.5
    robot = feeler.load_robot("iiwa14").replace(drives={"rotor_inertia": rotors.tolist()})
    model = pinocchio.Model()
    for parent, own in enumerate(robot.links):
        turning = pinocchio.JointModelRevoluteUnaligned(*own.axis)
        joint = model.addJoint(parent, turning, pinocchio.SE3(own.transform), own.joint)
        xx, xy, xz, yy, yz, zz = own.inertia
        body = pinocchio.Inertia(
            own.mass, np.array(own.com), np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])
        )
        model.appendBodyToJoint(joint, body, pinocchio.SE3.Identity())
    carried = pinocchio.Inertia(load, np.array(robot.flange.xyz), np.zeros((3, 3)))
    model.appendBodyToJoint(7, carried, pinocchio.SE3.Identity())
    random = np.random.default_rng(link)
    q, normal, point = random.uniform(-1.5, 1.5, 7), random.normal(size=3), random.uniform(-0.1, 0.1, 3)
    placement = pinocchio.SE3(np.eye(3), point)
    frame = model.addFrame(pinocchio.Frame("touch", link, placement, pinocchio.OP_FRAME))
    data = model.createData()
    row = normal @ pinocchio.computeFrameJacobian(model, data, q, frame, pinocchio.LOCAL_WORLD_ALIGNED)[:3]
    expected = (
        normal @ normal / (row @ np.linalg.solve(pinocchio.crba(model, data, q) + np.diag(rotors), row))
    )
    assert directed_mass(robot, q, normal, load, link=link, point=point) == pytest.approx(expected, rel=1e-6)


T = np.arange(0, 3, 1e-3)


def impact(peak, rest=0.0, at=0.2):
    return peak * np.exp(-(((T - at) / 0.01) ** 2)) + rest * (at + 0.03 < T)


@pytest.mark.parametrize(
    ("force", "options", "verdict"),
    [
        (impact(279, 139), {}, "pass"),
        (-impact(281), {}, "fail"),
        (impact(200, 141), {}, "fail"),
        (impact(200), {"clamped": True}, "fail"),
        (impact(200), {"contact_area": 0.8}, "fail"),
        (impact(200), {"pressure": impact(241)}, "fail"),
        (impact(200) + impact(250, at=2), {}, "pass"),
        (impact(200, 20) + impact(200, at=2), {}, "fail"),
        (impact(200, 150, at=2.8), {}, "incomplete"),
        (impact(200, at=0), {}, "incomplete"),
    ],
)
def test_a_curve_is_judged_by_its_phases(force, options, verdict):
    assert judge_curve(T, force, 8, **options).verdict == verdict


NOISE = np.random.default_rng(0).normal(0, 0.5, len(T))
RAMP = np.maximum(T - 0.7, 0)


@pytest.mark.parametrize(
    ("force", "said"),
    [
        (58 * RAMP, "still rising"),
        (np.minimum(400 * RAMP, 100) + 5 * RAMP + NOISE, "still rising"),
        (np.minimum(impact(400), 250), "flat top at 250"),
        (np.minimum(impact(270) + NOISE, 250).round(1), "flat top at 250"),
        (np.minimum(3000 * RAMP + NOISE, 120), "flat top at 120"),
        (np.minimum(400 * RAMP, 100) + NOISE, None),
        ((120 * (1 - np.exp(-RAMP / 0.05))).round(), None),
        (impact(100, 60).round(), None),
        (130 * np.sin(np.pi * np.clip(RAMP / 0.3, 0, 1)).round(2), None),
    ],
)
def test_a_curve_that_may_hide_its_peak_is_incomplete(force, said):
    found = judge_curve(T, force, 8)
    assert found.verdict == ("incomplete" if said else "pass") and (said or "") in found.warnings[0]


def test_a_clipped_pressure_is_incomplete_too():
    assert judge_curve(T, impact(200), 8, pressure=np.minimum(impact(300), 200)).verdict == "incomplete"


def test_a_table_is_held_to_the_standards_energy_unless_it_permits_more(tmp_path):
    (tmp_path / "own.csv").write_text("area,force\n24,139\n25,200\n")
    table = feeler.read_limit_table(tmp_path / "own.csv").areas
    energies = [feeler.contact_limits(area, 15, table=table).energy for area in (24, 25)]
    assert energies == pytest.approx([0.49, 400**2 / 150e3])


def test_any_contact_with_the_head_fails():
    assert judge_curve(T, impact(10), 1).verdict == "fail"


def test_a_gap_that_could_hide_the_peak_is_no_pass():
    kept = np.abs(T - 0.2) > 0.012
    assert judge_curve(T[kept], impact(400)[kept], 8).verdict == "incomplete"
