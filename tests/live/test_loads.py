"""Declared loads reach the sensor and the recording, from a replay, a program, RTDE and Modbus."""

import copy
import math
import pickle
import struct
import threading
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from pymodbus.simulator import DataType, SimData

import feeler
from feeler.errors import SettingError, SourceError
from feeler.live import Outage, Sample, Source, recording
from feeler.live.register_map import RegisterMap
from feeler.live.replay import ReplaySource
from feeler.logs.log import LOADS
from feeler.simulation.controllers import RtdeController
from tests.live.peers import JOINT_TYPES, PATIENCE, closed_port, packet, publish, scripted, wait_until
from tests.live.runs import touched_run
from tests.live.test_modbus import EXAMPLE, ROBOT, UR_WORDS, pymodbus_server, take, words

LOADS_MAP = EXAMPLE.with_name("modbus_loads.toml")
GRIPPER = {"mass": 1.0, "com": [0, 0, 0.04]}
SHAPES = dict(zip(LOADS, [(), (3,), (), (6,)], strict=True))


@pytest.fixture
def steps(monkeypatch):
    """The keywords of each `Sensor.step` that has a time."""
    seen, step = [], feeler.Sensor.step

    def spy(sensor, t, q, **keywords):
        seen.extend([keywords] * math.isfinite(t))
        return step(sensor, t, q, **keywords)

    monkeypatch.setattr(feeler.Sensor, "step", spy)
    return seen


def assert_fed_and_recorded(steps, path, robot, **loads):
    recorded = feeler.read_log(path, robot)
    recorded = recorded[np.isfinite(recorded.t)]
    for key, shape in SHAPES.items():
        if key in loads:
            fed = [step.get(key, np.full(shape, np.nan)) for step in steps]
            np.testing.assert_array_equal(fed, loads[key], err_msg=key)
            np.testing.assert_array_equal(getattr(recorded, key), loads[key], err_msg=key)
        else:
            assert getattr(recorded, key) is None and not any(key in step for step in steps)
    return recorded


class Script(Source):
    """Yields the items of a generator, which runs on the reading thread."""

    def __init__(self, items):
        super().__init__("script", True)
        self.items = items

    def read(self, seconds=math.inf):
        return self.items


def row(number, **loads):
    log = touched_run().log
    return Sample(log.t[number], log.q[number], log.dq[number], log.current[number], **loads)


def test_a_sample_with_loads_is_still_a_tuple_of_six():
    six = 1.0, (2,), (3,), (4,), None, None
    plain, loaded = Sample(*six), Sample(*six, 3.0, tool_contact=0.0)
    t, q, dq, current, torque, wrench = loaded
    assert (t, q, dq, current, torque, wrench) == six == plain == Sample._make(six)
    assert plain._fields == tuple(plain._asdict()) == ("t", "q", "dq", "current", "torque", "base_wrench")
    assert (plain.payload_mass, plain.loads, hash(plain)) == (None, {}, hash(six))
    assert loaded.loads == {"payload_mass": 3.0, "tool_contact": 0.0} and loaded != plain
    for same in (pickle.loads(pickle.dumps(loaded)), copy.deepcopy(loaded), eval(repr(loaded))):
        assert same == loaded
    assert loaded._replace(t=2.0, tool_contact=None) == Sample(2.0, *six[1:], payload_mass=3.0)
    match loaded:
        case Sample(t, _, payload_mass=mass):
            assert (t, mass) == (1.0, 3.0)
    with pytest.raises(AttributeError):
        loaded.payload_mass = 4.0


@pytest.mark.parametrize("name", ["run.csv", "run.parquet"])
def test_a_replay_feeds_and_records_a_logs_loads(steps, tmp_path, name):
    robot, log, *_ = touched_run()
    random = np.random.default_rng(0)
    loads = {key: random.uniform(0, 0.1, (50, *shape)) for key, shape in SHAPES.items()}
    for values in loads.values():
        values[random.random(50) < 0.5] = np.nan
    feeler.Watch(ReplaySource(replace(log[:50], **loads), math.inf), robot, record=tmp_path / name).run()
    assert assert_fed_and_recorded(steps, tmp_path / name, robot, **loads).findings == ()


@pytest.mark.parametrize("name", ["run.csv", "run.parquet"])
def test_a_program_declares_from_its_own_thread_after_rows_are_written(steps, tmp_path, monkeypatch, name):
    monkeypatch.setattr(recording, "_BLOCK_BYTES", 100)
    robot, path, turn = touched_run().robot, tmp_path / name, threading.Semaphore(0)

    def items():
        for number in range(4):
            yield row(number, tool_contact=0.0)
            assert turn.acquire(timeout=PATIENCE)
            if number == 1:
                yield Outage("silence", "nothing came")

    centre = np.array([0, 0, 0.1])
    declared = [
        {"payload_mass": 3, "payload_com": centre},
        {"tool_contact": True, "expected_torque": range(6)},
        {"payload_mass": 0, "payload_com": [math.nan] * 3},
        {},
    ]
    with feeler.Watch(Script(items()), robot, record=path) as watch:
        for update in watch:
            if update.sample:
                wait_until(lambda: f"\n{float(watch.latest.t)}," in path.read_text())
                watch.declare(**declared.pop(0))
                centre[2] = 0.2
                turn.release()
    assert_fed_and_recorded(
        steps,
        path,
        robot,
        payload_mass=[np.nan, 3, 3, 0],
        payload_com=[[np.nan] * 3, *[[0, 0, 0.1]] * 3],
        tool_contact=[0, 0, 1, 1],
        expected_torque=[*[[np.nan] * 6] * 2, *[range(6)] * 2],
    )
    assert list(tmp_path.iterdir()) == [path]


