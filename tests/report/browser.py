"""Headless Chromium for the reports' tests, driven over its DevTools pipe."""

import base64
import json
import os
import re
import select
import subprocess
import zlib

import numpy as np

_FLAGS = (
    "--headless --disable-gpu --enable-unsafe-swiftshader --disable-quic --no-first-run --disable-sync "
    "--disable-background-networking --disable-component-update --hide-scrollbars --remote-debugging-pipe"
)
_PATIENCE = 60  # [s]
_MARKS = """Object.fromEntries([...document.querySelectorAll(".plot")].map((plot) => [
    plot.id,
    [...plot.querySelectorAll(".cartesianlayer .trace path, .gl-container canvas")]
        .map((mark) => mark.getBoundingClientRect()).filter((box) => box.width + box.height > 0).length,
]))"""
# What passes the edge of the page, of its plot or of its own box. Only on a screen can a box scroll.
_PAST_THE_EDGE = """(width, isPaper) =>
[...document.querySelectorAll(":is(header, main, footer) *")].filter((one) => {
    const plot = one.parentElement.closest(".plot"), box = one.getBoundingClientRect();
    if (plot ? !one.matches("svg.main-svg, canvas, text") : one.matches("svg *")) return false;
    if (!box.width || (!plot && !isPaper && one.closest(".scroll *, .scroll"))) return false;
    const { left, right } = plot?.getBoundingClientRect() ?? { left: 0, right: width };
    const spills = !plot && one.clientWidth && one.scrollWidth > one.clientWidth + 1;
    return spills || box.left < left - 1 || box.right > right + 1;
}).map((one) => `${one.closest("[id]:not(.plot *)")?.id} ${one.tagName} ${one.textContent.slice(0, 40)}`)"""
_PLOTS_FIT = """new Promise(function wait(done) {
    const fits = ({ _fullLayout: own, clientWidth, clientHeight }) =>
        Math.hypot(own.width - clientWidth, own.height - clientHeight) <= 2;
    [...document.querySelectorAll(".plot")].every(fits) ? done() : setTimeout(wait, 20, done);
})"""
_A4 = {"paperWidth": 8.27, "paperHeight": 11.69, "marginLeft": 0.51, "marginRight": 0.51}  # [inch]
_A4_WIDTH = 696  # [px] between those margins.
# Chromium tells of the change of medium once it has laid out the pages.
_WHEN_PRINTED = f"""(printed = null, medium = matchMedia("print")).onchange = ({{ matches }}) => {{
    if (matches) printed = ({_PAST_THE_EDGE})({_A4_WIDTH}, true);
}}"""


def printed_pixels(pdf):
    """Return the colours (pixels, 3) of the pictures in a PDF. Only 3D views are printed as pictures."""
    starts = re.finditer(rb"/Subtype /Image[^>]*(/DeviceRGB|/ICCBased)[^>]*/FlateDecode[^>]*>> stream\n", pdf)
    pictures = b"".join(zlib.decompressobj().decompress(pdf[start.end() :]) for start in starts)
    return np.frombuffer(pictures, np.uint8).reshape(-1, 3).astype(int)


class Browser:
    """One tab. `problems` holds the script errors and network requests of the page that is open."""

    def __init__(self, chromium, profile):
        flags = [*_FLAGS.split(), f"--user-data-dir={profile}", *(["--no-sandbox"] * (os.geteuid() == 0))]
        # Chromium reads commands from descriptor 3, and answers on 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", chromium, *flags]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self._unread, self._calls, self._tab, self._loaded = b"", 0, {}, False
        self.problems, self._home = [], "about:blank"
        target = self.call("Target.createTarget", url="about:blank")
        self._tab = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def open(self, path, width=1280, height=900):
        """Load a report, check that it drew every plot and fits the window, and return the plots' ids."""
        self.visit(path.resolve(strict=True).as_uri(), width, height)
        marks = self.run(_MARKS)
        assert all(marks.values()), f"empty plots among {marks}"
        assert self.run("document.documentElement.scrollWidth") <= width
        return list(marks)

    def visit(self, url, width=1280, height=900):
        """Load a page. One that is served may ask its own server for more."""
        self._set_window(width, height)
        self._home = url
        self.problems, self._loaded = [], False
        self.call("Page.navigate", url=url)
        while not self._loaded:
            self._receive()

    def run(self, expression):
        """Return the value of a JavaScript expression, once the page has drawn what it was asked to."""
        waiting = f"drawn.then(() => ({expression}))"
        answer = self.call("Runtime.evaluate", expression=waiting, awaitPromise=True, returnByValue=True)
        assert "exceptionDetails" not in answer, answer["exceptionDetails"]
        assert not self.problems, self.problems
        return answer["result"].get("value")

    def check_edges(self):
        """Check that nothing passes the open page's edge on A4, on a laptop or on a phone. Return the PDF."""
        self.run(_WHEN_PRINTED)
        pdf = base64.b64decode(self.call("Page.printToPDF", **_A4)["data"])
        assert (found := self.run("printed")) == [], f"on paper: {found}"
        for width in sorted((1280, 390), key=lambda width: width != self._width):
            self._set_window(width, 800)
            self.run(_PLOTS_FIT)
            assert (found := self.run(f"({_PAST_THE_EDGE})({width}, false)")) == [], f"at {width} px: {found}"
        return pdf

    def point(self, action, x, y, count=1):
        """Do "Moved", "Pressed" or "Released" with the mouse, at a place in the window [px]."""
        self.call(
            "Input.dispatchMouseEvent", type=f"mouse{action}", button="left", clickCount=count, x=x, y=y
        )

    def press(self, key):
        """Press a key, named as `KeyboardEvent.key` names it."""
        for action in ("keyDown", "keyUp"):
            self.call(
                "Input.dispatchKeyEvent", type=action, key=key, windowsVirtualKeyCode=9 * (key == "Tab")
            )

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))

    def call(self, method, **params):
        """Send a DevTools command, and return its result."""
        self._calls += 1
        message = {"id": self._calls, "method": method, "params": params} | self._tab
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        while (answer := self._receive()).get("id") != self._calls:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def close(self):
        self._process.terminate()
        self._process.communicate(timeout=_PATIENCE)

    def _set_window(self, width, height):
        self._width, size = width, {"width": width, "height": height}
        self.call("Emulation.setDeviceMetricsOverride", deviceScaleFactor=1, mobile=False, **size)

    def _is_foreign(self, url):
        return url.startswith("http") and not url.startswith(self._home)

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], _PATIENCE)[0], "Chromium does not answer"
            more = self._process.stdout.read(1 << 20)
            assert more, "Chromium has quit"
            self._unread += more
        text, _, self._unread = self._unread.partition(b"\0")
        message = json.loads(text)
        event, details = message.get("method"), message.get("params")
        self._loaded |= event == "Page.loadEventFired"
        if (
            event == "Runtime.exceptionThrown"
            or (event == "Runtime.consoleAPICalled" and details["type"] == "error")
            or (event == "Log.entryAdded" and details["entry"]["level"] == "error")
            or (event == "Network.requestWillBeSent" and self._is_foreign(details["request"]["url"]))
        ):
            self.problems.append(details)
        return message
