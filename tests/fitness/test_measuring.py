"""Each metric on a signal whose answer is known in closed form, and on the authors' own recordings."""

import math
from itertools import product

import numpy as np
import pytest
from scipy import signal

from feeler.fitness.measuring.collisions import CLAMPING_SPEEDS, MASSES, PENDULUM_SPEEDS
from feeler.fitness.measuring.run import measure
from feeler.fitness.metrics import Value
from feeler.fitness.protocols import PROTOCOLS


def exact(result):
    assert all(value.is_exact for value in result.values.values())
    return {symbol: value.low for symbol, value in result.values.items()}


def warned(result, words):
    return any(words in warning for warning in result.record.warnings)


def test_the_iiwa_trials_give_the_published_sensing_values(recordings):
    result = measure("sensing", [recordings / "lbr_force" / "lbr_sensing"])
    assert exact(result) == pytest.approx({"A_F": 0.89586, "P_F": 0.21034, "RS_F": 0.06433}, abs=1e-5)
    (warning,) = result.record.warnings
    assert all(f"ForceData_{n}.log = ForceData_{n + 1}.log" in warning for n in (2, 19, 26))
    assert result.record.trials == 30


@pytest.mark.parametrize(
    ("as_published", "expected"),
    [(True, [0.0141, 0.0282, 0.2888, 0.3393]), (False, [0.0176, 0.0408, 0.2884, 0.3209])],
)
def test_the_iiwa_drift_in_both_variants(recordings, as_published, expected):
    result = measure("drift", [recordings / "lbr_force" / "lbr_drift.log"], as_published=as_published)
    assert list(exact(result).values()) == pytest.approx(expected, abs=5e-5)
    assert result.record.variant.startswith("as published" if as_published else "default")


@pytest.mark.parametrize(("test", "reference"), [("sensing", 7.848), ("control", 8.0)])
def test_accuracy_precision_and_resolution(table, test, reference):
    t, offsets = np.arange(120) / 40, np.linspace(-0.5, 0.3, 30)
    force = (reference + offsets[:, None] + 0.1 * np.sin(2 * np.pi * t)).ravel()
    columns = {"trial": np.repeat(np.arange(30), 120), "t": np.tile(t, 30)}
    result = measure(test, [table("all.csv", columns | {"fx": 0.6 * force, "fy": 0, "fz": -0.8 * force})])
    spread = 0.8 / 29 * math.sqrt((30**2 - 1) / 12)  # Of 30 evenly spaced values.
    assert list(exact(result).values()) == pytest.approx([0.6, 3 * spread, 0.2])
    assert result.record.warnings == ()


def test_an_iiwa_log_is_read_as_it_is_written(tmp_path):
    names = " ".join(f"cartForce1_{axis} cartForceVar1_{axis}" for axis in "XYZ")
    stamps = [divmod(1620986424_958_000_000 + 8_000_000 * n, 10**9) for n in range(400)]
    rows = [f" {s} {ns} 3.0 9.9 0.0 9.9 {4.0 if n < 200 else 0.0} 9.9\n" for n, (s, ns) in enumerate(stamps)]
    (tmp_path / "a.log").write_text(f"%   ZeitInSec ZeitInNanoSec {names}\n" + "".join(rows))
    assert exact(measure("sensing", [tmp_path]))["RS_F"] == pytest.approx(2)
    assert exact(measure("sensing", [tmp_path], window=(0, 1.595))) == pytest.approx(
        {"A_F": 2.848, "RS_F": 0}
    )


def test_few_short_and_duplicate_trials_are_warned_of_and_stay_in(table):
    t = np.arange(100) / 100
    paths = [table(f"{n}.csv", {"t": t, "force": level}) for n, level in enumerate([8, 8, 9])]
    result = measure("control", paths)
    assert all(warned(result, words) for words in ("too few trials: 3", "too short", "0.csv = 1.csv"))
    assert exact(result)["P_cF"] == pytest.approx(math.sqrt(2))
    assert "P_cF" not in measure("control", paths[:2]).values


