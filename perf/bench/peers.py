"""The brokers that are compared, and how each is started."""

import os
import secrets
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from bench.rig import Rig
from harness import ApacheBroker, Broker, KafkaBroker, RamjetBroker, kafka, rabbitmq
from harness.accounts import Account
from harness.acl import create_account
from harness.apache import QUICK_JVM, VERSION
from harness.remoting import Connection


@dataclass(frozen=True)
class Peer:
    name: str
    title: str
    create: Callable[[Rig, Path, Mapping[str, str]], Broker]
    settle_seconds: float
    """How long it is busy with itself after a start."""
    warm_up_seconds: float
    """The load that it needs before a flat rate can be trusted to stay flat."""
    slice_seconds: float
    """The step in which it is warmed; long enough to span its pauses."""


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
    kafka: bool = False
    """Whether the load speaks Kafka's protocol."""
    stomp: bool = False
    """Or STOMP."""


@dataclass
class Stage:
    """A running broker."""

    rig: Rig
    setup: Setup
    broker: Broker
    primed: bool = False
    credentials: Path | None = None


def _create_ramjet(rig: Rig, directory: Path, settings: Mapping[str, str]) -> Broker:
    if "tls.mode" in settings:
        settings = {**settings, **rig.authority.issue("ramjet").ramjet_settings()}
    return RamjetBroker(directory, {**settings, **rig.ramjet_settings}, cpus=str(rig.broker_cpu))


def _create_apache(rig: Rig, directory: Path, settings: Mapping[str, str]) -> Broker:
    # By default too it takes TLS and plain connections alike, but with a certificate of its own.
    tls = [*rig.authority.issue("apache").apache_jvm_options(), "-Dtls.server.mode=permissive"]
    if not rig.effort.warms:
        return ApacheBroker(
            directory, settings, jvm_options=[*QUICK_JVM, *tls]
        )  # The quickest start.
    # On one CPU the JVM's own choice of collector serves the broker better than G1 does.
    jvm = ("-Xms4g", "-Xmx4g", *tls)
    return ApacheBroker(directory, settings, jvm_options=jvm, cpus=str(rig.broker_cpu))


def _create_kafka(rig: Rig, directory: Path, settings: Mapping[str, str]) -> Broker:
    if not rig.effort.warms:
        return KafkaBroker(directory, settings)
    # Its own start script gives it this heap, and leaves the memory to the page cache.
    jvm = ("-Xms1g", "-Xmx1g")
    return KafkaBroker(directory, settings, jvm_options=jvm, cpus=str(rig.broker_cpu))


def _create_rabbitmq(rig: Rig, directory: Path, settings: Mapping[str, str]) -> Broker:
    return rabbitmq.RabbitBroker(directory, settings, cpus=str(rig.broker_cpu))


RAMJET = Peer("ramjet", "Ramjet", _create_ramjet, 3, warm_up_seconds=1, slice_seconds=0.25)
APACHE = Peer(
    "apache", f"Apache {VERSION}", _create_apache, 12, warm_up_seconds=36, slice_seconds=2
)
KAFKA = Peer(
    "kafka", f"Kafka {kafka.VERSION}", _create_kafka, 12, warm_up_seconds=36, slice_seconds=1
)
RABBITMQ = Peer("rabbitmq", rabbitmq.TITLE, _create_rabbitmq, 3, warm_up_seconds=3, slice_seconds=1)
PEERS = {peer.name: peer for peer in (RAMJET, APACHE, KAFKA, RABBITMQ)}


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
        broker = setup.peer.create(rig, directory, setup.settings)
        if setup.accounts:
            broker.require_accounts(Account("admin", secrets.token_hex(16)))
        with broker:
            try:
                credentials = _add_load_account(broker) if setup.accounts else None
                yield Stage(rig, setup, broker, credentials=credentials)
            finally:
                broker.kill()  # A clean stop would flush gigabytes that are about to be removed.
    finally:
        shutil.rmtree(directory, ignore_errors=True)
        if rig.effort.warms:
            os.sync()  # The next broker gets a quiet disk.
