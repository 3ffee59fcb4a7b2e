"""Two Spring Boot servers on the broker relay, and their users."""

import json
import socket
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import pytest
import websocket

from harness.network import LOOPBACK, Address
from harness.stomp import StompSession
from support.program import program
from support.stage import unique
from support.waiting import PATIENCE_SECONDS, eventually
from support.wire import Wire

pytestmark = [pytest.mark.ramjet_only("STOMP"), pytest.mark.long_on("five-threads")]

STARTERS = " ".join(
    f"org.springframework.boot:spring-boot-starter-{name}:4.2.0"
    for name in ("websocket", "reactor-netty")
)
ROOM, INBOX = "/topic/room", "/user/queue/inbox"


class WebSocketStream:
    def __init__(self, address, path):
        connection = socket.create_connection(address, PATIENCE_SECONDS)
        self._socket = websocket.create_connection(f"ws://{address}{path}", socket=connection)
        self.close = self._socket.close

    def sendall(self, data):
        self._socket.send(data.decode())

    def recv(self, _size):
        kind, data = self._socket.recv_data()
        return b"" if kind == websocket.ABNF.OPCODE_CLOSE else data


class Server:
    def __init__(self, port):
        self.address = Address(LOOPBACK, int(port))

    def status(self):
        with closing(HTTPConnection(*self.address, timeout=PATIENCE_SECONDS)) as connection:
            connection.request("GET", "/status")
            return json.load(connection.getresponse())

    def wait_for_broker(self, outages):
        def connected():
            status = self.status()
            return status["available"] and status["outages"] == outages

        eventually(connected, lambda: f"the system connection: {self.status()}")


class User(StompSession):
    def __init__(self, server, name):
        super().__init__(WebSocketStream(server.address, f"/chat?{name}"))
        self.name = name
        self.subscribe(ROOM)
        self.subscribe(INBOX)

    def ask(self, action, text=""):
        self.write("SEND", {"destination": f"/app/{action}"}, text.encode())

    def hear(self):
        message = self.receive()
        assert message.headers["subscription"] == message.headers["destination"]
        return message.headers["destination"], message.text


@pytest.fixture(scope="module")
def broker(stage):
    with stage.own_broker({"stomp.session_patience": "1s"}) as broker:
        yield broker


@pytest.fixture(scope="module")
def servers(broker, tmp_path_factory):
    arguments = [f"-Dbroker.port={broker.stomp.port}", "chat.Chat"]
    with program("relay", STARTERS, tmp_path_factory.mktemp("relay"), arguments) as chat:
        ports = chat.wait_for_output(r"serving on (\d+) (\d+)\n", PATIENCE_SECONDS).groups()
        servers = [Server(port) for port in ports]
        for server in servers:
            server.wait_for_broker(outages=0)
        yield servers


@pytest.fixture
def log_in(servers):
    with ExitStack() as users:
        yield lambda server, name=None: users.enter_context(
            User(servers[server], name or unique("user"))
        )


def test_a_broadcast_reaches_the_users_of_both_servers(log_in):
    users = [log_in(0), log_in(0), log_in(1)]
    users[0].ask("say", "héllo")
    for user in users:
        message = user.receive()
        assert json.loads(message.body) == {users[0].name: "héllo"}
        assert message.headers["content-type"] == "application/json"
    users[2].ask("announce", "news")
    assert [user.hear() for user in users] == [(ROOM, "news")] * 3


def test_a_user_destination_reaches_each_session_of_that_user_alone(log_in):
    first, other = log_in(0), log_in(0)
    second = log_in(0, first.name)
    first.ask("whoami")
    assert [first.hear(), second.hear()] == [(INBOX, first.name)] * 2
    other.ask("whoami")
    assert other.hear() == (INBOX, other.name)


def test_user_destinations_go_once_their_sessions_have(broker, servers):
    def sessions_topics():
        with Wire(broker) as wire:
            return [name for name in wire.topics() if name.startswith("inbox-user")]

    eventually(lambda: not sessions_topics(), "the queues of earlier users to go")
    with User(servers[0], "stays") as stays:
        stays.ask("whoami")
        assert stays.hear() == (INBOX, "stays")
        kept = sessions_topics()
        with User(servers[0], "leaves") as leaves:
            leaves.ask("whoami")
            assert leaves.hear() == (INBOX, "leaves")
            assert (len(kept), len(sessions_topics())) == (1, 2)
        eventually(lambda: sessions_topics() == kept, "one queue to go")
        stays.ask("whoami")
        assert stays.hear() == (INBOX, "stays")


def test_a_bad_content_type_ends_no_session(broker, servers, log_in):
    user = log_in(0)
    outages = [server.status()["outages"] for server in servers]
    bad_types = ["json", "text/", "*/json", "text/plain;charset=none", "a/b/c", "text/plain; x"]
    with StompSession.to(broker) as publisher:
        for bad in bad_types:
            publisher.send("/topic/unresolved-user-destination", b"x", {"content-type": bad})
            publisher.send(ROOM, bad.encode(), {"content-type": bad})
    assert [user.hear() for _ in bad_types] == [(ROOM, bad) for bad in bad_types]
    user.ask("announce", "still here")
    assert user.hear() == (ROOM, "still here")
    assert [server.status()["outages"] for server in servers] == outages


def test_the_servers_share_their_users(servers, log_in):
    here, there = log_in(0), log_in(1)
    # A server that has not heard of the user asks the others to deliver.
    here.ask(f"tell/{there.name}", "by broadcast")
    assert there.hear() == (INBOX, "by broadcast")
    eventually(lambda: there.name in servers[0].status()["users"], "the shared registry")
    here.ask(f"tell/{there.name}", "by the registry")
    assert there.hear() == (INBOX, "by the registry")


def test_the_servers_recover_from_a_restart_of_the_broker(broker, servers, log_in):
    before = log_in(0)
    outages = [server.status()["outages"] for server in servers]
    broker.kill()
    broker.start()
    before.expect("ERROR")
    for server, earlier in zip(servers, outages, strict=True):
        server.wait_for_broker(earlier + 1)
    here, there = log_in(0), log_in(1)
    here.ask("announce", "back")
    assert [here.hear(), there.hear()] == [(ROOM, "back")] * 2
    here.ask(f"tell/{there.name}", "again")
    assert there.hear() == (INBOX, "again")
