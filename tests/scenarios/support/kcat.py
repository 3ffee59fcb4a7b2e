"""Gives kcat, and so librdkafka, the operations of a driver; see kafka_app.py."""

import base64
import itertools
import json
import re
import subprocess

from harness.process import Process
from support.driver import ClientError
from support.waiting import PATIENCE_SECONDS

_AFTER_KEY, _AFTER_RECORD = b"<key>", b"<end>"
_REBALANCE = re.compile(r"^% Group \S+ rebalanced.*?(assign|revoke).*?: (.*)\n", re.MULTILINE)


def _command(broker, codec=None, instance=None, cooperative=False, **security):
    settings = {
        "compression.codec": codec,
        "group.instance.id": instance,
        "partition.assignment.strategy": cooperative and "cooperative-sticky",
    }
    if authority := security.get("authority"):
        settings |= {"security.protocol": "ssl", "ssl.ca.location": authority}
    if mechanism := security.get("mechanism"):
        settings |= {
            "security.protocol": "sasl_ssl" if authority else "sasl_plaintext",
            "sasl.mechanism": mechanism,
            "sasl.username": security["account"][0],
            "sasl.password": security["account"][1],
        }
    options = [f"-X{name}={value}" for name, value in settings.items() if value]
    return ["kcat", "-F", "/dev/null", "-b", broker, *options]


def _line(record):
    key, value = (base64.b64decode(record[part] or "") for part in ("key", "value"))
    return key + _AFTER_KEY + value + _AFTER_RECORD


def _header_option(name, value):
    return f"-H{name}".encode() + (b"" if value is None else b"=" + base64.b64decode(value))


def _parse_record(line):
    """kcat puts bytes into JSON as they are, so each is read as one character."""

    def coded(text):
        return None if text is None else base64.b64encode(text.encode("latin-1")).decode()

    told = json.loads(line.decode("latin-1"))
    flat = told.get("headers", [])
    return {
        "key": coded(told["key"]),
        "value": coded(told["payload"]),
        "headers": [
            [name.encode("latin-1").decode(), coded(value)]
            for name, value in zip(flat[::2], flat[1::2], strict=True)
        ],
        "time": told["ts"],
        "partition": told["partition"],
        "offset": told["offset"],
    }


class Kcat:
    """It cannot set a record's time, and sends an empty key or value as null."""

    def __init__(self, directory):
        self._directory = directory
        self._members = {}

    def call(self, op, **arguments):
        return getattr(self, f"_{op}")(**arguments)

    def close(self):
        for process, _ in self._members.values():
            process.kill()

    def _produce(self, topic, records, **options):
        """One run has one partition and one set of headers."""
        places = []
        records = sorted(records, key=lambda each: each["partition"] or 0)
        for (partition, headers), run in itertools.groupby(
            records, lambda each: (each["partition"], each["headers"])
        ):
            command = [*_command(**options), "-P", "-t", topic, "-Z", "-vv"]
            command += ["-K", _AFTER_KEY, "-D", _AFTER_RECORD]
            command += [] if partition is None else [f"-p{partition}"]
            done = subprocess.run(
                [*command, *itertools.starmap(_header_option, headers)],
                input=b"".join(map(_line, run)),
                capture_output=True,
                timeout=PATIENCE_SECONDS,
                check=False,
            )
            log = done.stderr.decode(errors="replace")
            if done.returncode != 0:
                raise ClientError(log)
            found = re.findall(r"delivered to partition (\d+) \(offset (\d+)\)", log)
            places += [(int(number), int(offset)) for number, offset in found]
        return places

    def _consumer(self, name, topic, group, **options):
        """With -E, it outlasts the loss of its broker."""
        command = [*_command(**options), "-Xauto.offset.reset=earliest", "-JuE", "-G", group, topic]
        self._members[name] = Process(command, self._directory / name), {"out": 0, "err": 0}

    def _take(self, name):
        process, taken = self._members[name]
        if not process.running:
            raise ClientError(process.stderr())
        rebalances = _REBALANCE.findall(process.stderr())[taken["err"] :]
        lines = process.stdout_path.read_bytes().split(b"\n")[taken["out"] : -1]
        taken["err"] += len(rebalances)
        taken["out"] += len(lines)
        kinds = {"assign": "assigned", "revoke": "revoked"}
        return [
            *(
                {kinds[verb]: [int(number) for number in re.findall(r"\[(\d+)\]", partitions)]}
                for verb, partitions in rebalances
            ),
            *({"record": _parse_record(line)} for line in lines),
        ]

    def _close(self, name):
        process, _ = self._members.pop(name)
        if process.terminate(PATIENCE_SECONDS) != 0:
            raise ClientError(process.stderr())
