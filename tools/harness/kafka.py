"""Runs Apache Kafka: one node that is both broker and controller."""

import signal
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness.accounts import Account
from harness.apache import QUICK_JVM
from harness.broker import START_TIMEOUT_SECONDS, Broker
from harness.errors import HarnessError
from harness.network import Address
from harness.process import Process
from harness.toolchains import maven_class_path

VERSION = "4.4.0"
LOGGER = "org.slf4j:slf4j-simple:1.7.36"
"""Kafka and its clients log nothing without one."""

_CLUSTER_ID = "cmFtamV0LWhhcm5lc3MtMQ"
_LOG_LEVELS = (
    "-Dorg.slf4j.simpleLogger.logFile=System.out",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
)


def server_class_path() -> str:
    """The broker and the command-line programs."""
    artifacts = [f"org.apache.kafka:{part}:{VERSION}" for part in ("kafka_2.13", "kafka-tools")]
    return maven_class_path(f"kafka-server-{VERSION}", [LOGGER, *artifacts])


class KafkaBroker(Broker):
    """`settings` are keys of `server.properties`. It has no name server and no Remoting port."""

    _status_after_sigterm = 128 + signal.SIGTERM

    def __init__(
        self,
        directory: Path,
        settings: Mapping[str, str] | None = None,
        *,
        jvm_options: Sequence[str] = QUICK_JVM,
        cpus: str | None = None,
    ) -> None:
        self._java = ["java", *jvm_options, *_LOG_LEVELS, "-cp", server_class_path()]
        super().__init__(directory, settings, cpus=cpus)

    def _account_settings(self, admin: Account) -> dict[str, str]:
        raise HarnessError("the harness gives Apache Kafka no accounts")

    def _launch(self) -> None:
        controller = Address(self.host, self._ports[4])
        keys = {
            "process.roles": "broker,controller",
            "node.id": "1",
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"PLAINTEXT://{self.kafka},CONTROLLER://{controller}",
            "log.dirs": self.store_directory,
            "offsets.topic.replication.factor": "1",
            **self.settings,
        }
        config = self.directory / "server.properties"
        config.write_text("".join(f"{key}={value}\n" for key, value in keys.items()))
        if not self.store_directory.exists():
            self._format(config)
        process = self._spawn("kafka", [*self._java, "kafka.Kafka", str(config)])
        process.wait_for_output("Kafka Server started", START_TIMEOUT_SECONDS)

    def _format(self, config: Path) -> None:
        command = ["java", *QUICK_JVM, "-cp", server_class_path(), "kafka.tools.StorageTool"]
        command += ["format", "-t", _CLUSTER_ID, "-c", str(config)]
        process = Process(command, self.directory / "format")
        if process.wait(START_TIMEOUT_SECONDS) != 0:
            raise process.failure("could not format the store")
