"""A tab of the system's Firefox, driven by WebDriver BiDi, which Firefox speaks itself. It needs no geckodriver."""

import json
import os
import re
import shutil
import subprocess
import time
from contextlib import ExitStack

import pytest
from websockets.sync.client import connect

PATIENCE = 60  # Seconds.
KEYS = {"Space": " ", "ArrowLeft": "\ue012", "ArrowRight": "\ue014", "Home": "\ue011", "End": "\ue010"}
OFFLINE = 'user_pref("network.dns.disabled", true);'  # Or Firefox would call its makers. 127.0.0.1 needs no look-up.


class Tab:
    def __init__(self, socket):
        self.socket, self.sent, self.faults = socket, 0, []
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded"])
        self.context = self.send("browsingContext.create", type="tab")["context"]
        self.send("browsingContext.setViewport", context=self.context, viewport={"width": 1360, "height": 860})

    def send(self, method, **params):
        """Errors that the page logs meanwhile go to `faults`."""
        self.sent += 1
        self.socket.send(json.dumps({"id": self.sent, "method": method, "params": params}))
        while (reply := json.loads(self.socket.recv(PATIENCE))).get("id") != self.sent:
            if reply["params"].get("level") == "error":
                self.faults.append(reply["params"]["text"])
        assert reply["type"] == "success", reply
        return reply["result"]

    def visit(self, address):
        """Firefox logs an error for each request that is cut off by leaving a page. Those are no faults."""
        before = len(self.faults)
        self.send("browsingContext.navigate", context=self.context, url="about:blank", wait="complete")
        del self.faults[before:]
        self.send("browsingContext.navigate", context=self.context, url=address, wait="complete")

    def back(self):
        self.send("browsingContext.traverseHistory", context=self.context, delta=-1)

    def evaluate(self, expression):
        """The expression may use `await`. Its value comes back through JSON."""
        script = f"(async () => JSON.stringify(({expression}) ?? null))()"
        answer = self.send("script.evaluate", expression=script, target={"context": self.context}, awaitPromise=True)
        assert answer["type"] == "success", answer["exceptionDetails"]["text"]
        return json.loads(answer["result"]["value"])

    def until(self, expression, wanted=True):
        deadline = time.monotonic() + PATIENCE
        while (found := self.evaluate(expression)) != wanted:
            assert time.monotonic() < deadline, f"{expression} is {found!r}, not {wanted!r}"
            time.sleep(0.05)

    def text(self, selector):
        return self.evaluate(f"{_find(selector)}.textContent")

    def colour(self, selector, y, x):
        """At a share of a canvas's height and width, once the page has drawn."""
        self.evaluate("await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)))")
        read = f'(c) => [...c.getContext("2d").getImageData({x} * c.width, {y} * c.height, 1, 1).data]'
        return self.evaluate(f"({read})({_find(selector)})")[:3]

    def click(self, selector, *places):
        """In the middle, or at a place `(y, x)` given as shares of the element. With more places, it is a drag."""
        box = self.evaluate(f"{_find(selector)}.getBoundingClientRect()")
        first, *rest = (
            {"type": "pointerMove", "x": round(box["x"] + x * box["width"]), "y": round(box["y"] + y * box["height"])}
            for y, x in places or [(0.5, 0.5)]
        )
        self._act("pointer", [first, {"type": "pointerDown", "button": 0}, *rest, {"type": "pointerUp", "button": 0}])

    def press(self, key):
        self._act("key", [{"type": kind, "value": KEYS.get(key, key)} for kind in ("keyDown", "keyUp")])

    def _act(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self.send("input.performActions", context=self.context, actions=[source])


def _find(selector):
    return f"document.querySelector({json.dumps(selector)})"


@pytest.fixture
def firefox(tmp_path_factory):
    """A `Tab`. The test fails if its page logs an error."""
    program = os.environ.get("FIREFOX") or shutil.which("firefox-esr") or shutil.which("firefox")
    if not program and not os.environ.get("CI"):
        pytest.skip("needs Firefox on the PATH, or in $FIREFOX")
    profile = tmp_path_factory.mktemp("firefox")
    (profile / "user.js").write_text(OFFLINE)
    command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    with ExitStack() as stack, (profile / "log").open("w") as log:
        process = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
        stack.callback(process.terminate)
        address = _address_in(profile / "log", process)
        tab = Tab(stack.enter_context(connect(f"{address}/session", max_size=None, open_timeout=PATIENCE)))
        yield tab
    assert not tab.faults, tab.faults


def _address_in(log, process):
    deadline = time.monotonic() + PATIENCE
    while not (found := re.search(r"listening on (ws://\S+)\n", log.read_text())):
        assert process.poll() is None and time.monotonic() < deadline, f"Firefox did not start: {log.read_text()}"
        time.sleep(0.1)
    return found[1]
