"""Runs ramjetd."""

import argparse
import os
import re
from ipaddress import ip_address
from pathlib import Path

from harness.accounts import Account
from harness.broker import START_TIMEOUT_SECONDS, Broker
from harness.errors import HarnessError
from harness.metrics import Metrics, scrape
from harness.network import Address
from harness.process import Process

_CHECKOUT = Path(__file__).resolve().parents[2]
_SANITIZER_REPORT = re.compile(r"(?:ERROR|WARNING|SUMMARY|FATAL): \w+Sanitizer|: runtime error: ")


def ramjetd_path() -> Path:
    """`$RAMJETD`, or `build/ramjetd` in this checkout."""
    path = Path(os.environ.get("RAMJETD") or _CHECKOUT / "build" / "ramjetd").resolve()
    if not path.is_file():
        raise HarnessError(f"{path} does not exist: build it, or set RAMJETD")
    return path


def add_set_option(parser: argparse._ActionsContainer) -> None:
    """`--set`, as ramjetd has it. Its value is a list of pairs."""

    def setting(text: str) -> tuple[str, str]:
        key, equals, value = text.partition("=")
        if not equals:
            raise argparse.ArgumentTypeError(f"{text!r} is not of the form section.key=value")
        return key.strip(), value.strip()

    parser.add_argument(
        "--set",
        type=setting,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="a setting for ramjetd; repeatable",
    )


class RamjetBroker(Broker):
    """`settings` are `section.key` pairs for `--set`.

    Stopping or killing it raises if a sanitizer reported anything during the run. The broker pins
    its own threads, so give `cores.*` settings that lie within `cpus`.
    """

    process: Process
    """The latest run, which holds the start-up summary and the log."""

    @property
    def http(self) -> Address:
        return Address(self.settings.get("http.bind", self.host), self._ports[4])

    @property
    def websocket(self) -> Address:
        return Address(self.host, self._ports[8])

    def metrics(self) -> Metrics:
        return scrape(self.http)

    def command(self) -> list[str]:
        """The command line that `start` runs."""
        settings = {
            "store.dir": self.store_directory,
            "net.bind": self.host,
            "nameserver.port": self.nameserver.port,
            "remoting.port": self.remoting.port,
            "kafka.port": self.kafka.port,
            "stomp.port": self.stomp.port,
            "websocket.port": self.websocket.port,
            "http.bind": self.host,
            "http.port": self.http.port,
            "broker.name": self.name,
            "broker.cluster": self.cluster,
        }
        if not ip_address(self.host).is_loopback:
            settings["auth.mode"] = "none"
        settings |= self.settings
        command = [str(ramjetd_path())]
        if self.joins:
            command += ["-n", ";".join(map(str, self.joins))]
        for key, value in settings.items():
            command += ["--set", f"{key}={value}"]
        return command

    def _account_settings(self, admin: Account) -> dict[str, str]:
        return admin.ramjet_settings(self.directory)

    def _launch(self) -> None:
        self.process = self._spawn("ramjetd", self.command())
        self.process.wait_for_output(r"\bready\b", START_TIMEOUT_SECONDS)

    def _check_exit(self, process: Process, status: int | None) -> None:
        log = process.stderr()
        if report := _SANITIZER_REPORT.search(log):
            first = log[log.rfind("\n", 0, report.start()) + 1 :][:8000]
            raise HarnessError(f"a sanitizer reported in {process.stderr_path}:\n{first}")
        if status not in (None, 0):
            raise process.failure(f"exited with status {status} after SIGTERM")
