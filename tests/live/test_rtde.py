"""The RTDE client, against the protocol's bytes."""

import struct
import time
from itertools import islice

import pytest
from hypothesis import given, strategies as st

from feeler.errors import SourceError
from feeler.live import rtde_wire as wire
from feeler.live.rtde import RtdeSource
from feeler.live.slider import Slider
from feeler.live.source import Sample
from feeler.simulation.controllers import RtdeController
from tests.live.peers import JOINT_TYPES, PATIENCE, closed_port, data, packet, scripted

VALUES = [place / 7 - 1 for place in range(18)]
TEXT = packet("M", b"\x05hello\x02UR\x02")
FIELDS = b"timestamp,actual_q,actual_qd,actual_current"


def source_at(port, **settings):
    return RtdeSource("127.0.0.1", port, timeout=PATIENCE, **settings)


def sample(t):
    return Sample(t, tuple(VALUES[:6]), tuple(VALUES[6:12]), tuple(VALUES[12:]))


def take(source, count):
    return list(islice(source, count))


def test_a_recipe_and_its_reply_are_the_published_bytes():
    request = wire.packet(wire.OUTPUTS, struct.pack(">d", 500) + wire.listed(["timestamp", "actual_q"]))
    assert request == bytes.fromhex("00 1d 4f 40 7f 40 00 00 00 00 00") + b"timestamp,actual_q"
    assert wire.packet(wire.PAUSE) == bytes.fromhex("00 03 50")
    splitter = wire.Splitter()
    splitter.add(bytes.fromhex("00 13 4f 01") + b"DOUBLE,VECTOR6D")
    [(kind, payload)] = splitter
    assert (kind, payload[0], wire.names_in(payload[1:])) == (79, 1, ["DOUBLE", "VECTOR6D"])
    assert len(data(0, *VALUES)) == 156


@pytest.mark.parametrize(
    ("major", "rate", "asked"),
    [(5, None, "407f4"), (10, None, "407f4"), (3, None, "405f4"), (5, 125, "405f4")],
)
def test_the_opening_is_the_published_bytes_and_nothing_else_is_written(major, rate, asked):
    with scripted(lambda link: (link.greet(data(1.5, *VALUES), major=major), link.hold())) as (port, links):
        assert take(source_at(port, rate=rate), 1) == [sample(1.5)]
    recipe = bytes.fromhex("00364f" + asked.ljust(16, "0")) + FIELDS
    wished = b"\x00\x71" + recipe[2:] + b",target_speed_fraction,speed_scaling,robot_mode,safety_mode"
    opening = map(bytes.fromhex, ("0005560002", "000376"))
    assert links[0].heard == [*opening, wished, recipe, b"\x00\x03\x53", b""]


def test_the_slider_packet_is_the_published_bytes():
    def script(link):
        link.greet(data(0, *VALUES, 0.75), slider=b"\x01UINT32,DOUBLE")
        link.hear()

    with scripted(script) as (port, links):
        source = source_at(port)
        slider = Slider(source)
        for _ in islice(source, 1):
            slider.look(0.0, True)
            slider.follow(0.25)
    assert slider.found == 0.75
    assert links[0].heard[4] == b"\x00\x2aIspeed_slider_mask,speed_slider_fraction"
    assert links[0].heard[-1] == bytes.fromhex("00 10 55 01 00 00 00 01 3f d0 00 00 00 00 00 00")


@given(st.lists(st.integers(0, 500)))
def test_packets_come_out_whole_however_they_are_cut(cuts):
    packets = [data(0, *VALUES), TEXT, packet("S"), data(1, *VALUES), data(2, *VALUES)]
    stream, splitter, found = b"".join(packets), wire.Splitter(), []
    for start, stop in zip([0, *sorted(cuts)], [*sorted(cuts), None], strict=True):
        splitter.add(stream[start:stop])
        found += splitter
    assert found == [(one[2], one[3:]) for one in packets]


def test_split_and_joined_packets_and_text_between_them_lose_no_sample():
    def script(link):
        link.greet(*(data(t, *VALUES) for t in range(1000)), TEXT)
        for byte in data(1000, *VALUES) + TEXT:
            link.send(bytes([byte]))
            time.sleep(0.0005)
        link.send(data(1001, *VALUES))
        link.hold()

    with scripted(script) as (port, _):
        assert take(source_at(port), 1002) == [sample(t) for t in range(1002)]


def test_data_may_come_before_the_reply_to_start():
    early = TEXT + data(0, *VALUES) + bytes.fromhex("00045301")
    with scripted(lambda link: (link.greet(data(1, *VALUES), started=early), link.hold())) as (port, _):
        assert take(source_at(port), 2) == [sample(0), sample(1)]


ACCEPTED = [packet("V", b"\x01"), packet("v", struct.pack(">4I", 5, 1, 0, 0))]


@pytest.mark.parametrize(
    ("replies", "cause"),
    [
        ([TEXT + packet("V", b"\x00")], "does not speak RTDE version 2.*hello"),
        ([b"Connected: Universal Robots Dashboard Server\n"], "this is not RTDE.*Check the address"),
        ([b""], "closed the connection"),
        ([*ACCEPTED, packet("O", b"\x00DOUBLE,VECTOR6D,VECTOR6D,NOT_FOUND")], "has no actual_current"),
        ([*ACCEPTED, packet("O")], "other types"),
        ([*ACCEPTED, packet("O", b"\x01" + JOINT_TYPES), packet("S", b"\x00")], "will not start"),
    ],
)
def test_a_first_connection_that_fails_is_explained(replies, cause):
    def script(link):
        for reply in replies:
            link.hear()
            link.send(reply)

    with scripted(script) as (port, _), pytest.raises(SourceError, match=f"127.0.0.1:{port}.*{cause}"):
        take(source_at(port), 1)


def test_nobody_listening_and_too_high_a_rate_are_explained():
    with closed_port() as port, pytest.raises(SourceError, match=r"cannot connect \(Connection refused"):
        take(source_at(port), 1)
    with RtdeController(version=(3, 15, 0, 0)) as cb3, pytest.raises(SourceError, match="125 Hz at most"):
        take(source_at(cb3.port, rate=500), 1)