def test_the_loading_is_warned_of_and_can_be_cut_off(table):
    t = np.arange(500) / 100
    path = table("a.csv", {"t [ms]": 1e3 * t, "Force (mN)": 8100 * np.minimum(t, 1)})
    assert warned(measure("control", [path]), "--window")
    assert exact(measure("control", [path], window=(1, 4)))["A_cF"] == pytest.approx(0.1)


@pytest.mark.parametrize(("as_published", "times"), [(False, [60, 600, 5400]), (True, [18, 342, 5382])])
def test_a_steady_drift_as_far_as_the_recording_goes(table, as_published, times):
    t = np.arange(6000.0)
    result = measure("drift", [table("a.csv", {"t": t, "fz": 8 - 1e-4 * t})], as_published=as_published)
    assert list(exact(result).values()) == pytest.approx(1e-4 * np.array(times))
    assert warned(result, "SD_4")


@pytest.mark.parametrize("is_released", [False, True])
def test_a_step_that_overshoots_and_decays(table, is_released):
    # It rises at 100 N/s to 10 N, and decays to 7.5 N, which is not the command.
    t = np.arange(0, 12, 0.002)
    force = np.clip(np.minimum(100 * (t - 0.5), 7.5 + 2.5 * np.exp(-(t - 0.6) / 0.4)), 0, None)
    force *= np.clip((11.5 - t) / 0.3, 0, 1) if is_released else 1
    settling = 0.1 + 0.4 * math.log(2.5 / (0.03 * 7.5)) - 0.97 * 7.5 / 100
    result = measure("step", [table("a.csv", {"t": t, "force": force})])
    assert exact(result) == pytest.approx({"TS": settling, "OV": 2.5}, abs=1e-3)


def test_a_release_after_a_level_plateau_is_cut_off(table):
    t = np.arange(0, 12, 0.01)
    force = np.interp(t, [0.5, 0.6, 0.7, 11, 11.2], [0, 9, 8, 8, 0])
    expected = {"TS": 0.676 - (0.5 + 7.76 / 90), "OV": 1}
    assert exact(measure("step", [table("a.csv", {"t": t, "force": force})])) == pytest.approx(expected)


def test_a_force_that_never_settles_gives_a_lower_bound(table):
    t = np.arange(0, 10, 0.01)
    result = measure("step", [table("a.csv", {"t": t, "force": np.minimum(80 * t, 8 + np.sin(20 * t))})])
    assert result.values["TS"].low > 9.5
    assert result.values["TS"].high == math.inf


def sweep(table, numerator, denominator):
    t = np.arange(0, 60, 1 / 300)
    wave = 8 * signal.chirp(t, 0.5 / math.tau, t[-1], 66 / math.tau, "logarithmic", phi=-90)
    force = signal.lsim((numerator, denominator), wave, t)[1]
    force += np.random.default_rng(0).normal(0, 0.05, len(t))
    return [table("a.csv", {"t": t, "command": 10 + wave, "force": -10 - force})]


def test_the_bandwidth_of_a_lag_is_its_corner(table):
    paths = sweep(table, [math.tau * 4], [1, math.tau * 4])
    result = measure("bandwidth", paths)
    assert exact(result)["B_c"] == pytest.approx(4 * math.sqrt(10**0.3 - 1), rel=0.01)
    assert "-3 dB" in result.details["edge"]
    # The authors look only for a rise.
    assert measure("bandwidth", paths, as_published=True).values["B_c"].high == math.inf


def test_the_bandwidth_of_a_resonance_is_where_it_rises_by_3_db(table):
    natural, damping = math.tau * 9, 0.2
    paths = sweep(table, [natural**2], [1, 2 * damping * natural, natural**2])
    middle = 1 - 2 * damping**2
    edge = 9 * math.sqrt(middle - math.sqrt(middle**2 - 1 + 10**-0.3))
    assert exact(measure("bandwidth", paths))["B_c"] == pytest.approx(edge, rel=0.01)
    assert exact(measure("bandwidth", paths, as_published=True))["B_c"] == round(edge)


def test_a_bandwidth_beyond_the_sweep_is_a_lower_bound(table):
    value = measure("bandwidth", sweep(table, [200], [1, 200])).values["B_c"]
    assert (value.low, value.high) == (pytest.approx(66 / math.tau, rel=0.02), math.inf)


