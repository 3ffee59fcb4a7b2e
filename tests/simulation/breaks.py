#!/usr/bin/env python3
"""Breaks a copy of the tree in one way after another, and requires the simulation to catch each.

Any arguments go to `meson setup`.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TARGET = "tests/simulation_simulation_test"
MOST_CUTS = 50_000

# What goes wrong, the file, and pairs of a text that is there once and its replacement.
BREAKS: list[tuple[str, ...]] = [
    (
        "acknowledging before the sync",
        "store/log/writer.c",
        "if (writer->sync == RJ_SYNC_INTERVAL) {",
        "if (true) {",
    ),
    (
        "acknowledging after a failed write",
        "store/log/writer.c",
        "rj_log_fail(write->writer->log);",
        "",
    ),
    (
        "leaving stale entries beyond a torn tail",
        "store/log/recovery.c",
        "torn_end = rj_align_up(at + RJ_ENTRY_HEADER_BYTES, RJ_BLOCK_BYTES);",
        "",
    ),
    (
        "renaming a checkpoint before it is synced",
        "store/upkeep/checkpoint.c",
        "err = disk->sync(disk, file);",
        "",
    ),
    (
        "writing to a segment whose name is not synced",
        "store/upkeep/space.c",
        "err = disk->sync_directory(disk);",
        "",
    ),
    (
        "trimming without restating the offsets",
        "store/shard/sweep.c",
        "progress->logged_at < shard->commons->order.cut",
        "false",
    ),
    (
        "delivering timers apart from their progress",
        "store/shard/firing.c",
        "uint64_t bytes = batch->source_count * PROGRESS_SPAN;",
        "uint64_t bytes = 0;",
        "    rj_shard_finish(shard);\n",
        "",
        "    write_in_rung_order(shard, batch);\n",
        "    write_in_rung_order(shard, batch);\n    rj_shard_finish(shard);\n",
        "rj_shard_write_progress(shard,",
        "(void)!rj_shard_put_progress(shard,",
    ),
    (
        "serving a message without checking it",
        "store/log/reader.c",
        "(buffered || rj_entry_is_intact(header, checked))",
        "(buffered || checked.len > 0)",
    ),
    (
        "lending before the lease is on the disk",
        "dataplane/rocketmq/pop/pop.c",
        "offer->lends ? rj_reply_once_committed(req) : RJ_DONE",
        "RJ_DONE",
    ),
    (
        "confirming an outcome before it is on the disk",
        "dataplane/rocketmq/produce/end_transaction.c",
        "rj_outgoing_await_log(req, rj_reply_appended)",
        "rj_reply_success(at, req)",
    ),
    (
        "recalling without regard to the clocks of earlier starts",
        "store/shard/starts.c",
        "lead = rj_max(lead, start >> RUN_BITS);",
        "",
    ),
    (
        "letting the mark of a resumption expire before its message",
        "store/shard/sweep.c",
        " && topic_id < RJ_RESUMED_TOPICS",
        "",
    ),
]


def run(*command: str | Path) -> None:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.stdout + done.stderr)


def edited(text: str, edits: list[str]) -> str:
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        if text.count(old) != 1:
            sys.exit(f"breaks.py is out of date: {old!r} is there {text.count(old)} times")
        text = text.replace(old, new)
    return text


def find_breach(build: Path) -> str | None:
    """The checker's own complaint. A failed assertion in the broker is none."""
    run("ninja", "-C", build, TARGET)
    settings = {"RJ_TEST_SEED": "1", "RJ_TEST_CUTS": str(MOST_CUTS)}
    done = subprocess.run(
        [build / TARGET], env=os.environ | settings, capture_output=True, text=True, check=False
    )
    return next((line for line in done.stderr.splitlines() if line.startswith("BREACH")), None)


def main() -> int:
    missed = 0
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch, "tree")
        shutil.copytree(ROOT, tree, ignore=shutil.ignore_patterns(".*", "build", "build-*"))
        run("meson", "setup", *sys.argv[1:], tree / "build", tree)
        for name, file, *edits in BREAKS:
            sound = (tree / file).read_text()
            (tree / file).write_text(edited(sound, edits))
            breach = find_breach(tree / "build")
            (tree / file).write_text(sound)
            print(f"{name}: {breach or 'NOT CAUGHT'}", flush=True)
            missed += breach is None
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
