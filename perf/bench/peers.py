"""The brokers that are compared, and how each is started."""

import os
import secrets
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from bench import requests
from bench.rig import Rig
from harness import (
    ApacheBroker,
    Broker,
    HarnessError,
    KafkaBroker,
    RamjetBroker,
    kafka,
    nats,
    rabbitmq,
)
from harness.accounts import Account
from harness.acl import create_account
from harness.apache import QUICK_JVM, VERSION
from harness.broker import START_TIMEOUT_SECONDS
from harness.group import ReplicaGroup
from harness.remoting import Connection


@dataclass(frozen=True)
class Peer:
    name: str
    title: str
    run: Callable[[Rig, Path, "Setup"], AbstractContextManager[Broker]]
    """Gives the broker that takes the load."""
    settle_seconds: float = 3
    """How long it is busy with itself after a start."""
    warm_up_seconds: float = 1
    """The load that it needs before a flat rate can be trusted to stay flat."""
    warm_up_arguments: tuple[str, ...] = ("--window=256",)
    slice_seconds: float = 0.25
    """The step in which it is warmed; long enough to span its pauses."""
    compiles: bool = False
    """Whether it has a JIT compiler that goes by what it sees running."""
    in_smoke_test: bool = True
    lack: Callable[[], str] = str
    """Names what it needs and this host does not have, if anything."""


@dataclass(frozen=True)
class Setup:
    """One configuration of a peer. All work on it shares one start."""

    peer: Peer
    name: str
    settings: Mapping[str, str] = field(default_factory=dict, compare=False)
    fill_bytes: int = 0
    """To be written before any load is measured."""
    accounts: bool = False
    """Whether the broker requires them. The load then signs as a normal one, which has rules."""
    heap: str = "4g"
    """That of Apache RocketMQ's broker."""


@dataclass
class Stage:
    """A running broker."""

    rig: Rig
    setup: Setup
    broker: Broker
    primed: bool = False
    credentials: Path | None = None
    warmed: set[str] = field(default_factory=set)
    """The paths through its code that have been."""
    filled: set[str] = field(default_factory=set)
    """The topics that have their backlogs."""


@contextmanager
def _running(broker: Broker, setup: Setup) -> Iterator[Broker]:
    if setup.accounts:
        broker.require_accounts(Account("admin", secrets.token_hex(16)))
    with broker:
        try:
            yield broker
        finally:
            broker.kill()  # A clean stop would flush gigabytes that are about to be removed.


def _run_ramjet(rig: Rig, directory: Path, setup: Setup) -> AbstractContextManager[Broker]:
    settings = {**setup.settings, **rig.ramjet_settings}
    if "tls.mode" in settings:
        settings |= rig.authority.issue("ramjet").ramjet_settings()
    return _running(RamjetBroker(directory, settings, cpus=str(rig.broker_cpu)), setup)


@contextmanager
def _run_ramjet_group(rig: Rig, directory: Path, setup: Setup) -> Iterator[Broker]:
    settings = {**setup.settings, **rig.ramjet_settings}
    with ReplicaGroup(directory, settings, cpus=[str(rig.broker_cpu)] * 3) as group:
        leader = group.leader()
        _await_replicas(leader)
        yield leader
        if len(group.charter().in_sync) != len(group.members) or group.leader() is not leader:
            raise HarnessError(f"the group did not stay whole: {group.charter()}")


def _new_apache(rig: Rig, directory: Path, setup: Setup, **options: Any) -> ApacheBroker:
    # By default too it takes TLS and plain connections alike, but with a certificate of its own.
    tls = [*rig.authority.issue("apache").apache_jvm_options(), "-Dtls.server.mode=permissive"]
    if not rig.effort.warms:  # The quickest start.
        return ApacheBroker(directory, setup.settings, jvm_options=[*QUICK_JVM, *tls], **options)
    # On one CPU the JVM's own choice of collector serves the broker better than G1 does.
    jvm = (f"-Xms{setup.heap}", f"-Xmx{setup.heap}", *tls)
    cpus = str(rig.broker_cpu)
    return ApacheBroker(directory, setup.settings, jvm_options=jvm, cpus=cpus, **options)


def _run_apache(rig: Rig, directory: Path, setup: Setup) -> AbstractContextManager[Broker]:
    return _running(_new_apache(rig, directory, setup), setup)


