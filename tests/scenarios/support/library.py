"""Applications on libramjet, through the driver that was built beside the broker."""

import json
import subprocess
import tempfile

from harness.ramjet import ramjetd_path
from support.app import App, Consumer, Message, Receipt
from support.driver import ClientError
from support.stage import unique
from support.waiting import PATIENCE_SECONDS, eventually
from support.wire import Wire


def built(path):
    return str(ramjetd_path().parent / path)


class Session:
    """One process. It must end cleanly and silently, which a sanitizer's report would spoil."""

    def __init__(self):
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [built("tests/scenarios/drivers/c/c-driver")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
        )

    def call(self, op, **arguments):
        self._process.stdin.write(json.dumps({"op": op, **arguments}).encode() + b"\n")
        self._process.stdin.flush()
        line = self._process.stdout.readline()
        assert line, f"the driver ended during {op}"
        reply = json.loads(line)
        if "error" in reply:
            raise ClientError(reply["error"])
        return reply["result"]

    def close(self):
        try:
            self._process.communicate(timeout=PATIENCE_SECONDS)
        finally:
            self._process.kill()
        with self._log:
            self._log.seek(0)
            assert (self._process.returncode, self._log.read().decode()) == (0, "")


class CApp(App):
    """`options` go to every client that it starts; drivers/c/main.c lists them."""

    def __init__(self, stage, broker=None, beside=None, **options):
        self.stage = stage
        self.client = "c"
        self.broker = broker or stage.broker
        self.topic = beside.topic if beside else unique("topic")
        self.group = beside.group if beside else unique("group")
        self.options = {"nameserver": str(self.broker.nameserver), **options}
        self.session = Session()
        self.wire = Wire(self.broker)

    def start(self, op, **arguments):
        name = unique(op)
        self.session.call(op, name=name, **{**self.options, **arguments})
        return name

    def send_with(self, bodies, mode="sync", **arguments):
        messages = [Message(body).to_json() for body in bodies]
        arguments |= {"name": self.producer, "topic": self.topic, "mode": mode}
        return [
            Receipt(**each) for each in self.session.call("send", messages=messages, **arguments)
        ]

    def reader(self, **options):
        return Consumer(self.session, self.start("reader", topic=self.topic, **options))

    def read(self, **options):
        """What a reader finds up to the present end."""
        reader = self.reader(stop_at_end=True, **options)
        self.wait_to_see(reader.name, "poll no more messages")
        return reader.take()

    def seen(self, name):
        """How often each hook has run, by what it saw."""
        return self.session.call("seen", name=name)

    def wait_to_see(self, name, text):
        eventually(
            lambda: any(text in each for each in self.seen(name)),
            lambda: f"{text!r} among {self.seen(name)}",
        )

    def close_consumer(self, consumer):
        self.session.call("close", name=consumer.name)
