"""What the scenarios of replica groups share."""

import hashlib
import os
import socket
import struct
import zlib
from contextlib import contextmanager, suppress

import pytest

from harness.switch import Switch
from support import requests
from support.cli import Cli
from support.requests import Reply
from support.waiting import eventually
from support.wire import Wire, ok

PATIENT = {"cluster.lease": "10m", "cluster.patience": "10m"}
"""With these only a kill or a hand-over changes a group, however slow the machine."""

QUIET_SECONDS = 0.7
"""How long to watch for something that must not happen."""

_FLUSH_BYTES = 120
_FLUSH_PLACES = struct.Struct("<56xQQQ")
# The checksum, and the position and tallies of what was durable on that member's own disk.
_FLUSH_OWN_BYTES = [(0, 4), (24, 8), (88, 4), (100, 4), (112, 4)]


@contextmanager
def on_machines(stage, directory, settings=None):
    """A group that is not yet started, and the switch between its machines."""
    if os.geteuid() != 0 or any(name[:2] not in ("lo", "rj") for _, name in socket.if_nameindex()):
        pytest.skip("it needs root and a network of its own, as in `tools/test cluster`")
    with Switch(directory) as switch, stage.replica_group(settings, switch=switch) as replicas:
        try:
            yield replicas, switch
        finally:
            switch.heal()


def hosts(members):
    return [member.host for member in members]


def start_led_by(replicas, first):
    first.start()
    replicas.wait_for(lambda: replicas.charter().leader == first.member_name, f"{first} to lead")
    replicas.start()


def fail_over(replicas):
    """Kills the leader, and returns the next."""
    replicas.leader().kill()
    return replicas.leader()


def store(member, topic, *bodies):
    """Returns their offsets in queue 0."""
    with Wire(member) as wire:
        opaques = wire.connection.send(*(requests.send(topic, body) for body in bodies))
        return [ok(wire.connection.reply(each)).number("queueOffset") for each in opaques]


def stored(member, topic):
    with Wire(member) as wire:
        return wire.bodies(topic)


def acknowledged(connection):
    """Reads up to the close, and returns the replies that were not refusals."""
    with suppress(ConnectionError):
        while True:
            connection.collect(60)
    return [each for each in connection.replies.values() if each.code != Reply.SERVICE_UNAVAILABLE]


def wait_to_log(member, text):
    eventually(
        lambda: text in member.process.stderr(), lambda: f"{text!r} in\n{member.process.stderr()}"
    )


def flushes(member):
    """Yields the position and the bytes of each flush in the log, less what is the member's own."""
    for path in sorted(member.store_directory.glob("*.log")):
        start = position = int(path.stem, 16)
        with path.open("rb") as segment:
            while len(head := bytearray(segment.read(_FLUSH_BYTES))) == _FLUSH_BYTES:
                own, entries_end, following = _FLUSH_PLACES.unpack_from(head)
                if own != position or following <= position:
                    break
                for at, size in _FLUSH_OWN_BYTES:
                    head[at : at + size] = bytes(size)
                yield position, head + segment.read(entries_end - position - _FLUSH_BYTES)
                position = following
                segment.seek(position - start)


def stop_and_compare_logs(replicas):
    """Every log is intact, and the same as far as a last message. Returns that one's position."""
    members = replicas.running
    with Wire(replicas.settle()) as wire:
        last = int(wire.store("last-word", b"end").fields["msgId"][-16:], 16)
    replicas.stop()
    logs = []
    for member in members:
        Cli()("store", "verify", member.store_directory)
        digests, end = [], 0
        for position, data in flushes(member):
            if position <= last:
                digests.append((position, hashlib.blake2b(data, digest_size=16).digest()))
                end = position + len(data)
        assert end > last, f"the log of {member} ends at {end}, before {last}"
        logs.append(digests)
    for member, log in zip(members[1:], logs[1:], strict=True):
        for ours, theirs in zip(logs[0], log, strict=True):
            assert ours == theirs, f"the logs of {members[0]} and {member} part at {ours[0]}"
    return last


def _number(record):
    """The Java client compresses a large body."""
    body = zlib.decompress(record.body) if record.sys_flag & 1 else record.body
    return int(body.split(b" ")[0])


class Census:
    """Checks what clients were told about a topic of numbered messages against what it holds."""

    def __init__(self, wire, topic, queues):
        self.topic = topic
        self.queues = [
            [_number(record) for record in wire.records(topic, queue)] for queue in range(queues)
        ]
        self.numbers = {number for queue in self.queues for number in queue}

    def check(self, events, what):
        """Since each is compared with the final log, no two can disagree about an offset."""
        for event in events:
            held = self.queues[event.queue][event.offset : event.offset + 1]
            assert held == [event.number], f"{self.topic}: {what} {event}, but it holds {held}"

    def check_prober(self, prober):
        self.check(prober.sent, "acknowledged")
        assert len(self.numbers) == len(self.queues[0]), "a message was stored twice"
        assert not self.numbers.intersection(prober.refused), "a refused message was stored"