@contextmanager
def _run_apache_pair(rig: Rig, directory: Path, setup: Setup) -> Iterator[Broker]:
    master = _new_apache(rig, directory / "master", setup)
    # With the default of one replica in sync, even a SYNC_MASTER waits for no slave.
    master.settings |= {"brokerRole": "SYNC_MASTER", "totalReplicas": "2", "inSyncReplicas": "2"}
    with _running(master, setup):
        slave = _new_apache(rig, directory / "slave", setup, joins=[master.nameserver])
        slave.settings |= {"brokerRole": "SLAVE", "brokerId": "1"}
        with _running(slave, setup):
            _await_replicas(master)
            yield master


def _await_replicas(broker: Broker) -> None:
    """Until it has them, a broker refuses sends."""
    deadline = time.monotonic() + START_TIMEOUT_SECONDS
    with Connection(broker.remoting, broker.new_socket()) as connection:
        while (reply := connection.call(requests.send("probe", b"."))).code != 0:
            if time.monotonic() > deadline:
                raise HarnessError(f"sends still get code {reply.code}: {reply.remark}")
            time.sleep(0.2)


def _run_kafka(rig: Rig, directory: Path, setup: Setup) -> AbstractContextManager[Broker]:
    if not rig.effort.warms:
        return _running(KafkaBroker(directory, setup.settings), setup)
    # Its own start script gives it this heap, and leaves the memory to the page cache.
    jvm, cpus = ("-Xms1g", "-Xmx1g"), str(rig.broker_cpu)
    return _running(KafkaBroker(directory, setup.settings, jvm_options=jvm, cpus=cpus), setup)


def _run_rabbitmq(rig: Rig, directory: Path, setup: Setup) -> AbstractContextManager[Broker]:
    broker = rabbitmq.RabbitBroker(directory, setup.settings, cpus=str(rig.broker_cpu))
    return _running(broker, setup)


def _run_nats(rig: Rig, directory: Path, setup: Setup) -> AbstractContextManager[Broker]:
    return _running(nats.NatsBroker(directory, setup.settings, cpus=str(rig.broker_cpu)), setup)


RAMJET = Peer("ramjet", "Ramjet", _run_ramjet)
RAMJET_GROUP = replace(RAMJET, name="ramjet-group", run=_run_ramjet_group)
APACHE = Peer(
    "apache",
    f"RocketMQ {VERSION}",
    _run_apache,
    settle_seconds=12,
    warm_up_seconds=36,
    slice_seconds=2,
    compiles=True,
)
APACHE_PAIR = replace(APACHE, name="apache-pair", run=_run_apache_pair, in_smoke_test=False)
KAFKA = replace(
    APACHE,
    name="kafka",
    title=f"Kafka {kafka.VERSION}",
    run=_run_kafka,
    warm_up_arguments=("--kafka", "--connections=64"),
    slice_seconds=1,
)
RABBITMQ = Peer(
    "rabbitmq",
    rabbitmq.TITLE.removesuffix(" (conda-forge)"),
    _run_rabbitmq,
    warm_up_seconds=3,
    warm_up_arguments=("--stomp", "--window=256"),
    slice_seconds=1,
    in_smoke_test=False,
)
NATS = replace(
    RABBITMQ,
    name="nats",
    title=f"NATS {nats.VERSION}",
    run=_run_nats,
    lack=nats.lack,
    warm_up_arguments=("--nats", "--window=256"),
)
PEERS = {
    peer.name: peer for peer in (RAMJET, RAMJET_GROUP, APACHE, APACHE_PAIR, KAFKA, RABBITMQ, NATS)
}


def _add_load_account(broker: Broker) -> Path:
    account = Account("load", secrets.token_hex(16))
    with Connection(broker.remoting, broker.new_socket(), broker.admin) as connection:
        create_account(
            connection, account, {"Topic:*": "All", "Group:*": "All", "Cluster:*": "Get"}
        )
    return account.write(broker.directory / "load.yml")


@contextmanager
def open_stage(rig: Rig, setup: Setup) -> Iterator[Stage]:
    """Starts the broker on an empty store, and removes that afterwards."""
    directory = rig.directory / f"{setup.peer.name}-{setup.name}"
    try:
        with setup.peer.run(rig, directory, setup) as broker:
            credentials = _add_load_account(broker) if setup.accounts else None
            yield Stage(rig, setup, broker, credentials=credentials)
    finally:
        shutil.rmtree(directory, ignore_errors=True)
        if rig.effort.warms:
            os.sync()  # The next broker gets a quiet disk.
