"""Drives one headless Chromium through its DevTools pipe."""

import json
import os
import select
import shutil
import subprocess
from pathlib import Path
from typing import Any

PATIENCE = 120
PROGRAM = shutil.which("chromium") or shutil.which("google-chrome")
KEY_CODES = {"Tab": 9, "Enter": 13, "End": 35, "Home": 36, "ArrowLeft": 37, "ArrowRight": 39, "ArrowDown": 40}


class Chromium:
    """It can reach no address but `server`, a port of localhost."""

    def __init__(self, profile: Path, server: int | None = None):
        (commands, self.commands), (self.answers, answers) = os.pipe(), os.pipe()
        rules = (f"MAP localhost:{server} 127.0.0.1:{server}, " if server else "") + "MAP * ~NOTFOUND"
        options = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--no-proxy-server"]
        options += ["--remote-debugging-pipe", f"--user-data-dir={profile}", f"--host-resolver-rules={rules}"]
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", PROGRAM, *options],
            stdin=commands,
            stdout=answers,
        )
        os.close(commands)
        os.close(answers)
        self.unread = b""
        self.events: list[dict] = []
        self.count = 0
        self.session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def close(self) -> None:
        os.close(self.commands)
        os.close(self.answers)
        self.process.wait(PATIENCE)

    def receive(self) -> dict:
        while b"\0" not in self.unread:
            more = os.read(self.answers, 1 << 20) if select.select([self.answers], [], [], PATIENCE)[0] else b""
            assert more, "Chromium does not answer"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method: str, **parameters: Any) -> dict:
        self.count += 1
        request = {"id": self.count, "method": method, "params": parameters} | self.session
        os.write(self.commands, json.dumps(request).encode() + b"\0")
        while (message := self.receive()).get("id") != self.count:
            pass
        assert "result" in message, message
        return message["result"]

    def seen(self, method: str) -> list[dict]:
        return [event["params"] for event in self.events if event["method"] == method]

    def evaluate(self, expression: str) -> Any:
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def settle(self) -> None:
        self.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def open(self, url: str, width: int = 1200, scheme: str = "light", settles: bool = True) -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=800, deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.events.clear()
        self.call("Page.navigate", url=url)
        while not self.seen("Page.loadEventFired"):
            self.receive()
        if settles:
            self.settle()

    def complaints(self) -> list[dict]:
        """Errors of scripts, and whatever the page's policy has blocked."""
        return self.seen("Runtime.exceptionThrown") + self.seen("Log.entryAdded")

    def texts(self, selector: str) -> list[str]:
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map((node) => node.textContent)")

    def type(self, selector: str, text: str) -> None:
        self.evaluate(f"document.querySelector({json.dumps(selector)}).select()")
        self.call("Input.insertText", text=text)

    def press(self, *keys: str) -> None:
        for key in keys:
            for kind in ("keyDown", "keyUp"):
                self.call("Input.dispatchKeyEvent", type=kind, key=key, windowsVirtualKeyCode=KEY_CODES[key])
