"""A Kafka client in raw frames, written apart from the broker's own layouts.

A layout is a string of `name:type` words. A type is `i8`, `i16`, `i32`, `i64`, `str`, `bytes` or
`[layout]`, and `[:type]` is an array of plain values. `name@3` exists from version 3 on, and
`name@0-2` only up to 2. Requests are dicts, in which a missing field is zero or empty.
"""

import gzip
import re
import socket
import struct
from types import SimpleNamespace
from typing import NamedTuple

from harness.remoting import TIMEOUT_SECONDS

EARLIEST, LATEST = -2, -1
_INTEGERS = {"i8": ">b", "i16": ">h", "i32": ">i", "i64": ">q"}


class Api(NamedTuple):
    key: int
    version: int  # The one to use unless told otherwise.
    flexible: int
    request: str
    response: str


PRODUCE = Api(
    0,
    9,
    9,
    "transaction@3:str acks:i16 timeout:i32 topics:[name:str partitions:[index:i32 records:bytes]]",
    "topics:[name:str partitions:[index:i32 error:i16 offset:i64 time@2:i64 start@5:i64"
    " errors@8:[index:i32 message:str] message@8:str]] throttle@1:i32",
)
FETCH = Api(
    1,
    12,
    12,
    "replica:i32 wait:i32 min_bytes:i32 max_bytes:i32 isolation:i8 session@7:i32 epoch@7:i32"
    " topics:[name:str partitions:[index:i32 epoch@9:i32 offset:i64 last_epoch@12:i32 start@5:i64"
    " max_bytes:i32]] forgotten@7:[name:str partitions:[:i32]] rack@11:str",
    "throttle:i32 error@7:i16 session@7:i32 topics:[name:str partitions:[index:i32 error:i16"
    " end:i64 stable:i64 start@5:i64 aborted:[id:i64 offset:i64] replica@11:i32 records:bytes]]",
)
LIST_OFFSETS = Api(
    2,
    6,
    6,
    "replica:i32 isolation@2:i8 topics:[name:str partitions:[index:i32 epoch@4:i32 time:i64]]",
    "throttle@2:i32 topics:[name:str partitions:[index:i32 error:i16 time:i64 offset:i64"
    " epoch@4:i32]]",
)
METADATA = Api(
    3,
    9,
    9,
    "topics:[high@10:i64 low@10:i64 name:str] create@4:i8 cluster_rights@8:i8 topic_rights@8:i8",
    "throttle@3:i32 brokers:[id:i32 host:str port:i32 rack@1:str] cluster@2:str controller@1:i32"
    " topics:[error:i16 name:str high@10:i64 low@10:i64 internal@1:i8"
    " partitions:[error:i16 index:i32 leader:i32"
    " epoch@7:i32 replicas:[:i32] in_sync:[:i32] offline@5:[:i32]] rights@8:i32] rights@8:i32",
)
API_VERSIONS = Api(
    18, 3, 3, "name@3:str version@3:str", "error:i16 apis:[key:i16 min:i16 max:i16] throttle@1:i32"
)
INIT_PRODUCER_ID = Api(
    22,
    4,
    2,
    "transaction:str timeout:i32 id@3:i64 epoch@3:i16",
    "throttle:i32 error:i16 id:i64 epoch:i16",
)


def uvarint(value):
    out = bytearray()
    while value >= 0x80:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*out, value])


def varint(value):
    return uvarint(value << 1 ^ value >> 63)


class Reader:
    def __init__(self, data):
        self.data, self.at = data, 0

    @property
    def done(self):
        return self.at == len(self.data)

    def take(self, count):
        if count == -1:
            return None
        assert 0 <= count <= len(self.data) - self.at
        self.at += count
        return self.data[self.at - count : self.at]

    def unpack(self, form):
        return struct.unpack(form, self.take(struct.calcsize(form)))

    def uvarint(self):
        (byte,) = self.take(1)
        return byte if byte < 0x80 else byte & 0x7F | self.uvarint() << 7

    def varint(self):
        value = self.uvarint()
        return value >> 1 ^ -(value & 1)


def _parse(words, version):
    """The (name, type) pairs of one version, where an array's type is a list of such pairs."""
    fields = []
    for word in words:
        if word == "]":
            break
        name, first, last, kind = re.fullmatch(r"(\w*)(?:@(\d+)(?:-(\d+))?)?:(.+)", word).groups()
        kind = _parse(words, version) if kind == "[" else kind
        if int(first or 0) <= version <= int(last or version):
            fields.append((name, kind))
    return fields


def _fields(layout, version):
    return _parse(iter(layout.replace("[", "[ ").replace("]", " ]").split()), version)


