"""What tests and benchmarks may assume of any broker."""

import signal
import socket
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self

from harness.accounts import Account
from harness.errors import HarnessError
from harness.network import LOOPBACK, Address, PortBlock
from harness.process import Process

START_TIMEOUT_SECONDS = 120
STOP_TIMEOUT_SECONDS = 60


class Broker(ABC):
    """A name server and a broker, on ports of their own that stay the same across restarts.

    `with` starts it, and at the end stops it and gives up the ports.

    directory: takes the data (`store/`) and the logs. The caller removes it.
    settings:  the broker's own configuration keys; they may be changed between runs.
    cpus:      a CPU list such as `0` or `0,1` that confines every thread.
    host:      the address at which clients reach it.
    prefix:    a command that runs it, such as `ip netns exec NAME`. It must `exec` the broker.
    name:      its name in routes.
    joins:     name servers to register with. Apache's broker then runs none of its own.
    new_socket: makes a socket that can reach it, when `prefix` puts it in a namespace.
    """

    cluster = "DefaultCluster"
    _status_after_sigterm: int = -signal.SIGTERM

    def __init__(
        self,
        directory: Path,
        settings: Mapping[str, str] | None = None,
        *,
        cpus: str | None = None,
        host: str = LOOPBACK,
        prefix: Sequence[str] = (),
        name: str = "broker-a",
        joins: Sequence[Address] = (),
        new_socket: Callable[[], socket.socket] = socket.socket,
    ) -> None:
        self.directory = directory.resolve()
        self.directory.mkdir(parents=True, exist_ok=True)
        self.store_directory = self.directory / "store"
        self.settings = dict(settings or {})
        self.name = name
        self.new_socket = new_socket
        self.joins = list(joins)
        self.admin: Account | None = None
        self.ready_seconds = 0.0
        """How long the latest start took, until the broker said that it was ready."""
        self._prefix = [*prefix, *(["taskset", "-c", cpus] if cpus else [])]
        self._place(host, PortBlock())
        self._processes: list[Process] = []
        self._runs = 0

    @property
    def kafka(self) -> Address:
        return Address(self.host, self._ports[5])

    @property
    def stomp(self) -> Address:
        return Address(self.host, self._ports[7])

    @property
    def pids(self) -> list[int]:
        """Every process of the running broker. The one that serves messages is last."""
        return [process.pid for process in self._processes]

    def require_accounts(self, admin: Account) -> None:
        """From its next start, with `admin` as the first super user."""
        self.admin = admin
        self.settings |= self._account_settings(admin)

    def start(self) -> None:
        """Returns once clients can find the broker and connect."""
        if self._processes:
            raise HarnessError("the broker is running already")
        self._runs += 1
        started = time.monotonic()
        try:
            self._launch()
            self.ready_seconds = time.monotonic() - started
            self._wait_for_routes()
        except BaseException:
            self._discard_processes()
            raise

    def stop(self) -> None:
        """Sends SIGTERM, and raises unless the broker ends cleanly."""
        try:
            for process in reversed(self._processes):
                if not process.running:
                    raise process.failure("had exited before it was told to stop")
                self._check_exit(process, process.terminate(STOP_TIMEOUT_SECONDS))
        finally:
            self._discard_processes()

    def kill(self) -> None:
        """Sends SIGKILL, and raises if the broker had failed before that."""
        try:
            for process in reversed(self._processes):
                if not process.kill():
                    raise process.failure("had exited before it was killed")
                self._check_exit(process, None)
        finally:
            self._discard_processes()

    def restart(self) -> None:
        self.stop()
        self.start()

    def close(self) -> None:
        try:
            self.stop()
        finally:
            self._ports.release()

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self._ports.release()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _place(self, host: str, ports: PortBlock) -> None:
        self.host = host
        self._ports = ports
        self.nameserver = Address(host, ports[0])
        self.vip = Address(host, ports[1])
        self.remoting = Address(host, self.vip.port + 2)

    def _spawn(
        self, name: str, command: Sequence[str], env: Mapping[str, str] | None = None
    ) -> Process:
        process = Process([*self._prefix, *command], self.directory / f"{name}-{self._runs}", env)
        self._processes.append(process)
        return process

    def _discard_processes(self) -> None:
        while self._processes:
            self._processes.pop().kill()

    @abstractmethod
    def _account_settings(self, admin: Account) -> dict[str, str]:
        """What `require_accounts` adds to the settings."""

    @abstractmethod
    def _launch(self) -> None:
        """Spawns the processes and waits until they are ready."""

    def _wait_for_routes(self) -> None:  # noqa: B027
        """Waits until a name server that runs apart from the broker knows it."""

    def _check_exit(self, process: Process, status: int | None) -> None:
        """Raises if an ended process had failed. `status` is None when we killed it."""
        if status not in (None, 0, self._status_after_sigterm):
            raise process.failure(f"exited with status {status}")
