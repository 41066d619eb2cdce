"""Live poses: noise, lost points, jumps, and people who leave or vanish."""

import numpy as np
import pytest

import feeler
from feeler.people.crowd import Crowd
from feeler.people.outline import outline
from feeler.robot.shapes import segment_distance
from tests.safety.standing import standing
from tests.station.cell import POSE, SAFETY

ROBOT, FRAME = feeler.load_robot("ur5e"), 1 / 30
SQUARE = [(0.5, -4), (4, -4), (4, 4), (0.5, 4)]


def permitted(pose, **safety):
    return feeler.SpeedGovernor(ROBOT, SAFETY | safety, "ssm").limit(POSE, np.zeros(6), [pose]).permitted


def follow(crowd, frames):
    """Return the doubt after each frame, which is {name: x} or {name: keypoints}."""
    shown = ({name: standing(x) if np.isscalar(x) else x for name, x in own.items()} for own in frames)
    return [crowd.update(count * FRAME, people).doubt for count, people in enumerate(shown)]


def test_noise_does_not_stop_the_arm_for_someone_who_stands():
    governor, random = feeler.SpeedGovernor(ROBOT, SAFETY, "ssm"), np.random.default_rng(0)
    frames = [{name: random.normal(point, 0.02) for name, point in standing(1.6).items()} for _ in range(90)]

    def speeds(frames, **options):
        tracker = feeler.PoseTracker(ROBOT, 1.75, **options)
        poses = [tracker.update(count * FRAME, frame) for count, frame in enumerate(frames)]
        return np.array([governor.limit(POSE, np.zeros(6), [pose]).permitted for pose in poses[10:]])

    true, smooth, raw = speeds([standing(1.6)] * 12)[-1], speeds(frames), speeds(frames, smoothing=0)
    assert (raw < 0.5 * true).mean() > 0.2
    assert smooth.min() > 0.5 * true
    assert smooth.max() < 1.1 * true


def test_a_steady_walk_is_followed_with_no_lag():
    tracker = feeler.PoseTracker(ROBOT, 1.75)
    pose = [tracker.update(count * FRAME, standing(4 - 1.2 * count * FRAME)) for count in range(31)][-1]
    assert pose.segments["position"][0, 0] == pytest.approx(2.8, abs=1e-6)
    assert pose.segments["velocity"][:, 0] == pytest.approx(-1.2, abs=1e-3)


def test_a_keypoint_at_the_origin_is_lost():
    poses = []
    for lost in [0, 0, 0], [np.nan] * 3:
        tracker = feeler.PoseTracker(ROBOT, 1.75)
        poses += [[tracker.update(k * FRAME, standing(3) | {"left_wrist": lost}) for k in range(9)][-1]]
    assert poses[0].segments.tobytes() == poses[1].segments.tobytes()
    assert permitted(poses[0]) > 0


def test_a_jump_stops_the_arm_for_a_second():
    doubts = follow(Crowd(ROBOT, 1.75), [{"a": 1.2}] * 10 + [{"a": 4.2}] * 40)
    assert [bool(doubt) for doubt in doubts].index(True) == 10
    assert "jumped" in doubts[38]
    assert doubts[42:] == [None] * 8


@pytest.mark.parametrize(
    ("view", "last", "stops"),
    [(None, 3.5, False), (None, 1.5, True), (SQUARE, 3.7, False), (SQUARE, 3.0, True), (SQUARE, 0.9, True)],
)
def test_leaving_at_the_edge_stops_nothing_and_vanishing_inside_does(view, last, stops):
    walk = [{"a": x} for x in np.arange(0.8, last, FRAME)]
    doubts = follow(crowd := Crowd(ROBOT, 1.75, view), walk + [{}] * 100)
    assert not any(doubts[: len(walk)])
    assert {bool(doubt) for doubt in doubts[len(walk) :]} == {stops}
    crowd.forget_vanished()
    assert crowd.update(100.0, {}).doubt is None


def test_who_vanished_may_come_back_under_another_name_but_a_newcomer_at_the_edge_is_not_them():
    doubts = follow(
        Crowd(ROBOT, 1.75), [{"a": 1.2}] * 5 + [{}] * 90 + [{"b": 4.0}] * 5 + [{"b": 4.0, "c": 1.3}] * 5
    )
    assert [bool(doubt) for doubt in doubts] == [False] * 5 + [True] * 95 + [False] * 5


@pytest.mark.parametrize(
    "people",
    [
        {"a": {name: 100 * np.array(point) for name, point in standing(1.2).items()}},
        {"a": {"pelvis": [1200.0, 0, 130]}},
        {"a": {"pelvis": [0, 0, 0]}},
        {"a": {}},
        *(
            {"a": {name: unit * np.array(point) for name, point in standing(1.2).items()}}
            for unit in (3.28, 0.001)
        ),
        {str(number): 3.0 + number for number in range(13)},
    ],
    ids=["centimetres", "millimetres", "all_lost", "no_keypoints", "feet", "kilometres", "too_many"],
)
def test_a_frame_that_cannot_be_meant_is_no_empty_cell(people):
    assert all(follow(Crowd(ROBOT, 1.75), [people] * 3))


def test_someone_else_far_off_does_not_stand_for_who_is_hidden():
    assert all(follow(Crowd(ROBOT, 1.75, SQUARE), [{"a": 0.9}] * 5 + [{}] * 90 + [{"b": 3.3}] * 5)[5:])


@pytest.mark.parametrize("kept", "ab")
def test_one_body_under_two_names_has_not_vanished_but_one_behind_another_has(kept):
    assert not any(
        follow(Crowd(ROBOT, 1.75), [{"a": 1.2}] * 5 + [{"a": 1.2, "b": 1.25}] * 2 + [{kept: 1.2}] * 5)
    )
    closing = [{"a": 1.2, "b": x} for x in np.arange(1.8, 1.25, -0.03)]
    assert follow(Crowd(ROBOT, 1.75), [*closing, {kept: 1.2}])[-1]


def test_a_name_that_has_left_is_doubted_when_it_is_used_again_with_no_keypoints():
    doubts = follow(Crowd(ROBOT, 1.75), [{"a": 4.0}] * 3 + [{"a": {}}, {}, {"a": {}}])
    assert list(map(bool, doubts)) == [False] * 5 + [True]


def test_a_lone_hand_stands_for_a_whole_body():
    tracker = feeler.PoseTracker(ROBOT, 1.75)
    assert permitted(tracker.update(0.0, {"left_wrist": [2.2, 0, 0.2]})) == 0


def test_the_outline_holds_all_the_flesh():
    pose = feeler.PoseTracker(ROBOT, 1.75).update(0.0, standing(2) | {"left_wrist": [1.75, -0.3, 0.3]})
    body, (ends, radii) = outline(pose), pose.capsules
    tips = ends.reshape(-1, 1, 1, 3).repeat(2, axis=2)
    room = body.radii - segment_distance(*np.broadcast_arrays(tips, body.ends)) - radii.repeat(2)[:, None]
    assert room.max(axis=1).min() > -1e-9
    assert body.radii.max() < 0.22