def _encode(kind, value, flexible):
    if isinstance(kind, str) and kind in _INTEGERS:
        return struct.pack(_INTEGERS[kind], value or 0)
    value = value.encode() if isinstance(value, str) else value
    count = -1 if value is None else len(value)
    head = uvarint(count + 1) if flexible else struct.pack(">h" if kind == "str" else ">i", count)
    if isinstance(kind, list):
        return head + b"".join(_encode_struct(kind, each, flexible) for each in value or ())
    return head + (value or b"")


def _encode_struct(fields, values, flexible):
    if fields and not fields[0][0]:
        return _encode(fields[0][1], values, flexible)
    body = b"".join(_encode(kind, values.get(name, b""), flexible) for name, kind in fields)
    return body + b"\0" * flexible


def _decode(kind, reader, flexible):
    if isinstance(kind, str) and kind in _INTEGERS:
        return reader.unpack(_INTEGERS[kind])[0]
    count = reader.uvarint() - 1 if flexible else reader.unpack(">h" if kind == "str" else ">i")[0]
    if count == -1:
        return None
    if isinstance(kind, list):
        return [_decode_struct(kind, reader, flexible) for _ in range(count)]
    return reader.take(count).decode() if kind == "str" else reader.take(count)


def _skip_tags(reader):
    for _ in range(reader.uvarint()):
        reader.uvarint()
        reader.take(reader.uvarint())


def _decode_struct(fields, reader, flexible):
    if not fields[0][0]:
        return _decode(fields[0][1], reader, flexible)
    values = SimpleNamespace(**{name: _decode(kind, reader, flexible) for name, kind in fields})
    if flexible:
        _skip_tags(reader)
    return values


def _crc_entry(value):
    for _ in range(8):
        value = value >> 1 ^ 0x82F63B78 * (value & 1)
    return value


_CRC_TABLE = [_crc_entry(byte) for byte in range(256)]


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = _CRC_TABLE[(crc ^ byte) & 0xFF] ^ crc >> 8
    return crc ^ 0xFFFFFFFF


class Record(NamedTuple):
    value: bytes | None
    key: bytes | None = None
    headers: tuple = ()
    time: int = 1_700_000_000_000
    offset: int = 0


def _sized(data):
    return varint(-1) if data is None else varint(len(data)) + data


def encode_records(records):
    return b"".join(
        _sized(
            b"\0"
            + varint(record.time - records[0].time)
            + varint(delta)
            + _sized(record.key)
            + _sized(record.value)
            + varint(len(record.headers))
            + b"".join(_sized(name) + _sized(value) for name, value in record.headers)
        )
        for delta, record in enumerate(records)
    )


def batch(records, *, attributes=0, producer=(-1, -1, -1), packed=None):
    """`records` may be plain values. `producer` is an id, an epoch and a sequence. `packed` stands
    in for the encoded records, which only gzip (attributes 1) is applied to here."""
    records = [each if isinstance(each, Record) else Record(each) for each in records]
    if packed is None:
        packed = encode_records(records)
        packed = gzip.compress(packed) if attributes & 7 == 1 else packed
    times = records[0].time, max(each.time for each in records)
    count = len(records)
    checked = struct.pack(">hiqqqhii", attributes, count - 1, *times, *producer, count) + packed
    return struct.pack(">qiibI", 0, len(checked) + 9, -1, 2, crc32c(checked)) + checked


def decode_batches(data):
    """Every record of these plain or gzip batches, whose checksums it verifies."""
    found, batches = [], Reader(data)
    while not batches.done:
        base, size, _, magic, crc = batches.unpack(">qiibI")
        header = Reader(batches.take(size - 9))
        assert (magic, crc) == (2, crc32c(header.data))
        attributes, last, time, _, _, _, _, count = header.unpack(">hiqqqhii")
        assert last == count - 1
        packed = header.data[header.at :]
        records = Reader(gzip.decompress(packed) if attributes & 7 else packed)
        found += [_decode_record(records, base, time) for _ in range(count)]
        assert records.done
    return found


def _decode_record(records, base, base_time):
    record = Reader(records.take(records.varint()))

    def sized():
        return record.take(record.varint())

    record.take(1)
    time, offset = base_time + record.varint(), base + record.varint()
    key, value = sized(), sized()
    headers = tuple((sized(), sized()) for _ in range(record.varint()))
    assert record.done
    return Record(value, key, headers, time, offset)


def on_partition(topic, **fields):
    """The `topics` of a request about one partition."""
    return [{"name": topic, "partitions": [fields]}]


def only_partition(response):
    (topic,) = response.topics
    (partition,) = topic.partitions
    return partition


