"""A private network namespace, for brokers that listen on every address."""

import os
import socket
import subprocess
import sys
from pathlib import Path
from typing import Self

from harness.errors import HarnessError
from harness.process import Process

_PASS_SOCKET = (
    "import socket; made = socket.socket(); "
    "socket.send_fds(socket.socket(fileno=0), [b'.'], [made.fileno()])"
)


class Namespace:
    """Holds only a loopback device. Without root it needs unprivileged user namespaces."""

    def __init__(self, directory: Path) -> None:
        root = os.geteuid() == 0
        unshare = ["unshare", "--net", *([] if root else ["--map-root-user"])]
        script = "ip link set lo up && echo up && exec sleep infinity"
        self._holder = Process([*unshare, "sh", "-c", script], directory / "namespace")
        self._holder.wait_for_output("up", 30)
        self.pid = self._holder.pid
        self.prefix = ["nsenter", f"--target={self.pid}", "--net"]
        """Runs the command that follows it inside the namespace."""
        if not root:
            self.prefix += ["--user", "--preserve-credentials"]

    def new_socket(self) -> socket.socket:
        """An unconnected TCP socket that belongs to the namespace."""
        ours, theirs = socket.socketpair()
        with ours, theirs:
            command = [*self.prefix, sys.executable, "-c", _PASS_SOCKET]
            subprocess.run(command, stdin=theirs.fileno(), check=True)
            _, (descriptor,), _, _ = socket.recv_fds(ours, 1, 1)
        return socket.socket(fileno=descriptor)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._holder.kill()


def run_in(namespace: Namespace | None, *command: str) -> str:
    """Returns what the command printed. With None it runs in this process's namespace."""
    prefix = namespace.prefix if namespace else []
    done = subprocess.run([*prefix, *command], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise HarnessError(f"{' '.join(command)} failed: {done.stderr.strip()}")
    return done.stdout
