"""Runs the `ramjet` command that was built beside `ramjetd`."""

import fcntl
import json
import os
import pty
import re
import select
import struct
import subprocess
import termios
from contextlib import contextmanager
from enum import IntEnum

from harness.ramjet import ramjetd_path
from support.waiting import PATIENCE_SECONDS

_SANITIZER_REPORT = re.compile(rb"Sanitizer|: runtime error: ")


class Exit(IntEnum):
    OK = 0
    FAILED = 1
    USAGE = 2
    UNREACHABLE = 3
    NOT_FOUND = 4
    DENIED = 5
    UNSUPPORTED = 6
    PROBLEMS = 7
    PARTIAL = 8
    INTERRUPTED = 130


class Result:
    def __init__(self, out, err):
        self.bytes = out
        self.out = out.decode(errors="replace")
        self.err = err.decode(errors="replace")
        self.lines = self.out.splitlines()

    def rows(self):
        return [json.loads(line) for line in self.bytes.splitlines()]


def finish(process, status=Exit.OK, stdin=None):
    out, err = process.communicate(stdin, timeout=PATIENCE_SECONDS)
    assert not _SANITIZER_REPORT.search(err), err.decode(errors="replace")
    assert process.returncode == status, (out[-2000:] if out else out, err)
    return Result(out or b"", err)


class Cli:
    """Without a broker, it suits only the commands that connect to nothing."""

    def __init__(self, broker=None, **variables):
        self.path = ramjetd_path().with_name("ramjet")
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("RAMJET_")}
        self.env |= {"TZ": "UTC", "TERM": "xterm", **variables}
        if broker:
            self.env["RAMJET_NAMESERVER"] = str(broker.nameserver)

    def _command(self, arguments):
        return [self.path, *(each if isinstance(each, bytes) else str(each) for each in arguments)]

    @contextmanager
    def start(self, *arguments, **streams):
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | streams
        with subprocess.Popen(self._command(arguments), env=self.env, **streams) as process:
            try:
                yield process
            finally:
                process.kill()

    def __call__(self, *arguments, stdin=b"", status=Exit.OK):
        with self.start(*arguments) as process:
            return finish(process, status, stdin)

    def json(self, *arguments, **options):
        (result,) = self(*arguments, "--json", **options).rows()
        return result

    @contextmanager
    def on_terminal(self, *arguments):
        ours, theirs = pty.openpty()
        fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
        command = ["setsid", "--ctty", *self._command(arguments)]
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        with subprocess.Popen(command, env=self.env, **streams) as process:
            os.close(theirs)
            try:
                yield Terminal(process, ours)
            finally:
                process.kill()
                os.close(ours)


class Terminal:
    def __init__(self, process, descriptor):
        self.process = process
        self.descriptor = descriptor
        self.shown = b""

    def _read(self):
        assert select.select([self.descriptor], [], [], PATIENCE_SECONDS)[0], self.shown
        try:
            more = os.read(self.descriptor, 65536)
        except OSError:  # The program has ended.
            return False
        self.shown += more
        return bool(more)

    def expect(self, text):
        while text.encode() not in self.shown:
            assert self._read(), self.shown

    def type(self, text):
        os.write(self.descriptor, text.encode())

    def echoes(self):
        return bool(termios.tcgetattr(self.descriptor)[3] & termios.ECHO)

    def finish(self, status=Exit.OK):
        while self._read():
            pass
        assert self.process.wait(PATIENCE_SECONDS) == status, self.shown
        return self.shown


def checks(result, *levels):
    """The names of the findings at those levels."""
    return {each["check"] for each in result["findings"] if each["level"] in levels}
