"""Runs ramjetd on a virtual DPDK device, with this process's network namespace at the far end.

It needs root and adds interfaces, so run it under `unshare --net`.
"""

import itertools
import os
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

from harness.broker import START_TIMEOUT_SECONDS
from harness.namespace import Namespace, run_in
from harness.network import LOOPBACK
from harness.ramjet import RamjetBroker

_serial = itertools.count()


def _raise_link(namespace: Namespace | None, name: str, address: str | None = None) -> None:
    # A veth otherwise passes on frames that are oversized or lack their checksum.
    run_in(namespace, "ethtool", "-K", name, "tx", "off", "tso", "off", "gso", "off")
    run_in(namespace, "ip", "link", "set", name, "up")
    if address:
        run_in(namespace, "ip", "address", "add", f"{address}/24", "dev", name)


def _join(near: Namespace | None, near_name: str, far: Namespace, far_name: str) -> None:
    one_queue = ["numrxqueues", "1", "numtxqueues", "1"]
    peer = ["peer", "name", far_name, *one_queue, "netns", str(far.pid)]
    run_in(near, "ip", "link", "add", near_name, *one_queue, "type", "veth", *peer)


class DpdkBroker(RamjetBroker):
    """With `loss_percent`, a bridge on the way drops that share of packets in each direction."""

    def __init__(
        self,
        directory: Path,
        settings: Mapping[str, str] | None = None,
        *,
        device: Literal["af_xdp", "af_packet", "tap"],
        loss_percent: int = 0,
        **options: Any,
    ) -> None:
        # Ranges that are set aside for benchmarks: one for the port, and one for HTTP.
        number = next(_serial) % 256
        self._network, self._http_network = f"198.18.{number}", f"198.19.{number}"
        super().__init__(directory, settings, host=f"{self._network}.1", **options)
        self._link = f"rj{os.getpid()}d{number}"
        self._tap = device == "tap"
        self._http_host = LOOPBACK if self._tap else f"{self._http_network}.1"
        self._namespaces = ExitStack()
        if not self._tap:
            self._lay_cables(loss_percent)
        self.settings = {
            "net.transport": "dpdk",
            "dpdk.device": f"net_{device}0,iface={self._link if self._tap else 'port'}",
            "dpdk.address": f"{self.host}/24",
            "http.bind": self._http_host,
            **self.settings,
        }

    def lost_packets(self) -> int:
        """What the bridge has dropped."""
        words = run_in(self._bridge, "nft", "list", "ruleset").split()
        return int(words[words.index("packets") + 1])

    def close(self) -> None:
        with self._namespaces:
            super().close()

    def _new_namespace(self, name: str) -> Namespace:
        (self.directory / name).mkdir(exist_ok=True)
        return self._namespaces.enter_context(Namespace(self.directory / name))

    def _lay_cables(self, loss_percent: int) -> None:
        inside = self._new_namespace("inside")
        self._prefix = [*inside.prefix, *self._prefix]
        if loss_percent:
            self._bridge = self._new_namespace("bridge")
            _join(None, self._link, self._bridge, "near")
            _join(self._bridge, "far", inside, "port")
            self._make_lossy(loss_percent)
        else:
            _join(None, self._link, inside, "port")
        _raise_link(inside, "port")
        _raise_link(None, self._link, f"{self._network}.2")
        _join(None, f"{self._link}h", inside, "http")
        _raise_link(inside, "http", self._http_host)
        _raise_link(None, f"{self._link}h", f"{self._http_network}.2")

    def _make_lossy(self, percent: int) -> None:
        # A drop on the sender's own way out is reported to its TCP, and leaves no gap.
        run_in(self._bridge, "ip", "link", "add", "span", "up", "type", "bridge")
        for name in ("near", "far"):
            run_in(self._bridge, "ip", "link", "set", name, "master", "span")
            _raise_link(self._bridge, name)
        rules = (
            "add table bridge loss; "
            "add chain bridge loss forward { type filter hook forward priority 0; }; "
            f"add rule bridge loss forward ether type ip numgen random mod 100 < {percent} "
            "counter drop"
        )
        run_in(self._bridge, "nft", rules)

    def _launch(self) -> None:
        # libxdp keeps one allocation to the end.
        suppressions = self.directory / "leaks"
        suppressions.write_text("leak:libxdp.so\n")
        leaks = f"LSAN_OPTIONS=suppressions={suppressions}:print_suppressions=0"
        self.process = self._spawn("ramjetd", ["env", leaks, *self.command()])
        self.process.wait_for_output(r"\bready\b", START_TIMEOUT_SECONDS)
        if self._tap:
            _raise_link(None, self._link, f"{self._network}.2")
