"""Asks a broker's HTTP port."""

import base64
import json
from contextlib import closing
from http.client import HTTPConnection
from typing import NamedTuple


class Answer(NamedTuple):
    status: int
    text: str
    headers: dict

    def json(self):
        assert self.status == 200, self
        return json.loads(self.text)


def get(broker, path, account=None, new_socket=None, **headers):
    """`account` is a name and a password, and `new_socket` makes an unconnected socket."""
    if account:
        headers["Authorization"] = "Basic " + base64.b64encode(":".join(account).encode()).decode()
    with closing(HTTPConnection(*broker.http, timeout=60)) as connection:
        if new_socket:
            connection.sock = new_socket()
            connection.sock.connect(broker.http)
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return Answer(response.status, response.read().decode(), dict(response.getheaders()))