def test_a_source_of_ones_own_may_declare_only_at_changes(steps, tmp_path):
    robot, rows = touched_run().robot, [row(0), row(1, payload_mass=2), row(2), row(3, tool_contact=True)]
    feeler.Watch(Script(iter(rows)), robot, record=tmp_path / "run.csv").run()
    loads = {"payload_mass": [np.nan, 2, np.nan, np.nan], "tool_contact": [np.nan, np.nan, np.nan, 1]}
    assert assert_fed_and_recorded(steps, tmp_path / "run.csv", robot, **loads).findings == ()


@pytest.mark.parametrize(
    ("loads", "cause"),
    [
        ({"payload_mass": 3000}, "grams"),
        ({"payload_mass": -3}, "not its change"),
        ({"payload_mass": "heavy"}, "one finite number"),
        ({"payload_mass": 3, "payload_com": [0, 0, 60]}, "millimetres"),
        ({"payload_com": [0, 0, 0.06]}, "without a mass"),
        ({"expected_torque": 1.0}, "6 finite numbers"),
        ({"expected_torque": [math.inf] * 6}, "6 finite numbers"),
    ],
)
def test_a_wrong_declaration_is_refused_in_the_callers_thread_and_changes_nothing(loads, cause):
    watch = feeler.Watch(Script(iter([row(0)])), touched_run().robot)
    watch.declare(tool_contact=False)
    with pytest.raises(SettingError, match=cause):
        watch.declare(tool_contact=True, **loads)
    assert [update.sample.loads for update in watch] == [{"tool_contact": 0}]


CYCLES = [(1.2, 0.05, 0x0FFF7), (4.2, 0.1, 0x10000), (4.2, 0.1, 0x30008)]


@pytest.mark.parametrize(
    ("settings", "loads"),
    [
        ({}, {}),
        (
            {"controller_payload": True, "contact_output": 3},
            {
                "payload_mass": [1.2, 4.2, 4.2],
                "payload_com": [[0, 0, 0.05], [0, 0, 0.1], [0, 0, 0.1]],
                "tool_contact": [0, 0, 1],
            },
        ),
        (
            {"payload_output": "TO0", "payload_mass": 4, "payload_com": (0, 0, 0.2)},
            {"payload_mass": [1, 4, 4], "payload_com": [[0, 0, 0.04], [0, 0, 0.2], [0, 0, 0.2]]},
        ),
        (
            {"payload_output": "to1:low", "payload_mass": 4, "contact_output": "CO7"},
            {"payload_mass": [4, 4, 1], "tool_contact": [1, 0, 0]},
        ),
    ],
    ids=["nothing unless asked", "the controller's payload", "an output", "an output that is on while low"],
)
@pytest.mark.parametrize("pause", [False, True])
def test_rtde_gives_the_loads_that_are_asked_for(steps, tmp_path, settings, loads, pause):
    robot, log = touched_run().robot.replace(payload=GRIPPER), touched_run().log

    def serve():
        assert controller.wait_for_client(PATIENCE)
        for number, (mass, z, bits) in enumerate(CYCLES):
            controller.payload, controller.payload_cog, controller.digital_outputs = mass, (0, 0, z), bits
            publish(controller, log[number : number + 1])

    with RtdeController() as controller:
        source = feeler.open_source(
            f"rtde://127.0.0.1:{controller.port}", robot, timeout=PATIENCE, **settings
        )
        threading.Thread(target=serve).start()
        with feeler.Watch(source, robot, record=tmp_path / "run.csv", pause=pause) as watch:
            assert [update.t for update in islice(watch, 3)] == log.t[:3].tolist()
    assert_fed_and_recorded(steps, tmp_path / "run.csv", robot, **loads)


def test_the_load_fields_are_the_protocols_bytes_and_an_impossible_payload_is_an_outage():
    def data(t, mass):
        return packet("U", struct.pack(">B23dQ", 1, t, *[0] * 18, mass, 0.01, 0.02, 0.03, 2**63 + 2**17))

    def script(link):
        recipe = packet("O", b"\x01" + JOINT_TYPES + b",DOUBLE,VECTOR3D,UINT64")
        start = packet("S", b"\x01") + data(0, 2.5) + data(1, 2500)
        recipes = packet("O", recipe[3:] + b",NOT_FOUND" * 4), recipe
        for reply in packet("V", b"\x01"), packet("v", struct.pack(">4I", 5, 15, 0, 0)), *recipes, start:
            link.hear()
            link.send(reply)
        link.hold()

    with scripted(script) as (port, links):
        sample, outage = take(f"rtde://127.0.0.1:{port}", 2, controller_payload=True, contact_output="TO1")
    assert links[0].heard[3].endswith(b"actual_current,payload,payload_cog,actual_digital_output_bits")
    assert sample.loads == {"payload_mass": 2.5, "payload_com": (0.01, 0.02, 0.03), "tool_contact": 1}
    assert outage.kind == "impossible_payload"


