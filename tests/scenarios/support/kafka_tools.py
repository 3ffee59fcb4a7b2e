"""Runs Kafka's unmodified command-line programs, in one JVM, and returns what they print."""

import socket
from pathlib import Path

from harness.apache import QUICK_JVM
from harness.kafka import server_class_path
from harness.network import LOOPBACK
from harness.process import Process
from harness.toolchains import java_class_path
from support.waiting import PATIENCE_SECONDS

_SOURCE = Path(__file__).resolve().parents[1] / "drivers" / "kafka" / "tools" / "Tools.java"
_PROGRAMS = {
    "topics": "TopicCommand",
    "configs": "ConfigCommand",
    "get-offsets": "GetOffsetShell",
    "consumer-groups": "consumer.group.ConsumerGroupCommand",
    "console-producer": "ConsoleProducer",
    "console-consumer": "consumer.ConsoleConsumer",
    "producer-perf-test": "ProducerPerformance",
    "consumer-perf-test": "ConsumerPerformance",
}


class KafkaTools:
    def __init__(self, broker):
        self._broker = broker
        class_path = java_class_path("kafka-tools-driver", [_SOURCE], server_class_path())
        quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"
        command = ["java", *QUICK_JVM, quiet, "-cp", class_path, "Tools", LOOPBACK]
        self._process = Process(command, broker.directory / "tools")
        self._port = int(self._process.wait_for_output(r"on port (\d+)\.", PATIENCE_SECONDS)[1])

    def close(self):
        self._process.kill()

    def __call__(self, line, stdin=""):
        """`line` is split at spaces, and starts with the program's name without `kafka-`."""
        status, output = self.attempt(line, stdin)
        assert status == 0 and "Exception" not in output, output
        return output

    def attempt(self, line, stdin=""):
        program, *arguments = line.split()
        words = [f"org.apache.kafka.tools.{_PROGRAMS[program]}", *arguments]
        words += ["--bootstrap-server", str(self._broker.kafka)]
        with socket.create_connection((LOOPBACK, self._port), PATIENCE_SECONDS) as connection:
            connection.sendall(("\t".join(words) + "\n" + stdin).encode())
            connection.shutdown(socket.SHUT_WR)
            with connection.makefile(encoding="utf-8") as stream:
                output, _, status = stream.read().rpartition("\n")
        print(f"$ kafka-{line}\n{output}")
        return int(status), output
