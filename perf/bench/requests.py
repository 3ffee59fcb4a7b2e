"""The Remoting requests that benchmarks make themselves."""

import json
import re
from collections.abc import Mapping

from harness import HarnessError
from harness.remoting import Command, Connection

_MAY_PARK, _HAS_SUBSCRIPTION = 2, 4


def _command(code: int, fields: Mapping[str, object], body: bytes = b"") -> Command:
    return Command(code, {name: str(value) for name, value in fields.items()}, body)


def create_topic(topic: str, queues: int) -> Command:
    sizes = {"readQueueNums": queues, "writeQueueNums": queues}
    return _command(17, {"topic": topic, "perm": 6, "topicFilterType": "SINGLE_TAG", **sizes})


def list_topics() -> Command:
    return Command(21)


def send(topic: str, body: bytes, queue: int = 0) -> Command:
    fields = {"a": "bench", "b": topic, "c": "TBW102", "d": 4, "e": queue, "f": 0, "g": 0, "h": 0}
    return _command(310, fields, body)


def pull(topic: str, group: str, queue: int = 0, park_ms: int = 0) -> Command:
    """From the queue's start."""
    place = {"consumerGroup": group, "topic": topic, "queueId": queue, "queueOffset": 0}
    flags = _HAS_SUBSCRIPTION | (_MAY_PARK if park_ms else 0)
    terms = {"maxMsgNums": 32, "sysFlag": flags, "suspendTimeoutMillis": park_ms}
    return _command(11, {**place, **terms, "commitOffset": 0, "subscription": "*", "subVersion": 0})


def commit(topic: str, group: str, queue: int = 0) -> Command:
    place = {"consumerGroup": group, "topic": topic, "queueId": queue}
    return _command(15, {**place, "commitOffset": 0})


def heartbeat(client: str, group: str, topic: str) -> Command:
    consumer = {
        "groupName": group,
        "consumeType": "CONSUME_PASSIVELY",
        "messageModel": "CLUSTERING",
        "consumeFromWhere": "CONSUME_FROM_FIRST_OFFSET",
        "subscriptionDataSet": [{"topic": topic, "subString": "*", "subVersion": 1}],
    }
    return _command(
        34, {}, json.dumps({"clientID": client, "consumerDataSet": [consumer]}).encode()
    )


def must(connection: Connection, *requests: Command) -> None:
    """Raises unless all succeed."""
    for request, opaque in zip(requests, connection.send(*requests), strict=True):
        if (reply := connection.reply(opaque)).code != 0:
            raise HarnessError(f"request {request.code} got code {reply.code}: {reply.remark}")


def size_setting(connection: Connection, key: str) -> int:
    """The bytes that a running Ramjet has for a key."""
    listing = connection.call(Command(26)).body.decode()
    found = re.search(rf"^{re.escape(key)}=(\d+)([KMGT]i)?B$", listing, re.MULTILINE)
    if found is None:
        raise HarnessError(f"the broker lists no size for {key}")
    return int(found[1]) << 10 * [None, "Ki", "Mi", "Gi", "Ti"].index(found[2])
