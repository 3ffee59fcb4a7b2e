"""The kinds of broker that the scenarios run against, and how each is set up."""

import itertools
import os
import shutil
import threading
from contextlib import closing, contextmanager

import pytest

from harness import ApacheBroker, KafkaBroker, RamjetBroker
from harness.dpdk import DpdkBroker
from harness.group import ReplicaGroup
from harness.network import LOOPBACK

CPUS = sorted(os.sched_getaffinity(0))
_A, _B = CPUS[0], CPUS[-1]


def core_plan(io, dispatch):
    return {
        "cores.io": ",".join(map(str, io)),
        "cores.dispatch": ",".join(map(str, dispatch)),
        "cores.control": str(_A),
    }


CORE_PLANS = {
    "one-core": core_plan([_A], [_A]),
    "five-threads": core_plan([_A, _A], [_B, _B, _B]),
    "shared-threads": core_plan([_A, _B], [_A, _B]),
    "two-cores": core_plan([_A], [_B]),
}
BROKERS = ["apache", "one-core", "five-threads"]
# A device and a core plan. They need root, so they run only when named.
DPDK_BROKERS = {
    "af-xdp": ("af_xdp", "one-core"),
    "af-xdp-two-io": ("af_xdp", "five-threads"),
    "af-packet": ("af_packet", "one-core"),
    "af-packet-two-io": ("af_packet", "five-threads"),
    "tap": ("tap", "one-core"),
    "tap-two-io": ("tap", "five-threads"),
}
ALL_BROKERS = [*BROKERS, *DPDK_BROKERS, "nic"]

DELAY_LEVEL_SECONDS = [1, 2, 1, 1, 1, 3]
_DELAY_LEVELS = " ".join(f"{seconds}s" for seconds in DELAY_LEVEL_SECONDS)
_RAMJET = {
    "broker.delay_levels": _DELAY_LEVELS,
    "broker.transaction_timeout": "2s",
    "broker.transaction_check_interval": "1s",
    "kafka.initial_rebalance_delay": "0s",
    "store.segment_size": "32MiB",
}
_APACHE = {
    "messageDelayLevel": _DELAY_LEVELS,
    "enablePropertyFilter": "true",
    "traceTopicEnable": "true",
    "recallMessageEnable": "true",
    "transactionTimeOut": "2000",
    "transactionCheckInterval": "1000",
    "transactionCheckMax": "100",
    "transactionOpBatchInterval": "100",
    # Otherwise a broker that is short of CPU refuses sends, and one short of disk deletes them.
    "brokerFastFailureEnable": "false",
    "osPageCacheBusyTimeOutMills": "60000",
    "cleanFileForciblyEnable": "false",
    "diskMaxUsedSpaceRatio": "95",
    "diskSpaceWarningLevelRatio": "90",
}
_KAFKA = {
    "group.initial.rebalance.delay.ms": "0",
    "num.partitions": "4",
    "offsets.topic.num.partitions": "1",
}

_serial = itertools.count(1)


def unique(stem):
    """A name for a topic, group or client that nothing else in this run has."""
    return f"{stem}-{next(_serial)}"


class Stage:
    """Makes brokers of one kind. Most scenarios share `broker`, and keep apart by their names."""

    def __init__(self, kind, directory, drivers):
        self.kind = kind
        self.is_apache = kind == "apache"
        self.drivers = drivers
        self._directory = directory
        self._shared = None
        self._kafka = None
        self._lock = threading.Lock()

    @property
    def broker(self):
        with self._lock:
            if self._shared is None:
                broker = self.new_broker()
                broker.start()
                self._shared = broker
            return self._shared

    @property
    def kafka_broker(self):
        """The shared one for Kafka's clients. In the place of Apache RocketMQ is Apache Kafka."""
        if not self.is_apache:
            return self.broker
        with self._lock:
            if self._kafka is None:
                broker = KafkaBroker(self._directory / unique("kafka"), _KAFKA)
                broker.start()
                self._kafka = broker
            return self._kafka

    def close(self):
        if self._kafka is not None:
            self._dispose(self._kafka)
        if self._shared is not None:
            self._dispose(self._shared)

    def new_broker(self, settings=None, **options):
        """A broker that is not yet started. `settings` are in its own terms."""
        directory = self._directory / unique("broker")
        if self.is_apache:
            return ApacheBroker(directory, {**_APACHE, **(settings or {})}, **options)
        if self.kind == "nic":
            return self._nic_broker(directory, settings, **options)
        device, plan = DPDK_BROKERS.get(self.kind, (None, self.kind))
        settings = {**_RAMJET, **CORE_PLANS[plan], **(settings or {})}
        if device:
            return DpdkBroker(directory, settings, device=device, **options)
        return RamjetBroker(directory, settings, **options)

    @contextmanager
    def replica_group(self, settings=None, **options):
        """A group that is not yet started. Only its logs are kept, unless the scenario fails."""
        settings = {**_RAMJET, **CORE_PLANS[self.kind], **(settings or {})}
        group = ReplicaGroup(self._directory / unique("replicas"), settings, **options)
        if self.kind == "one-core":
            for member, cpu in zip(group.members, itertools.cycle(CPUS)):
                member.settings |= core_plan([cpu], [cpu])
        with closing(group):
            yield group
        for member in group.members:
            member.wipe()

    def _nic_broker(self, directory, settings, **options):
        """On the device that `tools/dpdk qualify` names."""
        address = os.environ["RJ_DPDK_ADDRESS"]
        port = {
            "net.transport": "dpdk",
            "dpdk.device": os.environ["RJ_DPDK_DEVICE"],
            "dpdk.address": address,
            "http.bind": LOOPBACK,
        }
        settings = {**_RAMJET, **port, **(settings or {})}
        return RamjetBroker(directory, settings, host=address.partition("/")[0], **options)

    def own_broker(self, settings=None, **options):
        """A running broker for one scenario alone."""
        if self.kind == "nic":
            pytest.skip("the shared broker has the only port")
        return self.running(self.new_broker(settings, **options))

    @contextmanager
    def running(self, broker):
        broker.start()
        try:
            yield broker
        finally:
            self._dispose(broker)

    def _dispose(self, broker):
        """Ends the broker and keeps only its logs."""
        try:
            if self.is_apache:
                broker.kill()  # Its orderly stop takes ten seconds and proves nothing here.
            broker.close()
        finally:
            shutil.rmtree(broker.store_directory, ignore_errors=True)
