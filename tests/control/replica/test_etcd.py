"""A member's dealings with a real etcd, and with servers that are not one."""

import base64
import json
import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from harness import certificates
from harness.etcd import Etcd
from harness.network import LOOPBACK, Address, PortBlock
from harness.ramjet import ramjetd_path

PATIENCE_SECONDS = 60


def options(settings):
    return [f"--set={key}={value}" for key, value in settings.items()]


class Member:
    def __init__(self, settings, env):
        driver = ramjetd_path().parent / "tests/control/etcd_driver"
        self._child = subprocess.Popen(
            [driver, *options(settings)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={**os.environ, **env},
        )

    def ask(self, line):
        print(line, file=self._child.stdin, flush=True)
        return json.loads(self._child.stdout.readline())

    def insist(self, line):
        """On a busy machine any call can time out."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while "timed out" in (answer := self.ask(line)).get("problem", ""):
            assert time.monotonic() < deadline, answer
        return answer

    def do(self, line):
        answer = self.insist(line)
        assert "problem" not in answer
        return answer

    def problem(self, line):
        return self.insist(line)["problem"]

    def close(self):
        if self._child.returncode is None:
            self._child.communicate(timeout=PATIENCE_SECONDS)
        assert self._child.returncode == 0


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return certificates.authority(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="module")
def secure_address():
    ports = PortBlock()
    yield Address(LOOPBACK, ports[0])
    ports.release()


@pytest.fixture(scope="module")
def etcd(tmp_path_factory, authority, secure_address):
    etcd = Etcd(tmp_path_factory.mktemp("etcd"))
    own = authority.issue("etcd")
    etcd.options = {
        "listen-client-urls": f"http://{etcd.endpoints},https://{secure_address}",
        "cert-file": own.path,
        "key-file": own.key,
        "trusted-ca-file": authority.path,
        "bcrypt-cost": 4,
        "heartbeat-interval": 10,
        "election-timeout": 100,
    }
    with etcd:
        yield etcd


@pytest.fixture
def prefix(request):
    return f"/ramjet/DefaultCluster/{request.node.originalname}/"


@pytest.fixture
def join(etcd, request):
    """Starts a member of the test's own group. Its lease outlasts the test."""
    with ExitStack() as stack:

        def join(name="east", *, env=None, group=request.node.originalname, **cluster):
            cluster = {"etcd": etcd.endpoints, "member": name, "lease": "600s", **cluster}
            settings = {f"cluster.{key}": value for key, value in cluster.items()}
            return stack.enter_context(
                closing(Member({"broker.name": group, **settings}, env or {}))
            )

        yield join


def encode(text):
    return base64.b64encode(text.encode()).decode()


def pair_of(etcd, key):
    return etcd.call("kv/range", {"key": encode(key)}).get("kvs", [None])[0]


def revision_of(etcd):
    return etcd.call("kv/range", {"key": "AA=="})["header"]["revision"]


@contextmanager
def pretend_server(status, body, headers=()):
    """Gives every request one answer. Yields its address and the paths that were asked for."""
    paths = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            paths.append(self.path)
            self.send_response(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body.encode())

    with HTTPServer((LOOPBACK, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield Address(*server.server_address), paths
        finally:
            server.shutdown()


def test_a_motion_passes_only_at_the_revision_that_it_names(etcd, join, prefix):
    east, west = join("east"), join("west")
    assert east.do("read") == {"revision": 0, "epoch": 0, "leased": False, "members": {}}
    assert "holds no lease" in east.problem("move 0 1 1")
    east.do("attend 5")
    west.do("attend 6")
    east.do("move 0 1 1")
    west.do("move 0 2 1")
    first = west.do("read")
    assert (first["epoch"], first["leased"], first["members"]) == (1, True, {"east": 5, "west": 6})
    assert json.loads(etcd.read(prefix)[prefix + "leader"])["name"] == "east"

    east.do(f"move {first['revision']} 1 0")
    west.do(f"move {first['revision']} 2 1")
    resigned = west.do("read")
    assert (resigned["epoch"], resigned["leased"]) == (1, False)
    west.do(f"move {resigned['revision']} 2 1")
    assert east.do("read")["leased"]

    west.close()
    view = east.do("read")
    assert (view["epoch"], view["leased"], view["members"]) == (2, False, {"east": 5})
    neighbour = join(group=prefix.split("/")[3][:-1])
    assert neighbour.do("read")["revision"] == 0


def test_only_a_change_is_written(etcd, join):
    east, twin = join("east"), join("east")
    east.do("attend 1")
    east.do("attend 2")
    assert east.do("read")["members"] == {"east": 2}
    twin.do("attend 3")
    before = revision_of(etcd)
    for _ in range(3):
        for member, line in (east, "attend 2"), (twin, "attend 3"):
            member.do("read")
            member.do(line)
    assert revision_of(etcd) == before

    twin.close()
    assert east.do("read")["members"] == {}
    east.do("attend 2")
    assert east.do("read")["members"] == {"east": 2}


def test_a_lease_is_kept_alive_and_replaced_once_it_lapses(etcd, join, prefix):
    east = join(lease="1s")
    key = prefix + "members/east"

    def attend_until(condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            assert time.monotonic() < deadline
            east.do("attend 1")
            time.sleep(0.02)

    # A busy machine can lose a lease, so it is enough that one outlives its second.
    first_seen = {}

    def one_has_outlived_its_term():
        now, pair = time.monotonic(), pair_of(etcd, key)
        return pair and now - first_seen.setdefault(pair["mod_revision"], time.monotonic()) > 1.7

    attend_until(one_has_outlived_its_term)
    deadline = time.monotonic() + PATIENCE_SECONDS
    while etcd.read(key):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    attend_until(lambda: etcd.read(key))


def test_a_motion_under_a_lapsed_lease_does_nothing(etcd, join, prefix):
    east = join()
    east.do("attend 1")
    etcd.call("lease/revoke", {"ID": pair_of(etcd, prefix + "members/east")["lease"]})
    assert "lease not found" in east.problem("move 0 1 1")
    assert etcd.read(prefix) == {}
    east.do("attend 1")
    east.do("move 0 1 1")
    assert east.do("read")["leased"]


def test_an_unreadable_presence_is_skipped_and_an_unreadable_charter_is_not(etcd, join, prefix):
    east = join()
    east.do("attend 1")
    own = pair_of(etcd, prefix + "members/east")
    for name, value in ("copy", own["value"]), ("junk", "AAAA"), ("empty", ""), ("east", "AAAA"):
        key = encode(f"{prefix}members/{name}")
        etcd.call("kv/put", {"key": key, "value": value, "lease": own["lease"]})
    assert east.do("read")["members"] == {}
    east.do("attend 1")
    assert east.do("read")["members"] == {"east": 1}

    etcd.write(prefix + "charter", "")
    assert east.problem("read").startswith("malformed input")
    etcd.write(prefix + "charter", '{"version": 2}')
    assert f"{prefix}charter is from a later release" in east.problem("read")


def test_dead_addresses_are_passed_over(etcd, join):
    with (
        socket.socket() as refusing,
        socket.create_server((LOOPBACK, 0)) as silent,
        pretend_server(503, '{"message": "etcdserver: no leader", "code": 14}') as (cut_off, asked),
    ):
        refusing.bind((LOOPBACK, 0))
        dead = [Address(*each.getsockname()) for each in (refusing, silent)]
        assert f"http://{dead[0]}: " in join(etcd=dead[0]).problem("read")
        assert "no leader" in join(etcd=cut_off).problem("read")

        east = join(etcd=f"{dead[0]},{dead[1]},{cut_off},{etcd.endpoints}", lease="1s")
        deadline = time.monotonic() + PATIENCE_SECONDS
        while "problem" in east.ask("read"):
            assert time.monotonic() < deadline
        assert len(asked) >= 2


@pytest.mark.parametrize(
    ("status", "body", "problem"),
    [
        (200, "{}", "does not answer as etcd"),
        (404, "Not Found\n", "404: Not Found"),
        (307, "", "307"),
        (200, '{"error": {"grpc_code": 14, "message": "etcdserver: no leader"}}', "no leader"),
        (200, " " * (1 << 20) + "{}", "larger than 1 MiB"),
    ],
    ids=["empty", "missing", "redirect", "stream", "huge"],
)
def test_another_answer_is_never_taken_for_an_empty_etcd(etcd, join, status, body, problem):
    location = ("Location", f"http://{etcd.endpoints}/v3/kv/range")
    with pretend_server(status, body, [location]) as (address, _):
        assert problem in join(etcd=address).problem("read")


def test_a_proxy_in_the_environment_is_not_used(join):
    with pretend_server(502, "") as (proxy, asked):
        env = {"http_proxy": f"http://{proxy}", "no_proxy": "", "NO_PROXY": ""}
        join(env=env).do("read")
    assert asked == []


def test_https_checks_both_certificates(join, authority, secure_address, tmp_path):
    own = authority.issue("member")
    trusting = {"etcd": secure_address, "etcd_authority": authority.path}
    showing = {"etcd_certificate": own.path, "etcd_key": own.key}
    east = join(**trusting, **showing)
    east.do("attend 1")
    assert east.do("read")["members"] == {"east": 1}

    assert f"https://{secure_address}" in join(**trusting).problem("read")
    stranger = certificates.authority(tmp_path, "stranger")
    doubting = join(etcd=secure_address, etcd_authority=stranger.path, **showing)
    assert "certificate" in doubting.problem("read")


def test_a_new_authority_is_trusted_without_a_restart(join, authority, secure_address, tmp_path):
    own = authority.issue("renewing")
    trusted = certificates.authority(tmp_path, "former").path
    east = join(
        etcd=secure_address, etcd_authority=trusted, etcd_certificate=own.path, etcd_key=own.key
    )
    assert "certificate" in east.problem("read")
    shutil.copyfile(authority.path, trusted)
    assert east.do("read")["revision"] == 0


def test_a_user_logs_in_and_does_so_again_when_its_token_lapses(tmp_path, etcd, join):
    def stop_asking_for_users():
        token = etcd.call("auth/authenticate", {"name": "root", "password": "root"})["token"]
        etcd.call("auth/disable", {}, token)

    def join_with(password):
        path = tmp_path / password.strip()
        path.touch(0o600)
        path.write_text(password)
        return join(etcd_user="ramjet", etcd_password_file=path)

    permission = {
        "permType": "READWRITE",
        "key": encode("/ramjet/"),
        "range_end": encode("/ramjet0"),
    }
    for name, password in ("root", "root"), ("ramjet", 'p"w'):
        etcd.call("auth/user/add", {"name": name, "password": password})
        etcd.call("auth/role/add", {"name": name})
        etcd.call("auth/user/grant", {"user": name, "role": name})
    etcd.call("auth/role/grant", {"name": "ramjet", "perm": permission})
    east = join_with('p"w\r\n')
    east.do("attend 1")

    etcd.call("auth/enable", {})
    try:
        east.do("move 0 1 1")
        assert "set cluster.etcd_user" in join().problem("read")
        wrong = join_with("wrong")
        for _ in range(2):
            assert "invalid user ID or password" in wrong.problem("read")
        stop_asking_for_users()
        etcd.call("auth/enable", {})
        assert east.do("read")["leased"]
    finally:
        stop_asking_for_users()


@pytest.mark.parametrize(
    "refusal",
    [
        {"error": {"grpc_code": 16, "message": "etcdserver: invalid auth token"}},
        {"code": 2, "message": "auth: revision in header is old"},
    ],
    ids=["stream", "jwt"],
)
def test_each_way_to_refuse_a_token_leads_to_a_login(tmp_path, join, refusal):
    password = tmp_path / "password"
    password.touch(0o600)
    password.write_text("secret")
    with pretend_server(500, json.dumps(refusal)) as (address, asked):
        join(etcd=address, etcd_user="ramjet", etcd_password_file=password).problem("read")
    assert "/v3/auth/authenticate" in asked


@pytest.mark.parametrize("key", ["secret_file", "etcd_authority", "etcd_certificate"])
def test_check_finds_a_missing_file(tmp_path, key):
    settings = {"cluster.etcd": f"{LOOPBACK}:1", f"cluster.{key}": "missing"}
    command = [ramjetd_path(), "--check", *options(settings)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2
    assert "cannot use missing" in done.stderr
