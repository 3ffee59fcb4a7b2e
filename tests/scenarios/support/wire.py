"""Talks to a broker in raw frames: to set a scene, and to see what the broker holds."""

from functools import cached_property

from harness.records import decode_records
from harness.remoting import Connection
from support import requests
from support.requests import Reply
from support.waiting import eventually

_INSPECTOR = "inspector"


def ok(reply):
    assert reply.code == Reply.SUCCESS, reply
    return reply


class Wire:
    """Connects on first use, and again after `close`."""

    def __init__(self, broker):
        self.broker = broker
        self._connections = []

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def close(self):
        while self._connections:
            self._connections.pop().close()
        vars(self).pop("connection", None)
        vars(self).pop("nameserver", None)

    def connect(self, address=None, unconnected=None):
        """A further connection, to the broker unless told otherwise."""
        unconnected = unconnected or self.broker.new_socket()
        address = address or self.broker.remoting
        self._connections.append(Connection(address, unconnected, self.broker.admin))
        return self._connections[-1]

    @cached_property
    def connection(self):
        return self.connect()

    @cached_property
    def nameserver(self):
        return self.connect(self.broker.nameserver)

    def call(self, request):
        return self.connection.call(request)

    def route(self, topic):
        """Waits for the topic's route: Apache's broker registers a topic in the background."""

        def published():
            reply = self.nameserver.call(requests.route(topic))
            return reply.code != Reply.NO_SUCH_TOPIC and ok(reply).json()

        return eventually(published, f"a route to {topic}")

    def queue_data(self, topic):
        (data,) = self.route(topic)["queueDatas"]
        return data["readQueueNums"], data["writeQueueNums"], data["perm"]

    def create_topic(self, topic, queues, **fields):
        ok(self.call(requests.create_topic(topic, queues, **fields)))
        self.route(topic)

    def config(self):
        lines = ok(self.call(requests.command(26, {}))).body.decode().splitlines()
        return dict(line.split("=", 1) for line in lines)

    def topics(self):
        return sorted(ok(self.call(requests.command(21, {}))).json()["topicConfigTable"])

    def max_offset(self, topic, queue=0):
        return ok(self.call(requests.max_offset(topic, queue))).number("offset")

    def wait_until_readable(self, topic, end, queue=0):
        """Apache's broker indexes a message only after it has acknowledged it."""
        eventually(lambda: self.max_offset(topic, queue) >= end, f"offset {end} of {topic}")

    def store(self, topic, body, properties=None, **fields):
        """Sends a message, and returns the reply once the message can be read."""
        reply = ok(self.call(requests.send(topic, body, properties, **fields)))
        self.wait_until_readable(topic, reply.number("queueOffset") + 1, reply.number("queueId"))
        return reply

    def records(self, topic, queue=0, start=0):
        """Yields every record from `start` to the end, checking that their offsets have no gap."""
        while True:
            reply = self.call(requests.pull(topic, _INSPECTOR, start, queueId=queue))
            if reply.code == Reply.NOTHING_TO_PULL:
                return
            records = decode_records(ok(reply).body)
            assert records
            end = reply.number("nextBeginOffset")
            assert [each.offset for each in records] == list(range(start, end))
            assert {(each.topic, each.queue) for each in records} == {(topic, queue)}
            yield from records
            start = end

    def wait_for_records(self, topic, count, queue=0):
        """Waits for `count` records, and fails if there are more."""
        self.wait_until_readable(topic, count, queue)
        records = list(self.records(topic, queue))
        assert len(records) == count
        return records

    def bodies(self, topic, queue=0):
        return [record.body for record in self.records(topic, queue)]

    def committed(self, topic, group, queue=0):
        """The group's stored offset, or None."""
        reply = self.call(requests.committed(topic, group, queueId=queue, setZeroIfNotFound=False))
        return None if reply.code == Reply.NOT_FOUND else ok(reply).number("offset")

    def wait_for_commits(self, topic, group, offsets):
        def stored():
            return [self.committed(topic, group, queue) for queue in range(len(offsets))]

        eventually(lambda: stored() == offsets, lambda: f"commits {offsets}; there are {stored()}")

    def members(self, group):
        reply = self.call(requests.members(group))
        if reply.code == Reply.SYSTEM_ERROR:
            return []
        return sorted(ok(reply).json()["consumerIdList"])

    def wait_for_members(self, group, count):
        eventually(lambda: len(self.members(group)) == count, f"{count} members in {group}")

    def lock(self, group, client, topic, queues):
        """Asks for locks on these queue ids, and returns the ids granted."""
        reply = ok(self.call(requests.lock(group, client, self.queue_set(topic, queues))))
        granted = sorted(reply.json()["lockOKMQSet"], key=lambda queue: queue["queueId"])
        ids = [queue["queueId"] for queue in granted]
        assert granted == self.queue_set(topic, ids)
        return ids

    def queue_set(self, topic, queues):
        return [{"brokerName": self.broker.name, "topic": topic, "queueId": n} for n in queues]
