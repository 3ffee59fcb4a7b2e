"""Runs RabbitMQ with its STOMP plugin: conda-forge's where micromamba is, or else Debian's."""

import os
import shutil
from pathlib import Path

from harness.accounts import Account
from harness.broker import START_TIMEOUT_SECONDS, Broker
from harness.errors import HarnessError
from harness.toolchains import conda_environment

_CONDA_VERSION = "4.2.5"
_FROM_CONDA = shutil.which("micromamba") is not None
TITLE = f"RabbitMQ {_CONDA_VERSION} (conda-forge)" if _FROM_CONDA else "RabbitMQ (Debian)"


def _install() -> tuple[Path, Path]:
    """The server's own start script, and the folder of Erlang's programs."""
    if _FROM_CONDA:
        prefix = conda_environment("rabbitmq-server", _CONDA_VERSION)
        return prefix / "lib/rabbitmq/sbin/rabbitmq-server", prefix / "bin"
    script = Path("/usr/lib/rabbitmq/bin/rabbitmq-server")
    if not script.is_file():
        raise HarnessError("RabbitMQ needs micromamba, or Debian's package rabbitmq-server")
    return script, Path("/usr/bin")


class RabbitBroker(Broker):
    """`settings` are keys of `rabbitmq.conf`. It serves STOMP alone."""

    def _account_settings(self, admin: Account) -> dict[str, str]:
        return {"default_user": admin.name, "default_pass": admin.secret}

    def _launch(self) -> None:
        script, erlang = _install()
        keys = {
            "listeners.tcp": "none",
            "stomp.listeners.tcp.1": self.stomp,
            "stomp.tcp_listen_options.backlog": 4096,
            "stomp.tcp_listen_options.nodelay": "true",
            "distribution.listener.interface": self.host,
            "log.file.level": "warning",
            **self.settings,
        }
        config, plugins = self.directory / "rabbitmq.conf", self.directory / "plugins"
        config.write_text("".join(f"{key} = {value}\n" for key, value in keys.items()))
        plugins.write_text("[rabbitmq_stomp].\n")
        env = {
            "PATH": f"{erlang}:{os.environ['PATH']}",
            "HOME": str(self.directory),
            "ERL_EPMD_ADDRESS": self.host,
            "ERL_EPMD_PORT": str(self._ports[0]),
            "RABBITMQ_DIST_PORT": str(self._ports[1]),
            "RABBITMQ_NODENAME": "rabbit@localhost",
            "RABBITMQ_CONFIG_FILE": str(config),
            "RABBITMQ_CONF_ENV_FILE": str(self.directory / "none"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(plugins),
            "RABBITMQ_MNESIA_BASE": str(self.store_directory),
            "RABBITMQ_LOG_BASE": str(self.directory),
            # With this the script becomes the server, rather than its parent.
            "RABBITMQ_ALLOW_INPUT": "true",
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "-noinput -start_epmd false",
        }
        # Erlang would otherwise start a port mapper as a daemon, which outlives it.
        self._spawn("epmd", ["epmd"], env)
        server = self._spawn("rabbitmq", [str(script)], env)
        server.wait_for_output("completed with", START_TIMEOUT_SECONDS)
