"""A port mapping on loopback."""

import socket
import threading
from contextlib import suppress

from harness.network import LOOPBACK, Address


def _copy(source, sink, passes):
    with suppress(OSError):
        while data := source.recv(65536):
            if passes():
                sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


class Relay:
    """Has its `address` at once, and passes connections on from `start`.

    Bytes are lost while `passes` says no. It is asked before each piece, in either direction.
    """

    def __init__(self, passes=lambda: True):
        self._passes = passes
        self._sockets = [socket.create_server((LOOPBACK, 0))]
        self.address = Address(*self._sockets[0].getsockname())

    def start(self, target):
        threading.Thread(target=self._accept, args=[target], daemon=True).start()

    def _accept(self, target):
        with suppress(OSError):
            while True:
                near, _ = self._sockets[0].accept()
                self._sockets.append(near)
                self._sockets.append(far := socket.create_connection(target))
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=_copy, args=[*ends, self._passes], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for each in list(self._sockets):
            with each, suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
