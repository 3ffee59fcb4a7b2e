"""End-to-end latency as an application on the real Java client sees it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.load import RUN_SECONDS, prime, run_perf
from bench.peers import Stage
from bench.results import Figures, Result
from harness import HarnessError
from harness.apache import QUICK_JVM, VERSION
from harness.toolchains import java_class_path, maven_class_path

WARM_UP_SECONDS = 15


def java_command(stage: Stage, main: str, options: Sequence[str] = ()) -> list[str]:
    """Runs the program of that name in this folder, on the Java client."""
    client = f"org.apache.rocketmq:rocketmq-client:{VERSION}"
    libraries = maven_class_path(f"rocketmq-client-{VERSION}", [client])
    class_path = java_class_path("bench", sorted(Path(__file__).parent.glob("*.java")), libraries)
    jvm = ("-Xms1g", "-Xmx1g") if stage.rig.effort.warms else QUICK_JVM
    home = f"-Duser.home={stage.broker.directory}/client"
    return ["java", *jvm, *options, home, "-cp", class_path, main]


def read_runs(stage: Stage, command: Sequence[str]) -> list[Figures]:
    """Runs a client that prints a line of JSON for each of its runs."""
    done = stage.rig.run_load(command)
    if done.returncode != 0:
        raise HarnessError(f"{command[0]} failed:\n{done.stderr[-4000:]}")
    return [json.loads(line) for line in done.stdout.splitlines() if line[:1] == "{"]


@dataclass(frozen=True)
class JavaLatency:
    name: str
    rate: int

    def measure(self, stage: Stage, result: Result) -> None:
        rig = stage.rig
        prime(stage)
        # This creates the topic, and warms the broker's long polls.
        warm_seconds = 2 * stage.setup.peer.slice_seconds
        duration = f"--duration={rig.seconds(warm_seconds):.3f}"
        run_perf(stage, ["e2e", f"--topic={self.name}", f"--rate={5 * self.rate}", duration])

        warm_up, run = (round(self.rate * rig.seconds(s)) for s in (WARM_UP_SECONDS, RUN_SECONDS))
        arguments = (stage.broker.nameserver, self.name, self.rate, warm_up, run, rig.effort.runs)
        result.runs += read_runs(stage, [*java_command(stage, "EndToEnd"), *map(str, arguments)])
