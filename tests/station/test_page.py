"""The live page, in Chromium and against clients that misbehave."""

import http.client
import json
import socket
from contextlib import ExitStack

import pytest

from feeler.live.listening import MOST_CLIENTS
from tests.live.peers import wait_until
from tests.station.cell import Cell

PAINTED = """(() => {
  const canvas = document.getElementById("cell");
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const pixels = new Set(new Uint32Array(data.buffer));
  return [0xffc4b6a9, 0xffd1975f, 0xff3a2fcf].flatMap((colour, kind) => (pixels.has(colour) ? [kind] : []));
})()"""


@pytest.mark.parametrize("width", [1280, 390])
def test_it_shows_the_cell_and_says_when_feeler_is_gone(tmp_path, browser, awkward, width):
    def text(name):
        return browser.run(f"document.getElementById('{name}').innerText")

    def kinds():
        """Which of the arm's, a person's and a collision's colour are on the canvas."""
        return set(browser.run(PAINTED))

    with Cell(tmp_path, with_people=True, outputs={"page": True}, people={"timeout": 2.0}) as cell:
        with cell.running():
            cell.until(speed=1000)
            browser.visit(f"http://127.0.0.1:{cell.page_port}/", width)
            wait_until(lambda: (text("state"), text("speed"), kinds()) == ("normal", "100 %", {0}))
            cell.people = {awkward: (0.9, 0)}
            wait_until(lambda: awkward in text("reason") and text("speed") == "0 %" and kinds() == {0, 1})
            cell._felt = cell.push = 4.0
            wait_until(lambda: text("state") == "collision" and 2 in kinds() and "reset" in text("advice"))
            assert "collision on link" in text("touch") and "collision begins" in text("events")
            assert browser.run("document.querySelectorAll('.gauge.over').length") >= 1
            assert browser.run("document.querySelectorAll('#injected, button, input').length") == 0
            assert browser.run("document.documentElement.scrollWidth") <= width
        state = {"expression": "document.getElementById('state').innerText"}
        wait_until(lambda: browser.call("Runtime.evaluate", **state)["result"]["value"] == "no data")
        browser.visit("about:blank")


def test_it_takes_nothing_and_no_client_keeps_another_out(tmp_path):
    def ask(method, path, **headers):
        link = http.client.HTTPConnection("127.0.0.1", cell.page_port)
        link.request(method, path, headers=headers)
        reply = link.getresponse()
        return reply.status, reply.read()

    with Cell(tmp_path, outputs={"page": True}) as cell, cell.running(), ExitStack() as clients:
        cell.until(speed=1000)
        nonsense = [
            b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n" * 5,
            b"\xff" * 9000,
            b"GET /",
            b"",
            bytes.fromhex("000100000006010300000004") * 700,
        ]
        for number in range(2 * MOST_CLIENTS):
            for port in cell.page_port, cell.plc_port:
                clients.enter_context(socket.create_connection(("127.0.0.1", port))).sendall(
                    nonsense[number % 5]
                )
            cell.read()
        assert json.loads(ask("GET", "/status")[1])["state"] == "normal"
        assert [
            ask(*request)[0] for request in [("POST", "/status"), ("GET", "/reset"), ("GET", "/../arm.toml")]
        ] == [501, 404, 404]
        assert ask("GET", "/status", Host="elsewhere.example")[0] == 403
        cell.until(speed=1000)
