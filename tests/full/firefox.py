"""Debian's Firefox, driven over WebDriver BiDi, since Playwright drives only its own build."""

import itertools
import json
import re
import subprocess
from contextlib import contextmanager

# Nothing but the page under test may be fetched. Loopback never goes through a proxy.
SETTINGS = {"network.dns.disabled": True, "network.proxy.type": 0, "fission.autostart": False}
WAITING = """new Promise((done, fail) => {
  const start = performance.now();
  (function look() {
    if (CONDITION) done(true);
    else if (performance.now() - start > 60000) fail(new Error("timed out"));
    else setTimeout(look, 30);
  })();
})"""


class Firefox:
    """`problems` has the errors that its pages have raised or logged."""

    def __init__(self, connection):
        self._connection, self._numbers, self.problems = connection, itertools.count(), []
        self._call("session.new", capabilities={})
        self._call("session.subscribe", events=["log.entryAdded"])
        self._tab = self._call("browsingContext.getTree")["contexts"][0]["context"]

    def _call(self, method, **params):
        number = next(self._numbers)
        self._connection.send(json.dumps({"id": number, "method": method, "params": params}))
        while (reply := json.loads(self._connection.recv(90))).get("id") != number:
            if reply.get("params", {}).get("level") == "error":
                self.problems.append(reply["params"]["text"])
        assert reply["type"] == "success", reply
        return reply["result"]

    def run(self, expression):
        target = {"context": self._tab}
        found = self._call(
            "script.evaluate", expression=expression, target=target, awaitPromise=True
        )
        assert found["type"] == "success", (expression, found["exceptionDetails"], self.problems)
        return found["result"].get("value")

    def wait_for(self, selector):
        self.run(WAITING.replace("CONDITION", f"document.querySelector({json.dumps(selector)})"))

    def open(self, url):
        for each in ("about:blank", url):
            self._call("browsingContext.navigate", context=self._tab, url=each, wait="complete")
        self.wait_for("html[data-ready]")


@contextmanager
def firefox(profile):
    from websockets.sync.client import connect

    settings = (f'user_pref("{key}", {json.dumps(value)});\n' for key, value in SETTINGS.items())
    (profile / "user.js").write_text("".join(settings))
    command = ["firefox-esr", "--headless", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen([*command, "about:blank"], stderr=subprocess.PIPE, text=True) as process:
        try:
            found = (re.search(r"BiDi listening on (\S+)", line) for line in process.stderr)
            address = next(filter(None, found))[1]
            with connect(f"{address}/session", proxy=None, max_size=None) as connection:
                yield Firefox(connection)
        finally:
            process.terminate()
