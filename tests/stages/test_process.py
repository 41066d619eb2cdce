import numpy as np
import pytest

from feeler.compiled.records import run_stage
from feeler.stages import process
from feeler.stages.signals import (
    COLLISION,
    DISTURBANCE,
    NORMAL,
    DeadBand,
    Decision,
    Excess,
    Expectation,
    LoadChange,
    TaskPlace,
)
from tests.stages.inputs import DT, JOINTS, samples, times

T = times(3)
KILOGRAM = np.array([0.0, 6.0, 4.0, 1.0, 0.0, 0.0])  # [N·m]
HAND = np.array([15.0, -12.0, 3.0, 0.0, 0.0, 0.0])


def during(start, end=np.inf):
    return (start < T) & (end > T)


def supervise(external=0.0, place=None, change=None, has_tasks=False, **expected):
    """Return the reviews, and the entries as (kind, start, end, size). Any torque is called a hit."""
    stage = process.ProcessMonitor.rows(channel_count=JOINTS, has_tasks=has_tasks)[0]
    external, change, count = external + np.zeros((len(T), JOINTS)), change or {}, len(T)
    directions = np.outer([change.get("mass", 0), 0, 0, 0, 1], KILOGRAM)
    noise = {"fast_variance": 0.1, "smooth_variance": 0.1}
    out = run_stage(
        process.step,
        stage,
        samples(T),
        TaskPlace.rows(count, **place or {}),
        Expectation.rows(count, directions=directions, **expected),
        LoadChange.rows(count, **change),
        DeadBand(),
        Excess.rows(count, external=external, external_smooth=external, **noise),
        Decision.rows(count, kind=COLLISION * external.any(axis=1)),
    )
    return out, [(process.KINDS[int(kind)], *rest[:3]) for kind, *rest in process.take_entries(stage, True)]


def entry(*fields):
    return pytest.approx(fields, abs=2.5 * DT, nan_ok=True)


def planned(mass, open_until=0.5):
    return {
        "plan_count": 1,
        "mass": mass,
        "is_open": during(0, open_until),
        "is_done": True,
        "has_seen_part": True,
    }


def test_a_contact_is_noted_with_its_filtered_peak_and_one_that_meets_nothing_is_missed():
    force = 60 * during(0.5, 1.0) + 2 * during(2.0, 2.5)
    _, (met, missed) = supervise(may_touch=during(0.4, 1.2) | during(1.9, 2.6), tool_force=force)
    assert met[:3] == entry("tool_contact", 0.4, 1.2) and missed[:3] == entry("missed_contact", 1.9, 2.6)
    assert (met[3], missed[3]) == pytest.approx(np.array([60, 2]) * (1 - np.exp(-8 * 0.5)), rel=0.002)


@pytest.mark.parametrize(("rise", "kind"), [(40, "tool_contact"), (25, "missed_contact")])
def test_a_learned_contact_must_rise_by_its_least_force(rise, kind):
    learned = {"is_learned_contact": True, "least_force": 30, "tool_force": 20 + rise * during(1, 2)}
    assert [own[0] for own in supervise(place={"task": 1}, may_touch=during(0.5, 2.5), **learned)[1]] == [
        kind
    ]


def test_a_contact_that_is_not_seen_whole_is_never_called_missed():
    assert supervise(may_touch=~during(1, 2))[1] == []
    assert supervise(may_touch=during(1, 2), place={"task": during(0, 1.999)}, least_force=30)[1] == []


@pytest.mark.parametrize(
    ("mass", "start", "kind"),
    [(3.0, 0.5, "missed_pick"), (3.0, 1.5, "dropped_part"), (-3.0, 0.5, "missed_release")],
)
def test_a_part_that_is_not_where_planned_is_named_and_is_no_collision(mass, start, kind):
    out, entries = supervise(np.outer(during(start - DT / 2), -mass * KILOGRAM), change=planned(mass))
    undone = np.argmax(out["undoes"])
    assert entries[0] == entry(kind, start, start + 0.3, 3.0) and T[undone] == entries[0][2]
    assert out[undone].dismisses and out["verdict"][: undone + 1].max() == DISTURBANCE


@pytest.mark.parametrize("torque", [HAND, 3 * KILOGRAM, HAND - 3 * KILOGRAM], ids=["hand", "heavier", "both"])
def test_what_no_drop_explains_is_raised_at_once(torque):
    out, entries = supervise(np.outer(during(1.5, 2), torque), change=planned(3.0))
    assert entries == [] and (out["verdict"] == COLLISION * during(1.5, 2)).all()


def test_a_lift_of_half_the_parts_weight_is_raised_late_and_is_no_drop():
    out, entries = supervise(np.outer(during(1.5), -1.5 * KILOGRAM), change=planned(3.0))
    assert entries == [] and T[np.argmax(out["verdict"] == COLLISION)] == pytest.approx(1.8, abs=2.5 * DT)


def test_a_short_knock_that_looks_like_a_drop_is_raised_in_the_end():
    out, entries = supervise(np.outer(during(1.5, 1.55), -3 * KILOGRAM), change=planned(3.0))
    assert entries == [] and T[out["verdict"] == COLLISION] == pytest.approx([1.8], abs=2.5 * DT)
    assert out[-1].verdict == NORMAL


@pytest.mark.parametrize(("declared_at", "raised_at"), [(1.5, None), (np.inf, 1.7)])
def test_a_weight_is_dismissed_if_it_is_declared_in_time(declared_at, raised_at):
    is_declared = during(declared_at)
    change = {"may_come_early": True, "heaviest": 10, "plan_count": is_declared, "is_open": is_declared}
    out, _ = supervise(np.outer(during(1, min(declared_at + 1.5 * DT, 2)), 3 * KILOGRAM), change=change)
    assert out["dismisses"].any() == (raised_at is None)
    assert next(iter(T[out["verdict"] == COLLISION]), None) == pytest.approx(raised_at, abs=2.5 * DT)


def test_a_span_off_the_task_ends_where_the_arm_came_back_for_good():
    place = {"task": during(0, 0.3) | during(0.5, 0.7) | during(1, 2.8), "is_settled": during(2.5, 2.8)}
    _, entries = supervise(place=place, has_tasks=True)
    assert entries == [entry("off_task", 0.3, 1.0, np.nan), entry("off_task", 2.8, 3.0, np.nan)]
