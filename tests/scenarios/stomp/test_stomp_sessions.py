"""Heart-beats, and sessions that come and go, on the real clock and real sockets."""

import time
from contextlib import ExitStack

import pytest

from harness.stomp import StompSession, encode
from support.waiting import eventually
from support.wire import Wire

pytestmark = [pytest.mark.ramjet_only("STOMP"), pytest.mark.long_on("five-threads")]


def test_any_byte_is_life_and_silence_ends_in_an_error(stage):
    with (
        stage.own_broker({"stomp.heartbeat_grace": "5"}) as broker,
        StompSession.to(broker, {"heart-beat": "1000,1000"}) as silent,
        StompSession.to(broker, {"heart-beat": "1000,0"}) as late,
        StompSession.to(broker, {"heart-beat": "1000,0"}) as slow,
    ):
        frame = encode("SEND", {"destination": "/topic/slow", "receipt": "whole"})
        for byte in frame[:4]:
            time.sleep(1.3)
            late.stream.sendall(b"\n")
            slow.stream.sendall(bytes([byte]))
        slow.stream.sendall(frame[4:])
        slow.expect("RECEIPT")
        late.send("/topic/late", b"alive")

        assert "heart-beats" in silent.expect("ERROR").headers["message"]
        assert silent.read() is None
        assert silent.heartbeats > 0


def test_the_queues_of_dropped_sessions_are_reclaimed(stage, request):
    count = 10_000 if request.config.getoption("long") else 500
    spring = {"simpOrigDestination": "/user/queue/inbox"}
    with (
        stage.own_broker({"stomp.session_patience": "1s"}) as broker,
        Wire(broker) as wire,
        StompSession.to(broker) as system,
    ):
        system.send("/queue/inbox-user1234", b"the name alone marks no session")
        before = wire.topics()
        for first in range(0, count, 100):
            names = [f"/queue/inbox-user{number:x}s" for number in range(first, first + 100)]
            with ExitStack() as users:
                sessions = [users.enter_context(StompSession.to(broker)) for _ in names]
                for session, name in zip(sessions, names, strict=True):
                    session.subscribe(name)
                    system.write("SEND", {"destination": name, **spring}, name.encode())
                assert [session.receive().text for session in sessions] == names
        system.send("/queue/inbox-userlate", b"its session has gone", spring)

        def left():
            metrics = broker.metrics()
            names = ["sessions", "subscriptions", "destinations_reclaimed_total"]
            return [metrics.total(f"ramjet_stomp_{name}") for name in names]

        eventually(lambda: left() == [1, 0, count + 1], lambda: f"an end to {left()}")
        assert broker.metrics().total("ramjet_stomp_reclaimed_messages_total") == 1
        assert wire.topics() == before

        for text in ("first", "second"):
            system.subscribe(names[0])
            system.send(names[0], text.encode(), spring)
            assert system.receive().text == text
            system.call("UNSUBSCRIBE", {"id": names[0]})