def test_the_minimum_force_is_the_highest_of_all_trials(table):
    t = np.arange(120) / 40
    paths = [table(f"{n}.csv", {"t": t, "fz": -n * (0.2 + 0.05 * np.sin(2 * np.pi * t))}) for n in (1, 3, 2)]
    assert exact(measure("minimum-force", paths)) == pytest.approx({"MAF": 0.75})


@pytest.mark.parametrize(("test", "symbol"), [("materials", "MVC"), ("impact", "IS")])
def test_materials_pass_by_the_papers_rule_or_by_the_looser_one(table, test, symbol):
    t = np.arange(0, 21, 0.05)
    forces = {
        "Aluminium_1": 8 + 30 * np.exp(-5 * np.abs(t - 1)),
        "hdpe/2": 8 + 0.4 * np.sin(9 * t),  # Ripples by 5 %.
        "rubber 50": 6.8,  # 15 % low.
        "rubber-10": 40.0 * (t < 1.5),  # Hits, and backs off.
        "foam": 8.7,
    }
    paths = [table(f"{name}.csv", {"t": t, "fz": (t >= 1) * force}) for name, force in forces.items()]
    result = measure(test, paths)
    assert [verdict[:4] for verdict in result.details.values()] == ["pass", "fail", "fail", "fail", "pass"]
    assert exact(result) == {symbol: 40}
    assert exact(measure(test, paths, as_published=True)) == {symbol: 80}
    assert measure(test, paths[:2]).values[symbol] == Value(20, 80)


def test_the_breakaway_force_of_a_spring_behind_friction(table):
    t = np.arange(0, 8.33, 0.005)
    x = 0.5 * np.maximum(t - 2, 0) ** 2  # [mm]
    paths = [
        table(f"{n}.csv", {"t": t, "x [mm]": 300 - x, "force": 1.5 - np.minimum(n * x, 9)}) for n in (20, 40)
    ]
    assert exact(measure("breakaway", paths)) == pytest.approx({"MF": 3.0}, rel=1e-3)


def test_guiding_a_mass_against_friction_with_ripple(table):
    mass, friction, ripple = 4.0, 6.0, 1.0
    t = np.arange(0, 6, 0.001)
    speed = np.interp(t, [2, 2.25, 3.6, 3.85, 4.2, 4.45], [0, 0.25, 0.25, 0, 0, -0.25])
    x = np.cumsum(speed) * 0.001
    rippling = ripple * np.sin(2 * np.pi * (t - 2.25) / 0.135) * ((t > 2.25) & (t < 3.6))
    force = 2.0 + mass * np.gradient(speed, t) + friction * np.sign(speed) + rippling + 50 * (speed < 0)
    path = table("a.csv", {"t": t, "x": x - 0.2, "force": force})
    expected = {
        "GF": friction,
        "GD": ripple / math.sqrt(2),
        "GE": friction * 0.4,
        "ME": (mass + friction) * 0.25**2 / 2,
    }
    result = measure("guiding", [path])
    assert exact(result) == pytest.approx(expected, rel=0.02)
    assert len(result.record.warnings) == 1


def test_the_authors_sum_the_work_over_time(table):
    # Under even acceleration, a force that grows with speed averages 1/2 over time and 2/3 over the way.
    t = np.arange(0, 4, 0.001)
    speed = np.interp(t, [2, 2.25, 3.6, 3.85], [0, 0.25, 0.25, 0])
    path = table("a.csv", {"t": t, "x": np.cumsum(speed) * 0.001, "force": 40 * speed})
    for as_published, share in ((False, 2 / 3), (True, 1 / 2)):
        effort = exact(measure("guiding", [path], as_published=as_published))["ME"]
        assert effort == pytest.approx(share * 10 * 0.25**2 / 2, rel=0.04)


