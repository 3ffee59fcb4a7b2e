"""The console, in headless Chromium, and who may ask the HTTP port for what."""

import json
import signal
import socket
import ssl
import zlib
from urllib.parse import urlencode

import pytest

from harness.browser import Browser
from harness.certificates import authority
from support import requests
from support.accounts import ADMIN, add_account, guarded_broker
from support.stage import CORE_PLANS
from support.waiting import eventually
from support.web import get
from support.wire import Wire, ok

pytestmark = pytest.mark.own_core_plan
in_browser = pytest.mark.long_on("five-threads")

MARKUP = '<img src=x onerror="window.ran=1"><script>window.ran=1</script>&amp;\''
KEY = "<b>key</b>"
COMPRESSED = 0x301


class Page:
    def __init__(self, browser, broker):
        self.browser = browser
        self.address = f"http://{broker.http}/"
        browser.open("about:blank")
        browser.open(self.address)

    def go(self, view, **values):
        self.browser.open(f"{self.address}#{view}?{urlencode(values)}")

    def texts(self, selector):
        return f"[...document.querySelectorAll({json.dumps(selector)})].map(it => it.textContent)"

    def shows(self, text, selector="main"):
        """Waits for that, and checks that no markup has come to life."""
        self.browser.wait_for(f"{self.texts(selector)}.some(it => it.includes({json.dumps(text)}))")
        assert self.browser.evaluate(self.texts("main img, main script")) == []
        assert self.browser.evaluate("window.ran") is None

    def row(self, name):
        """The cells of the first row that starts so, by their columns' titles."""
        self.shows(name, "td:first-child")
        return self.browser.evaluate(f"""(() => {{
            const row = [...document.querySelectorAll("tbody tr")]
                .find(it => it.cells[0].textContent === {json.dumps(name)});
            const titles = row.closest("table").rows[0].cells;
            return Object.fromEntries(
                [...row.cells].map((cell, i) => [titles[i].textContent, cell.textContent]));
        }})()""")

    def click(self, text):
        self.shows(text, "a, button")
        self.browser.evaluate(f"""[...document.querySelectorAll("a, button")]
            .find(it => it.textContent.includes({json.dumps(text)})).click()""")

    def submit(self, form, **values):
        self.browser.wait_for(f"document.querySelector('{form}')?.hidden === false")
        self.browser.evaluate(f"""(() => {{
            const form = document.querySelector('{form}');
            for (const [name, value] of Object.entries({json.dumps(values)}))
                form.elements[name].value = value;
            form.requestSubmit();
        }})()""")


@pytest.fixture(scope="module")
def browser(stage, tmp_path_factory):
    with Browser(tmp_path_factory.mktemp("browser")) as browser:
        browser.set_screen(1280, 900)
        yield browser


def fill(wire):
    """Gives the id of a message that is full of markup, at offset 30 of `orders`."""
    for number in range(30):
        wire.store("orders", f"order {number}".encode())
    properties = {"TAGS": MARKUP, "KEYS": KEY, "UNIQ_KEY": "AB" * 16, MARKUP: MARKUP}
    sent = wire.store("orders", MARKUP.encode(), properties)
    wire.store("orders", zlib.compress("größe ".encode() * 1000), sysFlag=COMPRESSED)
    wire.store("orders", bytes(range(256)))
    wire.store("salaries", b"confidential")
    for group, topic in (("billing", "orders"), ("payroll", "salaries")):
        ok(wire.call(requests.update_group(group)))
        ok(wire.call(requests.commit(topic, group, 0)))
    ok(wire.call(requests.heartbeat(MARKUP, "billing", {"orders": MARKUP})))
    ok(wire.call(requests.commit("orders", "billing", 8)))
    return sent.fields["msgId"]


@pytest.fixture(scope="module")
def scene(stage):
    settings = CORE_PLANS["five-threads"] | {"http.hosts": "mq.test, other.test"}
    with stage.own_broker(settings) as broker, Wire(broker) as wire:
        yield broker, wire, fill(wire)


@pytest.fixture
def page(browser, scene):
    browser.problems.clear()
    browser.requests.clear()
    page = Page(browser, scene[0])
    yield page
    assert [each for each in browser.problems if "the server responded" not in each] == []
    assert {url for url in browser.requests if not url.startswith(page.address)} == set()


@in_browser
def test_the_overview_plots_traffic_as_it_comes(page, scene):
    page.shows("Healthy", "#health")
    page.shows("4: dispatch", ".legend")

    def plotted():
        scene[1].store("busy", b"x")
        figure = page.browser.evaluate(page.texts(".tile .figure"))[0]
        return figure not in ("0/s", "\N{EN DASH}")

    eventually(plotted, "a rate")
    curves = "[...document.querySelectorAll('.line')].map(it => it.getAttribute('d'))"
    page.browser.wait_for(f"{curves}.every(path => /^M[\\d. LMh]+$/.test(path))")
    page.browser.set_screen(360, 700, dark=True)
    page.browser.wait_for("document.documentElement.scrollWidth === 360")
    page.browser.set_screen(1280, 900)


@in_browser
def test_topics_and_groups_show_lag_and_warnings(page):
    page.click("Topics")
    page.shows("Last message")
    assert page.row("orders").items() >= {"Messages": "33", "Lag": "25", "Queues": "4"}.items()
    page.click("orders")
    assert page.row("Queue 0")["Next offset"] == "33"
    page.go("topics", text="SALAR")
    page.browser.wait_for(f"{page.texts('td:first-child')}.join() === 'salaries'")

    page.go("groups")
    assert page.row("payroll").items() >= {"State": "No consumer", "Lag": "1"}.items()
    page.click("billing")
    assert page.row("orders · 0").items() >= {"Committed": "8", "Lag": "25"}.items()
    assert page.row(MARKUP)["Language"] == "JAVA"
    page.shows(MARKUP, "td code")
    page.go("group", name=MARKUP)
    page.shows("Not found")
    page.shows(MARKUP, "h1")


