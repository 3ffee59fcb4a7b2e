"""Speaks STOMP 1.2 in raw frames."""

import itertools
import re
from collections import deque
from collections.abc import Mapping
from typing import NamedTuple, Protocol, Self

from harness.broker import Broker
from harness.errors import HarnessError

TIMEOUT_SECONDS = 90
_ESCAPES = {"\\": "\\\\", "\n": "\\n", "\r": "\\r", ":": "\\c"}
_MEANINGS = {escape: meaning for meaning, escape in _ESCAPES.items()}

Headers = Mapping[str, object]


class Frame(NamedTuple):
    command: str
    headers: dict[str, str]
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode()


class Stream(Protocol):
    """The part of a socket that a session needs."""

    def sendall(self, data: bytes, /) -> None: ...
    def recv(self, size: int, /) -> bytes: ...
    def close(self) -> None: ...


def encode(command: str, headers: Headers, body: bytes = b"") -> bytes:
    escapes = {} if command == "CONNECT" else str.maketrans(_ESCAPES)
    headers = {**headers, "content-length": len(body)} if body else headers
    lines = [
        f"{name.translate(escapes)}:{str(value).translate(escapes)}\n"
        for name, value in headers.items()
    ]
    return "".join([command, "\n", *lines, "\n"]).encode() + body + b"\0"


def _unescape(text: str) -> str:
    return re.sub(r"\\.", lambda found: _MEANINGS[found[0]], text)


def _cut(data: bytes) -> tuple[Frame, bytes] | None:
    """The frame that `data` starts with and the rest, or None until it is whole."""
    head, blank, rest = data.partition(b"\n\n")
    if not blank:
        return None
    command, *lines = head.decode().split("\n")
    headers: dict[str, str] = {}
    for line in lines:
        name, _, value = line.partition(":")
        headers.setdefault(_unescape(name), _unescape(value))
    size = int(headers.get("content-length", rest.find(b"\0")))
    if not 0 <= size < len(rest):
        return None
    if rest[size] != 0:
        raise HarnessError(f"no NUL ends the frame {head!r}")
    return Frame(command, headers, rest[:size]), rest[size + 1 :]


class StompSession:
    """`with` drops it, without a DISCONNECT."""

    def __init__(self, stream: Stream, headers: Headers | None = None) -> None:
        self.stream = stream
        self.heartbeats = 0
        self._input = b""
        self._messages: deque[Frame] = deque()
        self._serial = itertools.count()
        self.write("CONNECT", {"accept-version": "1.2", "host": "/", **(headers or {})})
        self.expect("CONNECTED")

    @classmethod
    def to(cls, broker: Broker, headers: Headers | None = None) -> Self:
        """As the broker's administrator, if it has one."""
        stream = broker.new_socket()
        stream.settimeout(TIMEOUT_SECONDS)
        stream.connect(broker.stomp)
        login, passcode = broker.admin or ("guest", "guest")
        return cls(stream, {"login": login, "passcode": passcode, **(headers or {})})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stream.close()

    def write(self, command: str, headers: Headers, body: bytes = b"") -> None:
        self.stream.sendall(encode(command, headers, body))

    def read(self) -> Frame | None:
        """None at the end of the stream."""
        while True:
            bare = self._input.lstrip(b"\n")
            self.heartbeats += len(self._input) - len(bare)
            if cut := _cut(bare):
                frame, self._input = cut
                return frame
            more = self.stream.recv(65536)
            self._input = bare + more
            if not more:
                return None

    def expect(self, command: str) -> Frame:
        """Messages that come first are kept for `receive`."""
        while (frame := self.read()) and frame.command == "MESSAGE" != command:
            self._messages.append(frame)
        if frame is None or frame.command != command:
            raise HarnessError(f"expected {command}, but got {frame or 'the end of the stream'}")
        return frame

    def call(self, command: str, headers: Headers, body: bytes = b"") -> None:
        """Waits for the frame's receipt."""
        receipt = str(next(self._serial))
        self.write(command, {**headers, "receipt": receipt}, body)
        if (answer := self.expect("RECEIPT")).headers["receipt-id"] != receipt:
            raise HarnessError(f"expected receipt {receipt}, but got {answer}")

    def send(self, destination: str, body: bytes, headers: Headers | None = None) -> None:
        self.call("SEND", {"destination": destination, **(headers or {})}, body)

    def subscribe(self, destination: str, headers: Headers | None = None) -> None:
        """Its id is the destination."""
        self.call("SUBSCRIBE", {"destination": destination, "id": destination, **(headers or {})})

    def receive(self) -> Frame:
        return self._messages.popleft() if self._messages else self.expect("MESSAGE")
