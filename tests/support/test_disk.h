/* A disk in memory that fails the way real ones do, reproducibly from a seed.
 * Thread: any; only a single-threaded test replays exactly. Misuse of the disk interface (bad
 * alignment, a closed or read-only file, closing under a queued operation) fails an assertion.
 *
 * A crash test goes: run the store; `power_cut` or `kill`; tear the store down while the disk is
 * off; `restart`; open the store again. */
#pragma once
#include "store/os/disk.h"

struct rj_test_disk;

struct rj_test_disk *rj_test_disk_create(uint64_t seed);
void rj_test_disk_destroy(struct rj_test_disk *disk);
struct rj_disk *rj_test_disk_interface(struct rj_test_disk *disk);
/* A new queue, which lives as long as the disk. */
struct rj_disk_queue *rj_test_disk_add_queue(struct rj_test_disk *disk);

/* Picks one queued operation at random, moves its bytes (only now) and completes it. False when
 * there is none or the disk is stalled. */
bool rj_test_disk_step(struct rj_test_disk *disk);
/* The same for one queue, for tests in which each has its own thread. */
bool rj_test_disk_step_queue(struct rj_disk_queue *queue);
/* Steps until nothing is left, and returns how many operations completed. */
unsigned rj_test_disk_drain(struct rj_test_disk *disk);

/* Crashes. Both turn the disk off: every call fails with RJ_ERR_IO, and so do queued operations if
 * they are stepped. The memory of queued operations must still be alive at the moment of the crash.
 */

/* Each unsynced or queued change is on its own kept, dropped or torn at 512-byte sectors. */
void rj_test_disk_power_cut(struct rj_test_disk *disk);
/* Cuts the power just before or just after the `nth` operation from now (1 is the next; 0 disarms),
 * which fails. Every blocking call but `close` counts, and every queued operation that is stepped.
 */
void rj_test_disk_power_cut_at(struct rj_test_disk *disk, uint64_t nth);
/* The process dies. What is visible stays, but no more synced than it was. Each queued write is
 * dropped, lands in part, or strays: it lands at some later step, unless opening its file with
 * RJ_OPEN_RECOVER or RJ_OPEN_CREATE waits for it first. */
void rj_test_disk_kill(struct rj_test_disk *disk);
/* As rj_test_disk_power_cut_at, whose place it takes. */
void rj_test_disk_kill_at(struct rj_test_disk *disk, uint64_t nth);
bool rj_test_disk_is_off(struct rj_test_disk *disk);
/* Turns it on again. Open files and queued operations are forgotten, with no callback, and so are
 * a stall and pending failures. */
void rj_test_disk_restart(struct rj_test_disk *disk);

/* Faults. */

enum rj_test_disk_call {
    RJ_TEST_DISK_READ,  /* Blocking or queued. */
    RJ_TEST_DISK_WRITE, /* Blocking or queued. A failed write may land in part. */
    RJ_TEST_DISK_SYNC,  /* Of a file or the directory. */
    RJ_TEST_DISK_PUNCH,
    RJ_TEST_DISK_OTHER,
    RJ_TEST_DISK_CALL_KINDS
};

/* The next `count` calls of that kind give `err`. */
void rj_test_disk_fail(struct rj_test_disk *disk, enum rj_test_disk_call call, enum rj_err err,
                       unsigned count);
/* While stalled, no queued operation completes. Blocking calls still work. */
void rj_test_disk_stall(struct rj_test_disk *disk, bool stalled);
/* What would take more space than this gives RJ_ERR_DISK_FULL. It starts at 1 TiB. */
void rj_test_disk_set_capacity(struct rj_test_disk *disk, uint64_t bytes);

/* Damage and inspection, at any alignment and whether the disk is on or off. The file must exist.
 * Damage is durable, and syncs the file. */

void rj_test_disk_flip_bit(struct rj_test_disk *disk, const char *name, uint64_t at, unsigned bit);
void rj_test_disk_zero(struct rj_test_disk *disk, const char *name, uint64_t at, size_t bytes);
void rj_test_disk_shorten(struct rj_test_disk *disk, const char *name, uint64_t bytes);
/* Creates or replaces `to`. */
void rj_test_disk_copy(struct rj_test_disk *disk, const char *from, const char *to);
bool rj_test_disk_has(struct rj_test_disk *disk, const char *name);
void rj_test_disk_peek(struct rj_test_disk *disk, const char *name, uint64_t at, void *data,
                       size_t bytes);

struct rj_test_disk_usage {
    uint64_t operations;           /* As rj_test_disk_power_cut_at counts them. */
    uint64_t failed_calls;         /* By rj_test_disk_fail. */
    uint64_t failed_queued_writes; /* While it was on. */
    uint64_t punches;
    uint64_t allocated_bytes;
    unsigned open_files;
    unsigned queued;
};

struct rj_test_disk_usage rj_test_disk_usage(struct rj_test_disk *disk);
