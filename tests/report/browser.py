"""Headless Chromium for the reports' tests, driven over its DevTools pipe."""

import base64
import json
import os
import select
import subprocess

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
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=1,
            mobile=False,
        )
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