@in_browser
def test_messages_are_found_every_way_and_stay_text(page, scene):
    broker, wire, offset_id = scene
    page.click("Messages")
    page.submit("form.search", topic=" orders ")
    for selector in ("summary code", "summary .tag", "dt", "dd", "pre"):
        page.shows(MARKUP, selector)
    page.shows("größe größe", "pre")
    page.shows("0000f0  f0 f1", "pre")
    assert page.browser.evaluate(page.texts("summary .offset")) == [str(n) for n in range(8, 33)]
    page.click("Older")
    page.shows("order 0", "pre")

    for values in ({"key": KEY}, {"id": offset_id.lower()}, {"id": "AB" * 16}):
        page.go("messages", topic="orders", **dict.fromkeys(values, "absent"))
        page.shows("No message has this")
        page.go("messages", topic="orders", **values)
        page.shows(MARKUP, "pre")
        assert page.browser.evaluate(page.texts("summary .offset, main .notice")) == ["30"]
    page.go("messages", topic=MARKUP)
    page.shows(MARKUP, ".empty")

    assert broker.metrics().total("ramjet_messages_delivered_total") == 0
    assert wire.committed("orders", "billing") == 8


def test_other_sites_and_bad_questions_are_refused(scene):
    broker = scene[0]
    for path in ("/", "/api/topics", "/metrics"):
        assert get(broker, path, Host="rebound.test:5557").status == 421
        assert get(broker, path, Origin="http://page.test").status == 403
        for host in ("localhost:5557", "Other.test", socket.gethostname()):
            assert get(broker, path, Host=host).status == 200
    assert get(broker, "/healthz", Host="service.test").status == 200
    assert "default-src 'none'" in get(broker, "/").headers["Content-Security-Policy"]
    assert len(get(broker, "/api/messages?topic=orders").json()["messages"]) == 25
    assert get(broker, "/api/messages?topic=orders&key=absent").json()["messages"] == []
    for path in ("/../etc/passwd", "/api/", "/api/messages?topic=absent"):
        assert get(broker, path).status == 404
    for rest in ("offset=-1", "offset=x", "queue=4", "queue=%00"):
        assert get(broker, f"/api/messages?topic=orders&{rest}").status == 400


@in_browser
def test_an_account_sees_only_what_it_may(stage, browser):
    with stage.running(guarded_broker(stage)) as broker, Wire(broker) as wire:
        fill(wire)
        secret_id = wire.store("salaries", b"confidential").fields["msgId"]
        clerk = add_account(wire, {"Topic:orders": "Get", "Group:billing": "Get"})
        scraper = add_account(wire, {f"Cluster:{broker.cluster}": "Get"})

        for path in ("/metrics", "/api/status", "/api/topics", "/api/messages?topic=orders"):
            assert get(broker, path).status == 401
            assert get(broker, path, (clerk.name, "wrong")).status == 401
        assert get(broker, "/readyz").status == 200
        assert get(broker, "/metrics").headers["WWW-Authenticate"].startswith("Basic")
        assert get(broker, "/metrics", clerk).status == 403
        metrics = get(broker, "/metrics", scraper, Host="any.test")
        assert "salaries" in metrics.text and "hush" not in metrics.text
        assert get(broker, "/api/topics", scraper).json() == {"count": 0, "rows": []}
        assert "series" not in get(broker, "/api/status", clerk).json()
        for rest in (
            "messages?topic=salaries",
            "messages?topic=salaries&key=k",
            f"messages?topic=orders&id={secret_id}",
            "queues?name=salaries",
            "progress?name=payroll",
            "members?name=payroll",
        ):
            assert get(broker, f"/api/{rest}", clerk).status == 403, rest
            assert get(broker, f"/api/{rest}", ADMIN).status == 200, rest

        page = Page(browser, broker)
        page.submit("#sign-in", username=clerk.name, password="wrong")
        page.shows("The name or password is wrong", "#refusal")
        page.submit("#sign-in", username=clerk.name, password=clerk.secret)
        page.shows("billing")
        assert browser.evaluate(page.texts("td:first-child")) == ["orders", "billing"]
        page.go("messages", topic="orders")
        page.shows("order 29")
        kept = "[document.cookie, localStorage.length, sessionStorage.length]"
        assert browser.evaluate(kept) == ["", 0, 0]
        page.click("Sign out")
        browser.wait_for("document.querySelector('main').textContent === ''")
        browser.open("about:blank")
    assert "hush" not in broker.process.stderr()


def test_https_uses_the_brokers_certificate_and_follows_its_renewal(stage, tmp_path):
    first, second = authority(tmp_path, "first"), authority(tmp_path, "second")
    settings = first.issue("broker").ramjet_settings() | {"http.tls": "on"}
    with stage.own_broker(settings) as broker:
        assert get(broker, "/metrics", new_socket=first.client_sockets()).status == 200
        with pytest.raises(ssl.SSLCertVerificationError):
            get(broker, "/", new_socket=second.client_sockets())
        second.issue("broker")
        broker.process.send_signal(signal.SIGHUP)
        eventually(lambda: "reloaded the configuration" in broker.process.stderr(), "a reload")
        assert get(broker, "/", new_socket=second.client_sockets()).status == 200
