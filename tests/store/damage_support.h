/* What the tests of damage and of failing calls share. */
#pragma once
#include "store/shard/halves.h"
#include "store/shard/timers.h"
#include "tests/store/support.h"

#define SMALL_SEGMENT_BYTES (256 * RJ_KIB)
#define HALF_BYTES 24

#define assert_ever_reported(text) assert_true(rj_test_ever_reported(text))

/* For the next open. They make a start quick. */
void use_small_segments(void);
uint64_t new_queue_of_four(const char *topic);
void fill_segments(uint64_t key, unsigned count);
/* Where the next flush starts. */
uint64_t log_end(void);
/* Waits until all that is written has its copy, and a later flush vouches for it. */
void seal(void);

void zero_block(uint64_t position);
/* Both seal the log, crash, and zero a part of it that a later flush vouches for. */
void lose_range(uint64_t start, uint64_t end);
void lose_since(uint64_t start);

/* The store does not open, and reports `risk` and the way forward. */
void assert_refused(const char *risk);
enum rj_err try_repair(struct rj_repair *outcome);
struct rj_repair repair(enum rj_timer_fate fate);

/* Runs `call` in a turn of the queue's shard, and waits for what it wrote. The rig keeps one such
 * job, even if it is never answered. */
enum rj_err call_on_shard(uint64_t key, enum rj_err (*call)(struct rj_shard *, void *),
                          void *context);

enum rj_err try_put_half(uint64_t key, struct rj_new_half *half);
struct rj_new_half put_half(uint64_t key);
enum rj_err decide_half(uint64_t id, bool commits);
/* Opens a lease that lasts an hour. */
enum rj_err lend(uint64_t key, uint64_t group_id, uint64_t offset);

struct timer {
    struct rj_draft draft;
    struct rj_ticket ticket;
};

enum rj_err try_set_timer(uint64_t key, uint64_t delay_ms, struct timer *out);
struct timer set_timer(uint64_t key, uint64_t delay_ms);
enum rj_err recall_timer(struct timer timer);

#define TEST_BATCH_BYTES 256

/* A Kafka batch from producer 0, whose header claims `count` records. */
struct rj_slice two_records(uint8_t memory[TEST_BATCH_BYTES], int32_t count);

struct reading {
    uint64_t key;
    uint64_t offset; /* Moves past what was read. */
    size_t max_count;
    bool inspects; /* As a filter of properties does. */
};

/* Selects messages, and loads the first. */
enum rj_err try_read(struct reading *reading);
