"""An application on one of the real clients, as a scenario sees it."""

import base64
import time
from dataclasses import asdict, dataclass, field
from functools import cached_property

from support.stage import unique
from support.waiting import eventually
from support.wire import Wire


@dataclass
class Message:
    body: str | bytes
    queue: int | None = None
    tag: str = ""
    keys: list[str] = field(default_factory=list)
    flag: int = 0
    delay_level: int = 0
    properties: dict[str, str] = field(default_factory=dict)

    def to_json(self):
        body = self.body.encode() if isinstance(self.body, str) else self.body
        return {**asdict(self), "body": base64.b64encode(body).decode()}


@dataclass
class Receipt:
    status: str
    queue: int
    offset: int
    unique_key: str
    offset_id: str


@dataclass
class Delivery:
    topic: str
    queue: int
    offset: int
    body: bytes = field(repr=False)
    flag: int
    properties: dict[str, str]
    retries: int
    offset_id: str
    stored_bytes: int
    store_host: str
    born_ms: int
    stored_ms: int
    received_ms: int

    @property
    def text(self):
        return self.body.decode()


def numbered(count, stem="m"):
    return [f"{stem}{number:04}" for number in range(count)]


def spread(bodies, queues):
    """Deals the bodies out to the queues in turn."""
    return [Message(body, queue=index % queues) for index, body in enumerate(bodies)]


def texts(deliveries):
    return [each.text for each in deliveries]


class App:
    """Has a topic name and a group name of its own, and a `wire` to look at the broker with."""

    def __init__(self, stage, client, broker=None, jvm_options=()):
        self.stage = stage
        self.client = client
        self.broker = broker or stage.broker
        self.topic = unique("topic")
        self.group = unique("group")
        self.account = None
        self.session = stage.drivers.session(client, jvm_options)
        self.wire = Wire(self.broker)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.session.close()
        self.wire.close()

    def start(self, op, **arguments):
        """Starts a producer or a consumer, and returns its name in the session."""
        name = unique(op)
        arguments |= {"account": self.account} if self.account else {}
        self.session.call(op, name=name, nameserver=str(self.broker.nameserver), **arguments)
        return name

    def create_topic(self, queues):
        """Makes the topic without the client's help."""
        self.wire.create_topic(self.topic, queues)

    @cached_property
    def producer(self):
        return self.start("producer", group=unique("producers"))

    def send(self, messages, mode="sync", producer=None):
        """Sends Messages or plain bodies to the topic. Returns a Receipt for each reply."""
        messages = [each if isinstance(each, Message) else Message(each) for each in messages]
        results = self.session.call(
            "send",
            name=producer or self.producer,
            topic=self.topic,
            mode=mode,
            messages=[each.to_json() for each in messages],
        )
        receipts = [Receipt(**result) for result in results]
        assert all(receipt.status == "SEND_OK" for receipt in receipts)
        return receipts

    def push_consumer(self, **options):
        """Besides those of any consumer, the options are:

        orderly, broadcast, broker_assigns
        failures:    maps a body to the number of deliveries of it that the listener rejects
        max_retries: the limit that the client asks for; -1 is the client's default
        retry_level: the delay level of a retry; 0 leaves it to the broker, -1 gives up
        """
        defaults = {"failures": {}, "max_retries": -1, "retry_level": 0}
        return self._consumer("push_consumer", {**defaults, **options})

    def pull_consumer(self, **options):
        """Java's lite pull consumer, or Go's polling pull consumer."""
        return self._consumer("pull_consumer", options)

    def _consumer(self, op, options):
        defaults = {"topic": self.topic, "group": self.group, "expression": "*", "start": "first"}
        return Consumer(self.session, self.start(op, **{**defaults, **options}))

    def requests(self):
        """Java only: each distinct (code, header encoding, address) that the client has sent."""
        return {tuple(each) for each in self.session.call("requests")}


class Consumer:
    """`received` holds every delivery taken so far, in the order that the application got them."""

    def __init__(self, session, name):
        self.name = name
        self.received = []
        self._session = session
        self._started = time.monotonic()

    def take(self, millis=0):
        for each in self._session.call("take", name=self.name, millis=millis):
            self.received.append(Delivery(**{**each, "body": base64.b64decode(each["body"])}))
        return self.received

    def receive(self, count):
        """Waits for `count` deliveries in all, and fails if there are more."""

        def arrived():
            before = -1
            while before < len(self.received) < count:
                before = len(self.received)
                self.take(500)
            return len(self.received) >= count

        eventually(arrived, lambda: f"{count} deliveries; there are {len(self.received)}")
        assert len(self.take(200)) == count, [each.body[:20] for each in self.received]
        return list(self.received)

    def close(self):
        """Shuts the consumer down at a moment when it is not sending a heartbeat.

        Clients send one a second after they start and one after each rebalance. One that crosses
        the shutdown leaves a ghost in the group for two minutes: Go dials again to send it, and
        Apache's broker may handle it after the close.
        """
        time.sleep(max(0.5, self._started + 2.5 - time.monotonic()))
        self._session.call("close", name=self.name)
