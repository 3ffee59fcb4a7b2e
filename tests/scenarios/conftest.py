"""Options and fixtures. Each test runs for each broker; one that takes `app`, for each client."""

import random
import signal

import pytest

from support.concurrent import Batch
from support.driver import CLIENTS, Drivers
from support.stage import ALL_BROKERS, BROKERS, Stage, unique
from support.wire import Wire


def pytest_addoption(parser):
    group = parser.getgroup("scenarios")
    group.addoption(
        "--broker", action="append", choices=ALL_BROKERS, help="repeatable; default: all but DPDK's"
    )
    group.addoption("--client", action="append", choices=CLIENTS, help="repeatable; default: all")
    group.addoption("--kill-rounds", type=int, default=8, help="rounds of the kill -9 test")
    group.addoption("--fault-rounds", type=int, help="of a replica group; 8, or 200 with --long")
    group.addoption("--long", action="store_true", help="also run what is marked long_on")
    group.addoption("--seed", type=int, default=random.randrange(2**32), help="default: random")


def pytest_configure():
    # A shell's background job ignores SIGINT, and so would every program that a test interrupts.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_report_header(config):
    return f"--seed {config.getoption('seed')}"


def pytest_generate_tests(metafunc):
    if "stage" in metafunc.fixturenames:
        kinds = metafunc.config.getoption("broker") or BROKERS
        metafunc.parametrize("stage", kinds, indirect=True, scope="session")
    if "app" in metafunc.fixturenames:
        metafunc.parametrize("app", metafunc.config.getoption("client") or CLIENTS)


def _applies(item):
    params = item.callspec.params
    if params.get("app") == "go" and item.get_closest_marker("java_only"):
        return False
    if params.get("app") != "java-5.5.1" and item.get_closest_marker("java_5_only"):
        return False
    if params["stage"] in BROKERS and item.get_closest_marker("dpdk_only"):
        return False
    if params["stage"] == "apache" and item.get_closest_marker("ramjet_only"):
        return False
    if (long_on := item.get_closest_marker("long_on")) and params["stage"] in long_on.args:
        return item.config.getoption("long")
    if item.get_closest_marker("own_core_plan"):
        kinds = item.config.getoption("broker") or BROKERS
        return params["stage"] == next((kind for kind in kinds if kind != "apache"), None)
    return True


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Drops the combinations that do not apply, and finishes with one broker before the next."""
    items[:] = sorted(
        filter(_applies, items), key=lambda item: ALL_BROKERS.index(item.callspec.params["stage"])
    )


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if not pyfuncitem.get_closest_marker("concurrent"):
        return None
    pyfuncitem.funcargs["batch"].wait(pyfuncitem)
    return True


@pytest.fixture(scope="session")
def drivers(request, tmp_path_factory):
    clients = request.config.getoption("client") or CLIENTS
    drivers = Drivers(tmp_path_factory.mktemp("clients"), clients)
    yield drivers
    drivers.close()


@pytest.fixture(scope="session")
def stage(request, tmp_path_factory, drivers):
    stage = Stage(request.param, tmp_path_factory.mktemp(request.param), drivers)
    yield stage
    stage.close()


@pytest.fixture(scope="session")
def batch(request, stage):
    batch = Batch(stage, request.session.items)
    yield batch
    batch.close()


@pytest.fixture
def wire(stage):
    with Wire(stage.broker) as wire:
        yield wire


@pytest.fixture
def topic(wire):
    """A new, empty topic of four queues."""
    name = unique("topic")
    wire.create_topic(name, 4)
    return name


@pytest.fixture
def group():
    return unique("group")


@pytest.fixture
def seed(request):
    seed = request.config.getoption("seed")
    print(f"to repeat this run, pass --seed {seed}")
    return seed
