"""STOMP on Ramjet's own TCP."""

import random

import pytest

from harness.stomp import StompSession

pytestmark = pytest.mark.dpdk_only


def test_stomp_subscribers_get_messages_of_any_size(wire, topic, seed):
    bodies = [random.Random(seed).randbytes(size) for size in (1, 1500, 65536, 3 << 20)]
    with StompSession.to(wire.broker) as sender, StompSession.to(wire.broker) as other:
        for session in (sender, other):
            session.subscribe(f"/topic/{topic}")
        for body in bodies:
            sender.send(f"/topic/{topic}", body)
            assert [sender.receive().body, other.receive().body] == [body] * 2
