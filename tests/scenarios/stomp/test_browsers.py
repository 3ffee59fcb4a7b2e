"""stompjs, sockjs-client and the live page, in Chromium."""

import base64
import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlencode

import pytest

from harness import certificates
from harness.browser import Browser
from harness.network import LOOPBACK
from harness.stomp import Frame, StompSession
from harness.toolchains import node_modules
from support.cli import Cli
from support.stage import unique
from support.waiting import eventually
from support.wire import Wire

pytestmark = [pytest.mark.ramjet_only("STOMP"), pytest.mark.long_on("five-threads")]

CHECKOUT = Path(__file__).resolve().parents[3]
DRIVER = CHECKOUT / "tests/scenarios/drivers/stomp-page"
SOCKJS = ["websocket", "xhr-streaming", "xhr-polling"]
every_transport = pytest.mark.parametrize("transport", ["plain", *SOCKJS])


class Files(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The origin of the pages. Under the name `localhost` it is a foreign one."""
    root = tmp_path_factory.mktemp("site")
    (root / "index.html").symlink_to(DRIVER / "index.html")
    (root / "node_modules").symlink_to(node_modules("stomp-page", DRIVER))
    (root / "live").symlink_to(CHECKOUT / "tools/live-page")
    with ThreadingHTTPServer((LOOPBACK, 0), partial(Files, directory=root)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://{LOOPBACK}:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def broker(stage, site, tmp_path_factory):
    certificate = certificates.authority(tmp_path_factory.mktemp("certificates")).issue("broker")
    settings = {"websocket.origins": site, "tls.mode": "optional", **certificate.ramjet_settings()}
    with stage.own_broker(settings) as broker:
        yield broker


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with Browser(tmp_path_factory.mktemp("browser"), "--ignore-certificate-errors") as browser:
        yield browser


def visit(browser, url):
    browser.open(url)
    browser.wait_for(f"location.href == {json.dumps(url)} && document.readyState == 'complete'")
    browser.problems.clear()


class Page:
    """Calls the methods of the driver's Session."""

    def __init__(self, browser, broker, origin):
        self._browser, self._broker = browser, broker
        if browser.evaluate("location.href") != f"{origin}/":
            visit(browser, f"{origin}/")
        browser.problems.clear()

    def call(self, method, *arguments):
        return self._browser.evaluate(f"session.{method}(...{json.dumps(arguments)})")

    def connect(self, transport, tls=False, **options):
        scheme = ("ws" if transport == "plain" else "http") + ("s" if tls else "")
        transports = {"plain": None, "any": []}.get(transport, [transport])
        self._browser.evaluate("newSession()")
        return self.call("connect", f"{scheme}://{self._broker.websocket}/ws", transports, options)

    def received(self, count):
        messages = self._browser.wait_for(f"session.received({count})")
        return [Frame("MESSAGE", each["headers"], bytes.fromhex(each["hex"])) for each in messages]


@pytest.fixture
def page(browser, broker, site):
    page = Page(browser, broker, site)
    yield page
    page.call("leave")
    assert browser.problems == []


@every_transport
@pytest.mark.parametrize("tls", [False, True], ids=["clear", "tls"])
def test_a_page_sends_and_receives_in_order(page, transport, tls):
    carrier = "v12.stomp" if transport == "plain" else transport
    assert page.connect(transport, tls) == {"version": "1.2", "carrier": carrier}
    topic = unique("/topic/chat")
    # The long one makes xhr-streaming start another request.
    texts = ['é "€" \\ \u2028 \uffff 😀\r\n', "long " * 40_000, *map(str, range(50))]
    page.call("subscribe", topic)
    page.call("send", topic, texts, {"note": "a:b\nç"})
    messages = page.received(len(texts))
    assert [each.text for each in messages] == texts
    assert {each.headers["note"] for each in messages} == {"a:b\nç"}


@every_transport
def test_a_page_gets_a_binary_body_from_a_rocketmq_producer(page, broker, transport):
    topic, body = unique("camera"), bytes(range(256))
    page.connect(transport)
    with Wire(broker) as wire:
        wire.create_topic(topic, 2)
        page.call("subscribe", f"/topic/{topic}")
        wire.store(topic, body, {"TAGS": "frame"}, queueId=1)
    (message,) = page.received(1)
    assert message.headers["rocketmq-tag"] == "frame"
    if transport == "plain":
        assert message.body == body
    else:
        assert message.headers["content-transfer-encoding"] == "base64"
        assert base64.b64decode(message.body) == body


@every_transport
@pytest.mark.parametrize(
    "ending",
    # The broker waits five seconds for the next request of a page that has no WebSocket.
    ["leave", pytest.param("vanish", marks=pytest.mark.long_on("one-core", "five-threads"))],
)
def test_what_a_page_leaves_unacknowledged_goes_to_another(page, broker, transport, ending):
    jobs = unique("/queue/jobs")
    page.connect(transport)
    page.call("subscribe", jobs, {"ack": "client-individual"})
    page.call("send", jobs, ["done", "dropped"])
    page.received(2)
    page.call("ack", 0)
    page.call(ending)
    with StompSession.to(broker) as other:
        other.subscribe(jobs)
        assert other.receive().text == "dropped"


def test_a_frame_may_span_websocket_messages(page):
    topic, text = unique("/topic/long"), "piece " * 10_000
    page.connect("plain", splitLargeFrames=True)
    page.call("subscribe", topic)
    page.call("send", topic, [text])
    assert page.received(1)[0].text == text


def test_sockjs_prefers_a_websocket(page):
    assert page.connect("any")["carrier"] == "websocket"


@every_transport
def test_a_foreign_page_is_refused(browser, broker, site, transport):
    foreign = site.replace(LOOPBACK, "localhost")
    assert Page(browser, broker, foreign).connect(transport) == {"error": "closed"}
    eventually(lambda: f'websocket.origins: "{foreign}"' in broker.process.stderr(), "the log line")


def test_the_live_page_shows_a_producers_messages_across_a_restart(browser, broker, site):
    def publish_and_see(*lines):
        Cli(broker)("send", topic, stdin="\n".join(lines).encode())
        published.extend(lines)
        shown = "[...document.querySelectorAll('li span')].map(each => each.textContent)"
        browser.wait_for(f"{shown}.length >= {len(published)}")
        assert sorted(browser.evaluate(shown)) == sorted(published)

    def wait_for_state(start):
        browser.wait_for(f"document.querySelector('#state').textContent.startsWith('{start}')")

    topic, published = unique("news"), []
    browser.requests.clear()
    query = urlencode({"broker": f"ws://{broker.websocket}/ws", "topic": topic})
    visit(browser, f"{site}/live/?{query}")
    wait_for_state("Live")
    publish_and_see("<b>not markup</b>", "héllo\0world")
    assert browser.problems == []
    broker.stop()
    wait_for_state("Cannot reach")
    broker.start()
    publish_and_see("after the restart")
    assert all(url.startswith((site, "data:")) for url in browser.requests)