@pytest.mark.parametrize("version", [(3, 10, 0, 0), (5, 5, 0, 0)])
def test_an_old_controller_has_outputs_but_no_payload(version):
    with RtdeController(version=version) as controller:
        address = f"rtde://127.0.0.1:{controller.port}"
        with pytest.raises(SourceError, match=r"does not give its payload.*3\.11.*5\.5\.1.*--payload-output"):
            take(address, 1, controller_payload=True)
        controller.digital_outputs = 1
        log = touched_run().log[:1]
        threading.Thread(
            target=lambda: controller.wait_for_client(PATIENCE) and publish(controller, log)
        ).start()
        assert take(address, 1, payload_output=0, payload_mass=3)[0].loads == {"payload_mass": 3}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"payload_output": "DO1"}, "needs --payload-mass"),
        ({"payload_mass": 0}, "what --payload-output stands for"),
        ({"payload_output": 0, "payload_mass": 3, "controller_payload": True}, "Choose one"),
        ({"payload_output": 0, "payload_mass": 3000}, "grams"),
        ({"payload_output": 0, "payload_mass": math.nan}, "finite"),
        ({"payload_output": 0, "payload_mass": 3, "payload_com": [0, 0, 60]}, "millimetres"),
        *(({"contact_output": name}, "not an output") for name in ("DO8", "DI0", 18, -1, True, "")),
    ],
)
def test_wrong_rtde_settings_are_explained(settings, cause):
    with closed_port() as port, pytest.raises(SettingError, match=cause):
        feeler.open_source(f"rtde://127.0.0.1:{port}", ROBOT, **settings)


def ur_server(*blocks):
    return pymodbus_server([*blocks, *(words(*block) for block in UR_WORDS.items())])


def test_the_example_adds_loads_to_urs_registers(steps, tmp_path):
    robot = touched_run().robot
    with ur_server(words(128, [4250, 65436, 0, 1100, 0b0100])) as (address, _):
        source = feeler.open_source(address, robot, registers=LOADS_MAP, timeout=PATIENCE)
        with feeler.Watch(source, robot, record=tmp_path / "run.csv") as watch:
            sample = next(iter(watch)).sample
    assert (sample.payload_mass, sample.tool_contact, sample.current[0]) == (4.25, 1, 1.5)
    assert sample.payload_com == pytest.approx([-0.01, 0, 0.11])
    loads = {key: [value] * len(steps) for key, value in sample.loads.items()}
    assert_fed_and_recorded(steps, tmp_path / "run.csv", robot, **loads)


@pytest.mark.parametrize(("word", "mass", "contact"), [(0x8000, 3, 1), (0x7FFF, 0, 0)])
def test_two_flags_in_one_register_and_an_expected_torque(tmp_path, word, mass, contact):
    (tmp_path / "map.toml").write_text(
        'word_order = "high_first"\npayload_flag = { address = 1, bit = 15, mass = 3 }\n'
        "tool_contact = { address = 1, bit = 0, inverted = true }\n"
        'expected_torque = { registers = [2, 4, 6, 8, 10, 12], type = "float32", unit = "Nm" }'
    )
    torque = [1.5, -2.0, 0.0, 4.0, 5.0, 6.25]
    with ur_server(words(1, [word]), SimData(2, values=torque, datatype=DataType.FLOAT32)) as (address, _):
        [sample] = take(address, 1, registers=tmp_path / "map.toml")
    assert sample.loads == {"payload_mass": mass, "tool_contact": contact, "expected_torque": torque}


def test_grams_taken_for_kilograms_fail_the_first_connection(tmp_path):
    (tmp_path / "map.toml").write_text(LOADS_MAP.read_text().replace('"g"', '"kg"'))
    with (
        ur_server(words(128, [4250, 0, 0, 0, 0])) as (address, _),
        pytest.raises(SourceError, match=r"4250 kg.*grams\? Check its `unit`.*register map\.$"),
    ):
        take(address, 1, registers=tmp_path / "map.toml")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("address = 132", "address = 131", "register 131 is used twice"),
        ("bit = 2", "bit = 16", "tool_contact.bit"),
        ("129, ", "", "2 values, but a centre has x, y and z"),
        ('"g"', '"N"', "Choose from kg, g"),
        ('"uint16"', '"float32"', "need `word_order"),
        ("[tool_contact]", "[payload_flag]\nmass = 3", "states the whole payload"),
    ],
)
def test_a_wrong_register_map_is_explained(tmp_path, old, new, cause):
    (tmp_path / "map.toml").write_text(LOADS_MAP.read_text().replace(old, new))
    with pytest.raises(SettingError, match=f"map.toml: .*{cause}"):
        RegisterMap.load(tmp_path / "map.toml", ROBOT)
