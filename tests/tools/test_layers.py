"""tools/layers fails on each kind of breach, and on nothing else."""

import subprocess
from pathlib import Path

import pytest

LAYERS = Path(__file__).parents[2] / "tools/layers"


def check(root, files):
    for layer in ("codec", "store", "dataplane", "control"):
        (root / layer).mkdir()
    for name, line in files:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"/* A file. */\n{line}\n")
    return subprocess.run([LAYERS, root], capture_output=True, text=True, check=False)


BREACHES = {
    "includes only from": [
        ("codec/base/a.c", '#include "store/os/clock.h"'),
        ("store/log/a.h", '#  include "dataplane/settings.h"'),
        ("dataplane/io/a.c", "#include <control/server.h>"),
        ("dataplane/io/b.c", '#include "store/../control/server.h"'),
        ("control/a.c", '#include "tests/support/test.h"'),
        ("control/b.c", '#include "perf/load/link.h"'),
        ("control/c.c", '#include "tools/libramjet/ramjet.h"'),
    ],
    "no I/O, threads or DPDK": [
        ("codec/base/a.c", "#include <pthread.h>"),
        ("codec/base/b.c", "#include <rte_ring.h>"),
        ("codec/base/c.c", "#include <unistd.h>"),
    ],
    "another protocol's folder": [
        ("codec/stomp/a.c", '#include "codec/kafka/messages.h"'),
        ("dataplane/stomp/a.c", '#include "dataplane/kafka/table.h"'),
        ("dataplane/io/a.c", '#include "dataplane/stomp/feed.h"'),
        ("store/shard/a.c", '#include "codec/rocketmq/command.h"'),
    ],
    "only a backend": [
        ("codec/base/a.c", '    FILE *file = fopen(path, "r");'),
        ("store/log/a.c", "#include <liburing.h>"),
        ("dataplane/tcp/a.c", "#include <rte_ethdev.h>"),
        ("control/console/a.c", "    int fd = socket(AF_INET, SOCK_STREAM, 0);"),
    ],
}


@pytest.mark.parametrize("reason", BREACHES)
def test_each_breach_is_named_with_its_line(tmp_path, reason):
    done = check(tmp_path, BREACHES[reason])
    assert done.returncode == 1
    found = {line.split(": ")[0] for line in done.stdout.splitlines() if reason in line}
    assert found == {f"{name}:2" for name, _ in BREACHES[reason]}


def test_what_the_rules_allow_passes(tmp_path):
    allowed = [
        ("control/a.c", '#include "dataplane/kafka/state.h"'),
        ("dataplane/kafka/a.c", '#include "codec/kafka/messages.h"'),
        ("dataplane/stomp/a.c", '#include "codec/rocketmq/record.h"'),
        ("store/log/a.c", "    err = disk->open(disk, name, &file);"),
        ("store/os/a.c", "#include <liburing.h>"),
    ]
    done = check(tmp_path, allowed)
    assert (done.returncode, done.stdout) == (0, "")
