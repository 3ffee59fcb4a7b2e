"""Starts brokers and builds real clients, for the scenario tests and the benchmarks.

Put `tools/` on the module path. Only the standard library is needed.

    with RamjetBroker(directory, {"store.sync": "interval"}) as broker:
        print(broker.nameserver, broker.remoting, broker.ready_seconds)
"""

from harness.apache import ApacheBroker
from harness.broker import Broker
from harness.errors import HarnessError
from harness.kafka import KafkaBroker
from harness.network import Address
from harness.ramjet import RamjetBroker

__all__ = ["Address", "ApacheBroker", "Broker", "HarnessError", "KafkaBroker", "RamjetBroker"]
