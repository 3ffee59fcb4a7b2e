"""Drives one page of headless Chromium through its DevTools protocol."""

import base64
import json
import os
import select
import shutil
import time
from pathlib import Path
from typing import Any, Self

from harness.errors import HarnessError
from harness.process import Process

TIMEOUT_SECONDS = 90
_OPTIONS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--hide-scrollbars",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.*",
    "--remote-debugging-pipe",
)


class Browser:
    """Can reach only loopback. `directory` takes its profile and logs; `with` closes it.

    with Browser(directory) as browser:
        browser.open("http://127.0.0.1:5557/")
        title = browser.wait_for("document.querySelector('h1')?.textContent")
    """

    def __init__(self, directory: Path, *options: str) -> None:
        program = os.environ.get("CHROMIUM") or shutil.which("chromium")
        if not program:
            raise HarnessError("chromium is not on the PATH: install it, or set CHROMIUM")
        self.problems: list[str] = []
        """Uncaught exceptions, and what the browser logged as errors."""
        self.requests: list[str] = []
        """Every URL that a page asked for."""
        self._last_id = 0
        self._session: str | None = None
        self._input = b""

        directory.mkdir(parents=True, exist_ok=True)
        pipes = [directory / "commands", directory / "answers"]
        for pipe in pipes:
            os.mkfifo(pipe)
        self._commands, self._answers = (os.open(pipe, os.O_RDWR) for pipe in pipes)
        command = [program, *_OPTIONS, f"--user-data-dir={directory / 'profile'}", *options]
        if os.geteuid() == 0:
            command.append("--no-sandbox")  # It does not start as root otherwise.
        redirected = ["sh", "-c", 'exec "$@" 3<commands 4>answers', "sh"]
        self._process = Process([*redirected, *command], directory / "chromium")
        try:
            target = self.call("Target.createTarget", url="about:blank")["targetId"]
            attached = self.call("Target.attachToTarget", targetId=target, flatten=True)
            self._session = attached["sessionId"]
            for domain in ("Runtime", "Log", "Network"):
                self.call(f"{domain}.enable")
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Chromium ends, with all its processes, when its commands do."""
        os.close(self._commands)
        try:
            self._process.wait(TIMEOUT_SECONDS)
        finally:
            os.close(self._answers)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def call(self, method: str, **parameters: object) -> Any:
        """Any method of the protocol, for the page."""
        self._last_id += 1
        message = {"id": self._last_id, "method": method, "params": parameters}
        if self._session:
            message["sessionId"] = self._session
        os.write(self._commands, json.dumps(message).encode() + b"\0")
        while (answer := self._receive()).get("id") != self._last_id:
            self._note(answer.get("method", ""), answer.get("params", {}))
        if "error" in answer:
            raise HarnessError(f"{method} failed: {answer['error']}")
        return answer["result"]

    def open(self, url: str) -> None:
        if error := self.call("Page.navigate", url=url).get("errorText"):
            raise HarnessError(f"cannot open {url}: {error}")

    def evaluate(self, script: str) -> Any:
        """The value of some JavaScript, or of the promise that it gives."""
        answer = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        if "exceptionDetails" in answer:
            raise HarnessError(f"{script} threw {answer['result'].get('description')}")
        return answer["result"].get("value")

    def wait_for(self, script: str) -> Any:
        """Returns the script's first true value."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not (value := self.evaluate(script)):
            if time.monotonic() > deadline:
                page = self.evaluate("document.body?.innerText")
                raise HarnessError(f"gave up waiting for {script}\n{self.problems}\n{page}")
            time.sleep(0.05)
        return value

    def set_screen(self, width: int, height: int, *, dark: bool = False) -> None:
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=1,
            mobile=False,
        )
        scheme = {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}
        self.call("Emulation.setEmulatedMedia", features=[scheme])

    def screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))

    def _receive(self) -> Any:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while b"\0" not in self._input:
            if select.select([self._answers], [], [], 0.5)[0]:
                self._input += os.read(self._answers, 1 << 20)
            elif not self._process.running or time.monotonic() > deadline:
                raise self._process.failure("does not answer")
        message, _, self._input = self._input.partition(b"\0")
        return json.loads(message)

    def _note(self, event: str, details: Any) -> None:
        if event == "Network.requestWillBeSent":
            self.requests.append(details["request"]["url"])
        elif event == "Runtime.exceptionThrown":
            thrown = details["exceptionDetails"]
            self.problems.append(thrown.get("exception", {}).get("description", thrown["text"]))
        elif event == "Log.entryAdded" and details["entry"]["level"] == "error":
            self.problems.append(details["entry"]["text"])
