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
        "store/log/scribe.c",
        "rj_log_fail(scribe->log);",
        "",
    ),
    (
        "leaving stale entries beyond a torn tail",
        "store/log/recovery.c",
        "torn_end = rj_align_up(at + RJ_ENTRY_HEADER_BYTES, RJ_BLOCK_BYTES);",
        "",
    ),
    (
        "renaming a file before it is synced",
        "store/os/whole.c",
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
        "(buffered || rj_entry_is_intact(header, payload))",
        "(buffered || payload.len > 0)",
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
        "rj_await_log(req, RJ_TIER_MESSAGES, rj_reply_appended)",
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

GROUP_BREAKS: list[tuple[str, ...]] = [
    (
        "committing without the followers",
        "store/log/writer.c",
        " || pending->flush.next > atomic_load(&log->replicated)",
        "",
    ),
    (
        "confirming flushes that are yet to be written",
        "store/replica/mirror.c",
        "mirror->follower.ack = replica->end = mirror->durable.position;",
        "mirror->follower.ack = replica->end = mirror->taken.position;",
    ),
    (
        "proposing a follower before it counts",
        "control/replica/leadership.c",
        "add_id(&counted, other->id) &&\n            report.has_all &&",
        "",
    ),
    (
        "no longer counting a follower whose motion is in doubt",
        "control/replica/leadership.c",
        "struct rj_ids ids = member->proposed;",
        "struct rj_ids ids = {0};",
    ),
    (
        "dropping a follower before etcd has",
        "control/replica/leadership.c",
        "is_stuck |= seat->in_sync;",
        "is_stuck |= seat->in_sync;\n"
        "member->charter.seats[seat - next->seats].in_sync = seat->in_sync;",
    ),
    (
        "discarding the end of the log without erasing it",
        "store/replica/mirror.c",
        "membership->cut_start = start;",
        "membership->cut_start = RJ_NEVER;",
    ),
    (
        "forgetting a cut of the log in a crash",
        "store/replica/membership.c",
        "rj_builder_le64(&out, membership->cut_end);",
        "rj_builder_le64(&out, 0);",
    ),
    (
        "changing the membership without syncing its name",
        "store/replica/membership.c",
        "err == RJ_OK ? disk->sync_directory(disk) : err",
        "err",
    ),
    (
        "finding the fork at the later of two ends of an epoch",
        "store/replica/lineage.c",
        "rj_min(end_of(a, in_a), end_of(b, in_b))",
        "rj_max(end_of(a, in_a), end_of(b, in_b))",
    ),
    (
        "letting a wiped member pass for what it was",
        "store/replica/replica.h",
        "(replica->membership.store_id ^ replica->name_hash)",
        "replica->name_hash",
    ),
    (
        "letting a member lead that is not in sync",
        "control/replica/member.c",
        "rj_is_in_sync(next, member->self.id) && !is_known_to_lack(member)",
        "member->self.has_log && !is_known_to_lack(member)",
    ),
    (
        "serving before the inherited end of the log is confirmed",
        "store/replica/quorum.c",
        "least >= log->run_start",
        "quorum->told",
    ),
    (
        "vouching on a follower for writes that are in flight",
        "store/replica/mirror.c",
        "if (flush.durable > mirror->durable.position) {",
        "flush.durable = flush.position;\nrj_flush_write(at, &flush);\nif (false) {",
    ),
    (
        "finishing a copy that is not synced",
        "store/replica/copier.c",
        "err = copier->disk->sync(copier->disk, copier->file);",
        "",
    ),
    (
        "taking a copy that has begun for a store",
        "store/replica/copier.c",
        ".fitness = RJ_FIT_FOR_NOTHING,",
        "",
    ),
]

# Each kind of seed, how many power cuts it may take, and what it must catch.
KINDS = [("RJ_TEST_CUTS", 50_000, BREAKS), ("RJ_TEST_GROUP_CUTS", 20_000, GROUP_BREAKS)]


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


def find_breach(build: Path, setting: str, cuts: int) -> str | None:
    """The checker's own complaint. A failed assertion in the broker is none."""
    run("ninja", "-C", build, TARGET)
    settings = {"RJ_TEST_SEED": "1", setting: str(cuts)}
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
        for setting, cuts, breaks in KINDS:
            for name, file, *edits in breaks:
                sound = (tree / file).read_text()
                (tree / file).write_text(edited(sound, edits))
                breach = find_breach(tree / "build", setting, cuts)
                (tree / file).write_text(sound)
                print(f"{name}: {breach or 'NOT CAUGHT'}", flush=True)
                missed += breach is None
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
