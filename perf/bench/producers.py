"""What an application's asynchronous producer costs it, on libramjet and on the Java client."""

from dataclasses import dataclass

from bench.java import java_command, read_runs
from bench.load import RUN_SECONDS, prime, run_perf
from bench.peers import Stage
from bench.results import Result
from bench.rig import BUILD

JAVA_WARM_UP_SECONDS = 30
_METRICS = {1024: "rate", 16: "small_rate", 65536: "large_rate"}
# Not its default, but cheaper for it, and what libramjet sends.
_BINARY_HEADERS = "-Drocketmq.serialize.type=ROCKETMQ"


@dataclass(frozen=True)
class ProducerCost:
    """Its rates are in messages for each second of the producer's CPU, over all its threads."""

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
        command += [str(stage.broker.nameserver), self.name]
        command += [str(rig.seconds(RUN_SECONDS)), str(rig.effort.runs)]
        warm_ups = (JAVA_WARM_UP_SECONDS, 2, 2) if self.java else (0.3, 0.3, 0.3)
        for size, seconds in zip(_METRICS, warm_ups, strict=True):
            command += [str(size), str(rig.seconds(seconds))]
        for run in read_runs(stage, command):
            result.runs.append({_METRICS[int(run["size"])]: run["rate"], "errors": run["errors"]})
