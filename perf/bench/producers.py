"""What an application's asynchronous producer costs it, on libramjet and on the Java client."""

from dataclasses import dataclass

from bench.java import java_command, read_runs
from bench.load import RUN_SECONDS, prime, run_perf
from bench.peers import Stage
from bench.results import Result
from bench.rig import BUILD

JAVA_WARM_UP_SECONDS = 30
# Not its default, but cheaper for it, and what libramjet sends.
_BINARY_HEADERS = "-Drocketmq.serialize.type=ROCKETMQ"


@dataclass(frozen=True)
class ProducerCost:
    """Its `rate` is in messages for each second of the producer's CPU, over all its threads."""

    name: str
    java: bool

    def measure(self, stage: Stage, result: Result) -> None:
        rig = stage.rig
        prime(stage)
        run_perf(stage, ["send", f"--topic={self.name}", "--count=1"])
        if self.java:
            command = java_command(stage, "AsyncProducer", [_BINARY_HEADERS])
        else:
            command = [str(BUILD / "perf" / "producer-bench")]
        warm_up = rig.seconds(JAVA_WARM_UP_SECONDS if self.java else 1)
        arguments = (stage.broker.nameserver, self.name, warm_up, rig.seconds(RUN_SECONDS))
        result.runs += read_runs(stage, [*command, *map(str, arguments), str(rig.effort.runs)])
