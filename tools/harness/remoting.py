"""A plain, blocking client for RocketMQ's Remoting frames."""

import json
import select
import socket
import struct
from collections import deque
from dataclasses import dataclass, field, replace
from typing import Any, Self

from harness.accounts import Account
from harness.network import Address

MAX_FRAME_BYTES = 16 << 20
TIMEOUT_SECONDS = 60
_REPLY, _ONEWAY = 1, 2
_BINARY_START = struct.Struct(">hBhiii")


@dataclass(frozen=True)
class Command:
    """A request or a reply. `binary` picks the header's encoding."""

    code: int
    fields: dict[str, Any] = field(default_factory=dict)
    body: bytes = field(default=b"", repr=False)
    remark: str = ""
    opaque: int = 0
    flag: int = 0
    version: int = 515
    binary: bool = False

    @property
    def is_reply(self) -> bool:
        return bool(self.flag & _REPLY)

    @property
    def is_oneway(self) -> bool:
        return bool(self.flag & _ONEWAY)

    def oneway(self) -> Self:
        return replace(self, flag=self.flag | _ONEWAY)

    def number(self, name: str) -> int:
        return int(self.fields[name])

    def json(self) -> Any:
        return json.loads(self.body)

    def encode(self) -> bytes:
        header = self._binary_header() if self.binary else self._json_header()
        return frame(header, self.body, encoding=int(self.binary))

    def _json_header(self) -> bytes:
        members = {
            "code": self.code,
            "extFields": self.fields,
            "flag": self.flag,
            "language": "JAVA",
            "opaque": self.opaque,
            "version": self.version,
            **({"remark": self.remark} if self.remark else {}),
        }
        return json.dumps(members, separators=(",", ":")).encode()

    def _binary_header(self) -> bytes:
        pairs = b""
        for name, text in self.fields.items():
            key, value = name.encode(), text.encode()
            pairs += len(key).to_bytes(2) + key + len(value).to_bytes(4) + value
        remark = self.remark.encode()
        start = _BINARY_START.pack(self.code, 0, self.version, self.opaque, self.flag, len(remark))
        return start + remark + len(pairs).to_bytes(4) + pairs


def frame(header: bytes, body: bytes = b"", *, encoding: int = 0) -> bytes:
    lengths = struct.pack(">II", 4 + len(header) + len(body), encoding << 24 | len(header))
    return lengths + header + body


def decode(data: bytes) -> Command:
    """Decodes a frame from just after its length word."""
    body_at = 4 + int.from_bytes(data[1:4])
    header, body = data[4:body_at], data[body_at:]
    if data[0] == 0:
        members = json.loads(header)
        fields, remark = members.get("extFields", {}), members.get("remark", "")
        numbers = (members[name] for name in ("opaque", "flag", "version"))
        return Command(members["code"], fields, body, remark, *numbers)

    code, _language, version, opaque, flag, remark_bytes = _BINARY_START.unpack_from(header)
    at = _BINARY_START.size + remark_bytes
    remark, fields = header[_BINARY_START.size : at].decode(), {}
    at += 4
    while at < len(header):
        key_end = at + 2 + int.from_bytes(header[at : at + 2])
        value_end = key_end + 4 + int.from_bytes(header[key_end : key_end + 4])
        fields[header[at + 2 : key_end].decode()] = header[key_end + 4 : value_end].decode()
        at = value_end
    return Command(code, fields, body, remark, opaque, flag, version, binary=True)


class Connection:
    """Sends requests and sorts what comes back. A read raises ConnectionError after a close.

    `unconnected` is a socket to use, already given its options, source address or namespace.
    """

    def __init__(
        self,
        address: Address,
        unconnected: socket.socket | None = None,
        account: Account | None = None,
    ) -> None:
        self.account = account
        """Signs the requests."""
        self.socket = unconnected or socket.socket()
        self.replies: dict[int, Command] = {}
        """Replies that have been read and not yet claimed, by `opaque`."""
        self.requests: deque[Command] = deque()
        """Requests from the broker that have been read and not yet claimed."""
        self._last_opaque = 0
        self._input = bytearray()
        try:
            self.socket.settimeout(TIMEOUT_SECONDS)
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.socket.connect(address)
        except OSError:
            self.socket.close()
            raise

    def close(self) -> None:
        self.socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def send(self, *requests: Command) -> list[int]:
        """Writes the requests in one piece, and returns the `opaque` given to each."""
        opaques = [self._last_opaque + 1 + index for index in range(len(requests))]
        self._last_opaque += len(requests)
        if account := self.account:
            requests = tuple(replace(r, fields=account.sign(r.fields, r.body)) for r in requests)
        pairs = zip(requests, opaques, strict=True)
        self.socket.sendall(b"".join(replace(each, opaque=n).encode() for each, n in pairs))
        return opaques

    def call(self, request: Command) -> Command:
        return self.reply(*self.send(request))

    def reply(self, opaque: int) -> Command:
        while opaque not in self.replies:
            self._sort(self.receive())
        return self.replies.pop(opaque)

    def request(self) -> Command:
        """The next request from the broker."""
        while not self.requests:
            self._sort(self.receive())
        return self.requests.popleft()

    def collect(self, quiet_seconds: float) -> None:
        """Sorts what arrives into `replies` and `requests`, until nothing has for a while."""
        while self._input or select.select([self.socket], [], [], quiet_seconds)[0]:
            self._sort(self.receive())

    def receive(self) -> Command:
        """The next frame, whatever it is."""
        self._fill(4)
        end = 4 + int.from_bytes(self._input[:4])
        if end > MAX_FRAME_BYTES:
            raise ValueError(f"the broker sent a frame of {end} bytes, which clients refuse")
        self._fill(end)
        data = bytes(self._input[4:end])
        del self._input[:end]
        return decode(data)

    def _fill(self, size: int) -> None:
        while len(self._input) < size:
            more = self.socket.recv(256 << 10)
            if not more:
                raise ConnectionResetError("the broker closed the connection")
            self._input += more

    def _sort(self, command: Command) -> None:
        if not command.is_reply:
            self.requests.append(command)
        elif self.replies.setdefault(command.opaque, command) is not command:
            raise ValueError(f"a second reply to one request: {command}")
