"""Runs Apache RocketMQ's NameServer and broker."""

import signal
import socket
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from harness.accounts import Account
from harness.broker import START_TIMEOUT_SECONDS, Broker
from harness.network import LOOPBACK, Address
from harness.remoting import Command, Connection
from harness.toolchains import maven_class_path

VERSION = "5.5.1"
QUICK_JVM = ("-Xmx1g", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")
"""Starts soonest and uses the least CPU. Benchmarks pass options of their own."""

_UPDATE_BROKER_CONFIG, _GET_ROUTE = 25, 105
_MODULE_ACCESS = (
    "--add-opens=java.base/java.nio=ALL-UNNAMED",
    "--add-exports=java.base/sun.nio.ch=ALL-UNNAMED",
    "--add-exports=java.base/jdk.internal.ref=ALL-UNNAMED",
)


def server_class_path() -> str:
    """The NameServer, the broker and mqadmin."""
    parts = ("namesrv", "broker", "tools")
    artifacts = [f"org.apache.rocketmq:rocketmq-{part}:{VERSION}" for part in parts]
    return maven_class_path(f"rocketmq-server-{VERSION}", artifacts)


class ApacheBroker(Broker):
    """`settings` are keys of `broker.conf`; `jvm_options` go to the broker's JVM."""

    _status_after_sigterm = 128 + signal.SIGTERM

    def __init__(
        self,
        directory: Path,
        settings: Mapping[str, str] | None = None,
        *,
        jvm_options: Sequence[str] = QUICK_JVM,
        cpus: str | None = None,
        host: str = LOOPBACK,
        prefix: Sequence[str] = (),
        name: str = "broker-a",
        joins: Sequence[Address] = (),
        new_socket: Callable[[], socket.socket] = socket.socket,
    ) -> None:
        self._class_path = server_class_path()
        self.jvm_options = list(jvm_options)
        super().__init__(
            directory,
            settings,
            cpus=cpus,
            host=host,
            prefix=prefix,
            name=name,
            joins=joins,
            new_socket=new_socket,
        )
        if joins:
            self.nameserver = joins[0]

    def kill_broker(self) -> None:
        """Sends SIGKILL to the broker alone, and leaves its name server running."""
        self._processes.pop().kill()

    def _account_settings(self, admin: Account) -> dict[str, str]:
        return admin.apache_settings()

    def _launch(self) -> None:
        nameserver = {
            "bindAddress": self.host,
            "listenPort": self.nameserver.port,
            # Otherwise it keeps probing its own port on the machine's outside address.
            "scanAvailableNameSrv": "false",
        }
        if not self.joins:
            self._boot("namesrv", "namesrv.NamesrvStartup", QUICK_JVM, nameserver)
        broker = {
            "brokerName": self.name,
            "brokerClusterName": self.cluster,
            "brokerIP1": self.host,
            "brokerIP2": self.host,
            "bindAddress": self.host,
            "listenPort": self.remoting.port,
            "haListenPort": self.remoting.port + 1,
            "namesrvAddr": ";".join(map(str, self.joins or [self.nameserver])),
            "storePathRootDir": self.store_directory,
            **self.settings,
        }
        self._boot("broker", "broker.BrokerStartup", self.jvm_options, broker)

    def _boot(
        self, name: str, main: str, jvm_options: Sequence[str], keys: Mapping[str, object]
    ) -> None:
        config = self.directory / f"{name}.conf"
        config.write_text("".join(f"{key}={value}\n" for key, value in keys.items()))
        command = ["java", *jvm_options, *_MODULE_ACCESS, f"-Duser.home={self.directory}"]
        command += ["-cp", self._class_path, f"org.apache.rocketmq.{main}", "-c", str(config)]
        env = {"ROCKETMQ_HOME": str(self.directory), "NAMESRV_ADDR": str(self.nameserver)}
        self._spawn(name, command, env).wait_for_output("boot success", START_TIMEOUT_SECONDS)

    def _wait_for_routes(self) -> None:
        """The broker often misses its first registration, and tries again only after 10 seconds.

        Setting its permission, even to the same value, makes it try at once.
        """
        route = Command(_GET_ROUTE, {"topic": self.name})
        permission = f"brokerPermission={self.settings.get('brokerPermission', 6)}"
        deadline = time.monotonic() + START_TIMEOUT_SECONDS
        with (
            Connection(self.nameserver, self.new_socket()) as nameserver,
            Connection(self.remoting, self.new_socket(), self.admin) as broker,
        ):
            while nameserver.call(route).code != 0:
                if time.monotonic() > deadline:
                    raise self._processes[-1].failure("did not register with its name server")
                broker.call(Command(_UPDATE_BROKER_CONFIG, body=permission.encode()))
                time.sleep(0.1)
