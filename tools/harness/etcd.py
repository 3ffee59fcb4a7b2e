"""Runs etcd, and reads and writes its keys through the JSON gateway."""

import base64
import json
import platform
import shutil
import signal
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any

from harness.broker import START_TIMEOUT_SECONDS
from harness.errors import HarnessError
from harness.lifetime import Startable
from harness.network import LOOPBACK, Address, PortBlock
from harness.process import Process
from harness.toolchains import debian_program

_CALL_TIMEOUT_SECONDS = 5
# Before release 3.5 it starts on other processors only when told that it may.
_ENVIRONMENT = {"ETCD_UNSUPPORTED_ARCH": "arm64"} if platform.machine() == "aarch64" else {}


def etcd_program() -> Path:
    return debian_program("etcd-server", "etcd")


def _encode(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def _range(prefix: str) -> dict[str, str]:
    return {"key": _encode(prefix), "range_end": _encode(prefix[:-1] + chr(ord(prefix[-1]) + 1))}


class Etcd(Startable):
    """A cluster of `size` servers with default timing, whose ports stay the same across restarts.

    `with` starts it, and at the end kills it. A method that takes `servers` acts on those, by
    number, or on all if none is named. `host` and `prefix` are as for a `Broker`.
    """

    def __init__(
        self, directory: Path, size: int = 1, *, host: str = LOOPBACK, prefix: Sequence[str] = ()
    ) -> None:
        self.directory = directory.resolve()
        self.directory.mkdir(parents=True, exist_ok=True)
        self._command = [*prefix, str(etcd_program())]
        self._ports = PortBlock()
        self.addresses = [Address(host, self._ports[2 * n]) for n in range(size)]
        self._peer_urls = [f"http://{host}:{self._ports[2 * n + 1]}" for n in range(size)]
        self._processes: dict[int, Process] = {}
        self._runs = 0
        self.options: dict[str, object] = {}  # For each start, in place of the usual ones.

    @property
    def endpoints(self) -> str:
        """The value for `cluster.etcd`."""
        return ",".join(map(str, self.addresses))

    def spawn(self, *servers: int) -> None:
        """Starts those that are not running."""
        self._runs += 1
        for number in set(servers or range(len(self.addresses))) - set(self._processes):
            self._processes[number] = self._new_process(number)

    def start(self, *servers: int) -> None:
        """The same, but returns once the cluster answers a read."""
        self.spawn(*servers)
        deadline = time.monotonic() + START_TIMEOUT_SECONDS
        while not self._answers():
            for process in self._processes.values():
                if not process.running or time.monotonic() > deadline:
                    raise process.failure("did not come up")
            time.sleep(0.02)

    def kill(self, *servers: int) -> None:
        for number in servers or list(self._processes):
            self._processes.pop(number).kill()

    def pause(self, *servers: int) -> None:
        self._signal(signal.SIGSTOP, servers)

    def resume(self, *servers: int) -> None:
        self._signal(signal.SIGCONT, servers)

    def wipe(self) -> None:
        """Kills every server and removes all that they stored."""
        self.kill()
        shutil.rmtree(self.directory / "data", ignore_errors=True)

    def close(self) -> None:
        self.wipe()
        self._ports.release()

    def read(self, prefix: str) -> dict[str, str]:
        """The keys that start with `prefix`, and their values."""
        pairs = self.call("kv/range", _range(prefix)).get("kvs", [])
        decoded = ((pair["key"], pair.get("value", "")) for pair in pairs)
        return {base64.b64decode(k).decode(): base64.b64decode(v).decode() for k, v in decoded}

    def write(self, key: str, value: str) -> None:
        self.call("kv/put", {"key": _encode(key), "value": _encode(value)})

    def delete(self, prefix: str) -> None:
        self.call("kv/deleterange", _range(prefix))

    def call(self, method: str, request: dict[str, Any], token: str | None = None) -> Any:
        """Posts to `/v3/<method>`, at the first running server that answers."""
        problem = "no server is running"
        headers = {"Authorization": token} if token else {}
        for number in self._processes:
            address = self.addresses[number]
            try:
                with closing(HTTPConnection(*address, timeout=_CALL_TIMEOUT_SECONDS)) as http:
                    http.request("POST", f"/v3/{method}", json.dumps(request), headers)
                    response = http.getresponse()
                    body = response.read().decode()
            except (OSError, HTTPException) as error:
                problem = f"{address}: {error}"
                continue
            if response.status == 200:
                return json.loads(body)
            problem = f"{address}: {body}"
        raise HarnessError(f"etcd did not serve {method}: {problem}")

    def _answers(self) -> bool:
        with suppress(HarnessError):
            self.read("/")
            return True
        return False

    def _signal(self, number: int, servers: Sequence[int]) -> None:
        for server in servers or self._processes:
            self._processes[server].send_signal(number)

    def _new_process(self, number: int) -> Process:
        client_url, peer_url = f"http://{self.addresses[number]}", self._peer_urls[number]
        options = {
            "name": f"etcd{number}",
            "data-dir": self.directory / "data" / str(number),
            "listen-client-urls": client_url,
            "advertise-client-urls": client_url,
            "listen-peer-urls": peer_url,
            "initial-advertise-peer-urls": peer_url,
            "initial-cluster": ",".join(f"etcd{n}={url}" for n, url in enumerate(self._peer_urls)),
            **self.options,
        }
        command = [*self._command, *(f"--{name}={value}" for name, value in options.items())]
        return Process(command, self.directory / f"etcd{number}-{self._runs}", _ENVIRONMENT)