class KafkaWire:
    """One connection. Responses are received in the order in which requests were sent."""

    def __init__(self, broker, address=None, client="scenario"):
        self.socket = broker.new_socket()
        self.socket.settimeout(TIMEOUT_SECONDS)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket.connect(address or broker.kafka)
        self._input = self.socket.makefile("rb")
        self._client = client
        self._sent = 0
        self._awaited = []

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def close(self):
        self._input.close()
        self.socket.close()

    def frame(self, api, fields, version=None, *, answered_in=None):
        """A request, whose response is awaited from now on unless it has acks=0."""
        version = api.version if version is None else version
        flexible = version >= api.flexible
        self._sent += 1
        if fields.get("acks") != 0:
            self._awaited.append((self._sent, api, version if answered_in is None else answered_in))
        frame = (
            struct.pack(">hhi", api.key, version, self._sent)
            + _encode("str", self._client, False)
            + b"\0" * flexible
            + _encode_struct(_fields(api.request, version), fields, flexible)
        )
        return struct.pack(">i", len(frame)) + frame

    def send(self, api, fields, version=None, **options):
        self.socket.sendall(self.frame(api, fields, version, **options))

    def receive(self):
        correlation, api, version = self._awaited.pop(0)
        size = self._input.read(4)
        assert size, "the broker closed the connection"
        reader = Reader(self._input.read(int.from_bytes(size)))
        assert reader.unpack(">i") == (correlation,)
        flexible = version >= api.flexible
        if flexible and api.key != API_VERSIONS.key:
            _skip_tags(reader)
        response = _decode_struct(_fields(api.response, version), reader, flexible)
        assert reader.done
        return response

    def call(self, api, fields, version=None, **options):
        self.send(api, fields, version, **options)
        return self.receive()

    def is_closed(self):
        """Waits for the end of the connection, or for a byte instead."""
        try:
            return self._input.read(1) == b""
        except ConnectionResetError:
            return True

    def metadata(self, topics, version=None, *, create=False):
        named = None if topics is None else [{"name": name} for name in topics]
        return self.call(METADATA, {"topics": named, "create": create}, version)

    def produce(self, topic, records, partition=0, version=None):
        """Sends one encoded batch, and returns the partition's part of the response."""
        return only_partition(self.call(PRODUCE, produce(topic, records, partition), version))

    def fetch(self, topic, offset=0, partition=0, version=None, **fields):
        return only_partition(self.call(FETCH, fetch(topic, offset, partition, **fields), version))

    def records(self, topic, offset=0, partition=0):
        """Every record from `offset` to the end."""
        found = []
        while True:
            part = self.fetch(topic, offset, partition)
            assert part.error == 0
            if offset == part.end:
                return found
            found += [each for each in decode_batches(part.records) if each.offset >= offset]
            offset = found[-1].offset + 1

    def offset_at(self, topic, time, partition=0, version=None):
        fields = {
            "replica": -1,
            "topics": on_partition(topic, index=partition, epoch=-1, time=time),
        }
        return only_partition(self.call(LIST_OFFSETS, fields, version))

    def producer_id(self):
        fields = {"transaction": None, "timeout": 60000, "id": -1, "epoch": -1}
        response = self.call(INIT_PRODUCER_ID, fields)
        assert (response.error, response.epoch) == (0, 0)
        return response.id


def produce(topic, records, partition=0, **fields):
    topics = on_partition(topic, index=partition, records=records)
    return {"transaction": None, "acks": -1, "timeout": 30000, "topics": topics, **fields}


def fetch(topic, offset=0, partition=0, *, partition_bytes=1 << 20, **fields):
    topics = on_partition(
        topic, index=partition, epoch=-1, offset=offset, last_epoch=-1, max_bytes=partition_bytes
    )
    usual = {"replica": -1, "min_bytes": 1, "max_bytes": 50 << 20, "epoch": -1}
    return {**usual, "topics": topics, **fields}


def _snappy(data):
    return uvarint(len(data)) + b"\xf4" + struct.pack("<H", len(data) - 1) + data


def _java_snappy(data):
    blocks = [_snappy(data[:5]), _snappy(data[5:])]
    head = b"\x82SNAPPY\0" + struct.pack(">ii", 1, 1)
    return head + b"".join(struct.pack(">i", len(block)) + block for block in blocks)


def lz4(data):
    return (
        bytes.fromhex("04224d18604082") + struct.pack("<I", len(data) | 1 << 31) + data + bytes(4)
    )


def zstd(data):
    return bytes.fromhex("28b52ffd0038") + (len(data) << 3 | 1).to_bytes(3, "little") + data


# Each codec's number, and a writer of its format. All but gzip store up to 64 KiB as it is.
CODECS = {
    "none": (0, bytes),
    "gzip": (1, gzip.compress),
    "snappy": (2, _snappy),
    "java-snappy": (2, _java_snappy),
    "lz4": (3, lz4),
    "zstd": (4, zstd),
}
