"""Pretend machines, each a network namespace, on a switch that can lose what they send.

It needs root and adds an interface, so run it under `unshare --net`.
"""

import itertools
import os
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, Self

from harness.namespace import Namespace, run_in

_serial = itertools.count()
# A drop on the sender's own way out would be reported to its TCP.
_RULES = (
    "add table bridge cuts; "
    "add set bridge cuts pairs { type ipv4_addr . ipv4_addr; }; "
    "add chain bridge cuts forward { type filter hook forward priority 0; }; "
    "add rule bridge cuts forward ip saddr . ip daddr @pairs drop"
)


class Machine(NamedTuple):
    host: str
    prefix: list[str]
    """Runs the command that follows it on that machine."""


class Switch:
    """This process is plugged in too, at `here`. `hosts` has every address on it."""

    def __init__(self, directory: Path) -> None:
        number = next(_serial) % 256
        self._directory = directory
        self._network = f"198.18.{number}"  # A range that is set aside for benchmarks.
        self._namespaces = ExitStack()
        self.hosts: list[str] = []
        self._inside = self._new_namespace("switch")
        run_in(self._inside, "ip", "link", "add", "span", "up", "type", "bridge")
        run_in(self._inside, "nft", _RULES)
        self.here = self._plug(None, f"rj{os.getpid()}s{number}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._namespaces.close()

    def new_machine(self) -> Machine:
        namespace = self._new_namespace(f"machine-{len(self.hosts)}")
        return Machine(self._plug(namespace, "port"), namespace.prefix)

    def cut(self, sources: Iterable[str], targets: Iterable[str], *, one_way: bool = False) -> None:
        """Drops every packet from those hosts to these, and unless `one_way` the reverse."""
        pairs = set(itertools.product(sources, targets))
        if not one_way:
            pairs |= {(target, source) for source, target in pairs}
        elements = ", ".join(f"{source} . {target}" for source, target in pairs)
        run_in(self._inside, "nft", f"add element bridge cuts pairs {{ {elements} }}")

    def heal(self) -> None:
        run_in(self._inside, "nft", "flush set bridge cuts pairs")

    def _new_namespace(self, name: str) -> Namespace:
        (self._directory / name).mkdir(parents=True, exist_ok=True)
        return self._namespaces.enter_context(Namespace(self._directory / name))

    def _plug(self, namespace: Namespace | None, device: str) -> str:
        socket, host = f"socket{len(self.hosts)}", f"{self._network}.{len(self.hosts) + 1}"
        peer = ["peer", "name", socket, "netns", str(self._inside.pid)]
        run_in(namespace, "ip", "link", "add", device, "up", "type", "veth", *peer)
        run_in(namespace, "ip", "address", "add", f"{host}/24", "dev", device)
        run_in(self._inside, "ip", "link", "set", socket, "master", "span", "up")
        self.hosts.append(host)
        return host
