"""Builds and runs the programs in drivers/, through which scenarios call the real clients.

A driver listens on a port. Each connection is a session that owns the producers and consumers it
starts, and they are shut down when it closes. A request is one line of JSON, `{"op": NAME, ...}`,
and so is its reply, `{"result": ...}` or `{"error": TEXT}`. Bodies travel in base64.
"""

import json
import socket
import threading
from pathlib import Path

from harness.kafka import LOGGER
from harness.network import LOOPBACK
from harness.process import Process
from harness.toolchains import go_program, java_class_path, maven_class_path, node_modules
from support.stage import unique
from support.waiting import PATIENCE_SECONDS

CLIENTS = ["java-5.5.1", "java-4.9.8", "go"]
_SOURCES = Path(__file__).resolve().parents[1] / "drivers"
_GSON = "com.google.code.gson:gson:2.9.0"
_JVM_OPTIONS = [
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-Xmx1g",
    "-Dfile.encoding=UTF-8",
    "-Drocketmq.client.rebalance.waitInterval=2000",
    "-Drocketmq.client.rebalance.lockInterval=2000",
]


class ClientError(Exception):
    """The client library failed; the text is its own."""


def _kafka_command(client):
    sources = _SOURCES / "kafka"
    if client == "franz-go":
        return [str(go_program("kafka-go-driver", sources / "go"))]
    if client == "kafkajs":
        modules = node_modules("kafkajs", sources / "node")
        return ["env", f"NODE_PATH={modules}", "node", str(sources / "node" / "driver.js")]
    version = client.removeprefix("kafka-java-")
    artifacts = [LOGGER, f"org.apache.kafka:kafka-clients:{version}", _GSON]
    libraries = maven_class_path(f"kafka-clients-{version}", artifacts)
    class_path = java_class_path(f"{client}-driver", sorted(sources.glob("java/*.java")), libraries)
    quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
    return ["java", *_JVM_OPTIONS, quiet, "-cp", class_path, "Driver"]


def _command(client, directory, jvm_options):
    if client.startswith(("kafka", "franz")):
        return _kafka_command(client)
    if client == "go":
        return [str(go_program("go-driver", _SOURCES / "go"))]
    version = client.removeprefix("java-")
    artifacts = [f"org.apache.rocketmq:rocketmq-client:{version}", _GSON]
    if version.startswith("4."):
        artifacts.append(f"org.apache.rocketmq:rocketmq-acl:{version}")
    libraries = maven_class_path(f"rocketmq-client-{version}", artifacts)
    folders = (_SOURCES / "java" / "common", _SOURCES / "java" / version.split(".")[0])
    sources = sorted(source for folder in folders for source in folder.glob("*.java"))
    class_path = java_class_path(f"{client}-driver", sources, libraries)
    options = [*_JVM_OPTIONS, *jvm_options, f"-Duser.home={directory}"]
    return ["java", *options, "-cp", class_path, "Driver"]


class Drivers:
    """One process for each client and set of JVM options, started on first use."""

    def __init__(self, directory, clients):
        self.clients = clients
        self._directory = directory
        self._running = {}
        self._lock = threading.Lock()

    def session(self, client, jvm_options=()):
        with self._lock:
            key = (client, *jvm_options)
            if key not in self._running:
                self._running[key] = self._start(client, jvm_options)
            return Session(*self._running[key])

    def close(self):
        for process, _ in self._running.values():
            process.kill()

    def _start(self, client, jvm_options):
        directory = self._directory / unique(client)
        directory.mkdir()
        command = [*_command(client, directory, jvm_options), LOOPBACK]
        process = Process(command, directory / client, {"HOME": str(directory)})
        return process, int(process.wait_for_output(r"on port (\d+)\.", PATIENCE_SECONDS)[1])


class Session:
    def __init__(self, process, port):
        self._process = process
        with socket.create_connection((LOOPBACK, port), PATIENCE_SECONDS) as connection:
            self._stream = connection.makefile("rwb")

    def call(self, op, **arguments):
        self._stream.write(json.dumps({"op": op, **arguments}).encode() + b"\n")
        self._stream.flush()
        line = self._stream.readline()
        if not line:
            raise self._process.failure(f"ended the session during {op}")
        reply = json.loads(line)
        if "error" in reply:
            raise ClientError(reply["error"])
        return reply["result"]

    def close(self):
        self._stream.close()
