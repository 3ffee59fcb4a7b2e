"""Runs a NATS server with JetStream, built from its source by Go."""

import shutil
from pathlib import Path

from harness.accounts import Account
from harness.broker import START_TIMEOUT_SECONDS, Broker
from harness.errors import HarnessError
from harness.toolchains import go_installed, go_release

VERSION = "2.15.3"
_OLDEST_GO = 21
"""From this release on, Go fetches the newer one that a module asks for."""


def lack() -> str:
    """What keeps it from being built here; empty if nothing does."""
    return (
        "" if shutil.which("go") and go_release() >= _OLDEST_GO else f"Go 1.{_OLDEST_GO} or later"
    )


def server_path() -> Path:
    return go_installed("nats-server", f"github.com/nats-io/nats-server/v2@v{VERSION}")


class NatsBroker(Broker):
    """`settings` are keys of the `jetstream` block. Its one port is at `remoting`."""

    def _account_settings(self, admin: Account) -> dict[str, str]:
        raise HarnessError("the harness gives NATS no accounts")

    def _launch(self) -> None:
        keys = {"store_dir": self.store_directory, **self.settings}
        block = "".join(f'  {key}: "{value}"\n' for key, value in keys.items())
        config = self.directory / "nats.conf"
        config.write_text(
            f'listen: "{self.remoting}"\nlog_file: "/dev/stdout"\njetstream {{\n{block}}}\n'
        )
        server = self._spawn("nats", [str(server_path()), "-c", str(config)])
        server.wait_for_output("Server is ready", START_TIMEOUT_SECONDS)
