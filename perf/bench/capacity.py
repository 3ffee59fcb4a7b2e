"""What the measured cost of each role would allow on a host with more cores."""

from typing import NamedTuple

from bench.rows import ROW
from bench.table import Results, format_figure, judge, markdown

CORES = (8, 32)
_OTHER_CORES = 2
"""One for the log's writer, and one for housekeeping and interrupts."""
_FRAME_BYTES = 380
"""Around a body, in a Java client's send."""
_ENTRY_BYTES = 220
"""Around a body, in the log."""


class Workload(NamedTuple):
    title: str
    body_bytes: int
    io_ns: float
    """With the kernel's TCP."""
    dispatch_ns: float


class Plan(NamedTuple):
    io_cores: int
    dispatch_cores: int
    rate: float


def best_plan(workload: Workload, cores: int) -> Plan:
    """The slower role sets the rate."""
    shared = cores - _OTHER_CORES

    def plan(io: int) -> Plan:
        rate = 1e9 * min(io / workload.io_ns, (shared - io) / workload.dispatch_ns)
        return Plan(io, shared - io, rate)

    return max(map(plan, range(1, shared)), key=lambda each: each.rate)


def _workloads(results: Results) -> list[Workload]:
    names = ("io-1k", "io-128", "dispatch-1k", "dispatch-128", "tcp-receive", "cpu-connections")
    costs = {name: cost for name in names if (cost := judge(ROW[name], results).ramjet)}
    if len(costs) < len(names):
        return []

    def pipelined(title: str, body_bytes: int, suffix: str) -> Workload:
        kernel_ns = costs["tcp-receive"] * (body_bytes + _FRAME_BYTES) / 1024
        io_ns = costs[f"io-{suffix}"] + kernel_ns
        return Workload(title, body_bytes, io_ns, costs[f"dispatch-{suffix}"])

    lone_ns = costs["cpu-connections"] * 1000 - costs["dispatch-1k"]
    return [
        Workload("1 KiB, one in flight on a connection", 1024, lone_ns, costs["dispatch-1k"]),
        pipelined("1 KiB, pipelined", 1024, "1k"),
        pipelined("128 B, pipelined", 128, "128"),
    ]


def render(results: Results) -> list[str]:
    heading = ["Sends", "Cores", "I/O + dispatchers", "The cores allow", "Disk", "Network"]
    body = []
    for workload in _workloads(results):
        for cores in CORES:
            io, dispatch, rate = best_plan(workload, cores)
            disk = format_figure("byte_rate", rate * (workload.body_bytes + _ENTRY_BYTES))
            gigabits = rate * (workload.body_bytes + _FRAME_BYTES) * 8 / 1e9
            figures = [format_figure("rate", rate), disk, f"{gigabits:.0f} Gbit/s"]
            body.append([workload.title, str(cores), f"{io} + {dispatch}", *figures])
    return markdown([heading, *body], right=range(1, 6))
