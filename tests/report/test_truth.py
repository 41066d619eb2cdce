from feeler.detection.results import Event
from feeler.report.truth import pair_up, tally
from feeler.simulation import Touch


def touch(kind, start, joint=3):
    return Touch(kind, start, start + 1, joint, (0, 0, 0), (3, 0, 4))


def event(kind, start):
    detected = None if kind == "disturbance" else start + 0.125
    return Event(kind, start, detected, None, start + 0.2, 3, "forearm", (3, 4), 1, (0.0,) * 6)


def test_every_touch_and_every_alarm_gets_its_outcome():
    truth = [touch("contact", 1), touch("collision", 4, joint=5), touch("contact", 7)]
    starts = {1: "contact", 1.5: "contact", 4: "contact", 6.8: "contact", 7.2: "disturbance", 9: "collision"}
    pairs = pair_up(truth, [event(kind, start) for start, kind in starts.items()])
    assert [(pair.span[0], pair.outcome) for pair in pairs] == [
        (1, "found"),
        (1, "repeat"),
        (4, "wrong kind"),
        (6.8, "false alarm"),
        (7, "missed"),
        (9, "false alarm"),
    ]
    assert (pairs[0].delay, pairs[0].force) == (0.125, 5)
    assert tally(pairs) == (
        "Found 2 of 3 touches: 1 of the right kind, 1 with the true link among the candidates. "
        "False alarms: 2. Repeats: 1."
    )