def test_contact_sensitivity_from_the_filled_in_template(tmp_path):
    header, *rows = PROTOCOLS["contact"].template.splitlines()
    filled = []
    for number, row in enumerate(rows):
        mass, speed = map(float, row.split(",")[:2])
        spoilt = (mass, speed, number % 3) == (5.7, 0.05, 1)
        filled.append(row + ("inf" if mass < 1.5 else "10.1" if speed > 0.36 or spoilt else "10"))
    path = tmp_path / "a.csv"
    path.write_text("\n".join([header, *filled, ""]))
    result = measure("contact", [path])
    assert exact(result) == pytest.approx({"CS_t": 100 * (6 * 5 - 1) / 35, "CS": 100 * 6 * 3 / 63})
    assert result.record.warnings == ()
    path.write_text("\n".join([header, *filled[:-3], *rows[-3:], ""]))
    assert measure("contact", [path]).values["CS"] == Value(100 * 18 / 63, 100 * 19 / 63)
    path.write_text("\n".join([header, *filled[:39], rows[39] + ">10", *filled[40:], ""]))
    assert measure("contact", [path]).values["CS_t"] == Value(100 * 28 / 35, 100 * 29 / 35)


def test_untested_cells_make_a_range_but_fail_as_published(table):
    mass, speed = np.array(list(product(MASSES[:2], PENDULUM_SPEEDS[:4]))).T
    path = table("a.csv", {"mass": mass, "speed [mm/s]": 1e3 * speed, "stopped": speed > 0.05})
    assert measure("contact", [path]).values == {"CS_t": Value(100 * 6 / 35, 100 * 33 / 35)}
    assert exact(measure("contact", [path], as_published=True)) == {"CS_t": 100 * 6 / 35}


# Each region's area, and its transient and quasi-static limit in the authors' scripts.
LIMITS = {
    1: (130, 130), 3: (65, 65), 29: (260, 130), 26: (440, 220), 4: (300, 150),
    15: (320, 160), 7: (420, 210), 12: (300, 150), 9: (280, 140), 10: (220, 110),
}  # fmt: skip


def test_clamping_holds_each_region_to_the_benchmarks_limits(table):
    t, parts = np.arange(0, 1.1, 0.01), []
    for (area, (transient, held)), (step, speed) in product(LIMITS.items(), enumerate(CLAMPING_SPEEDS)):
        levels = [0, transient + (step >= 5) - 0.5, (held + (step >= 3) - 0.5) * (step != 7)]
        force = np.select([t < 0.045, t < 0.5, True], levels)
        parts.append(np.broadcast_arrays(area, speed, t, force))
    path = table("a.csv", dict(zip(("area", "speed", "t", "force"), np.hstack(parts), strict=True)))
    # The head has one limit, so its held force fails the peak too.
    assert exact(measure("clamping", [path])) == {"S_t": 100 * (8 * 5 + 2 * 3) / 80, "S_qs": 50}


def test_clamping_takes_region_and_speed_from_the_name(table):
    t = np.arange(0, 1.1, 0.001)
    force = (t > 0.05) * (150 + 20 * np.sin(100 * t))
    paths = [table(name, {"t": t, "force": force}) for name in ("Lower arm 260.csv", "chest/run2_0.05.csv")]
    result = measure("clamping", paths)
    assert result.values == {"S_t": Value(2.5, 100), "S_qs": Value(1.25, 98.75)}
    assert warned(result, "peak after 0.5 s")


def test_pose_repeatability_and_accuracy_on_two_rings(table):
    angle, radius = np.arange(30) * math.tau / 30, np.tile([0.01, 0.03], 15)
    columns = {"x [mm]": 500.3 + radius * np.cos(angle), "y [mm]": radius * np.sin(angle), "z [mm]": 200.4}
    columns |= {"command_x [m]": 0.5, "command_y": 0, "command_z [mm]": 200}
    columns |= {"a [deg]": np.tile([179.99, -179.97], 15), "command_a [deg]": 180}
    sample = math.sqrt(30 / 29)
    expected = {"RP": 0.02 + 0.03 * sample, "AP": 0.5}
    expected |= {"RP_a": math.radians(0.06 * sample), "AP_a": math.radians(0.01)}
    assert exact(measure("pose", [table("a.csv", columns)])) == pytest.approx(expected)
