"""stomp.py, for tests that wait for each answer."""

import os
import queue
import threading

from support.stage import unique
from support.waiting import PATIENCE_SECONDS

# Otherwise it looks this machine's name up when it is imported.
os.environ["STOMP_SKIP_HOSTNAME_SCAN"] = "1"
import stomp

CONNECTIONS = {"1.0": stomp.Connection10, "1.1": stomp.Connection11, "1.2": stomp.Connection12}


class StompClient(stomp.ConnectionListener):
    """Each call waits for its receipt."""

    def __init__(self, broker, version="1.2", account=(), authority=None, **headers):
        self.version = version
        self.gone = threading.Event()
        self.connected = None
        self._answers, self._messages = queue.Queue(), queue.Queue()
        self.connection = CONNECTIONS[version]([broker.stomp], auto_decode=False)
        self.connection.set_listener("", self)
        if authority:
            self.connection.set_ssl([broker.stomp], ca_certs=str(authority.path))
        try:
            self.connection.connect(*account, wait=True, headers=headers)
        except stomp.exception.ConnectFailedException:
            self.close()
            raise PermissionError(self.answer().headers["message"]) from None

    def close(self):
        self.connection.transport.disconnect_socket()

    def on_connected(self, frame):
        self.connected = frame

    def on_disconnected(self):
        self.gone.set()

    def on_message(self, frame):
        self._messages.put(frame)

    def on_receipt(self, frame):
        self._answers.put(frame)

    on_error = on_receipt

    def answer(self):
        return self._answers.get(timeout=PATIENCE_SECONDS)

    def attempt(self, method, *arguments, **headers):
        receipt = unique("receipt")
        getattr(self.connection, method)(*arguments, receipt=receipt, **headers)
        answer = self.answer()
        assert answer.headers["receipt-id"] == receipt
        return answer

    def call(self, method, *arguments, **headers):
        answer = self.attempt(method, *arguments, **headers)
        assert answer.cmd == "RECEIPT", answer.headers

    def send(self, destination, *texts, **headers):
        for text in texts:
            self.call("send", destination, text, **headers)

    def subscribe(self, destination, **headers):
        self.call("subscribe", destination, "only", **headers)

    def settle(self, method, message, **headers):
        names = {"1.0": ["message-id"], "1.1": ["message-id", "subscription"], "1.2": ["ack"]}
        self.call(method, *(message.headers[name] for name in names[self.version]), **headers)

    def next_message(self):
        return self._messages.get(timeout=PATIENCE_SECONDS)

    def receive(self, *texts):
        """The next messages, which must have these bodies."""
        messages = [self.next_message() for _ in texts]
        assert [each.body for each in messages] == [
            text.encode() if isinstance(text, str) else text for text in texts
        ]
        return messages

    def leave(self):
        self.call("disconnect")
        assert self.gone.wait(PATIENCE_SECONDS)
