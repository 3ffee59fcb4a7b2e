/* A whole store on the test disk and a pretend clock, with its roles stepped by hand in an order
 * that a seed decides. Thread: one.
 *
 * The roles sleep as they do in the broker. One is stepped only after it did work, its bell rang,
 * its I/O completed or its deadline came, so a lost wake-up makes a test fail. */
#pragma once
#include "codec/base/random.h"
#include "store/log/writer.h"
#include "store/shard/shard.h"
#include "store/store.h"
#include "tests/support/test_disk.h"
#include "tests/support/test_reports.h"

#define RJ_TEST_MAX_SHARDS 4
#define RJ_TEST_SEGMENT_BYTES (32 * RJ_MIB)
#define RJ_TEST_MS_PER_HOUR (UINT64_C(3600) * 1000)

/* Something that a dispatcher would do within a turn of its shard. */
struct rj_test_job {
    /* After RJ_ERR_WAIT it is called again, but only in a turn that begins with progress. */
    enum rj_err (*run)(struct rj_test_job *job, struct rj_shard *shard);
    enum rj_err result; /* RJ_ERR_WAIT until it is done. */

    /* If `run` stages this and gives RJ_OK, the job lasts until that is committed or refused. */
    struct rj_append append;
    bool tried;
    TAILQ_ENTRY(rj_test_job) link;
};

struct rj_test_role {
    struct rj_doorbell bell;
    struct rj_disk_queue *queue;
    uint64_t deadline_ns;
    bool busy;
    bool paused; /* A test may set it, to hold the role back. */
    TAILQ_HEAD(, rj_test_job) jobs;
};

struct rj_test_store {
    struct rj_test_role writer;
    struct rj_test_role janitor;
    struct rj_test_role shards[RJ_TEST_MAX_SHARDS];
    struct rj_store_settings settings; /* For the next open. */
    bool spinning;                     /* The roles never sleep, as on polling cores. */
    struct rj_time now;
    struct rj_random random;
    struct rj_test_disk *disk;
    struct rj_store *store; /* NULL while it is closed. */
    unsigned shard_count;
};

/* The smallest sizes that the store allows, two shards, and 72 hours of retention. */
struct rj_store_settings rj_test_store_settings(void);
/* The sample `name` of any store, which must have it. */
uint64_t rj_test_store_metric(const struct rj_store *store, const char *name);

/* It starts closed, on an empty disk, and keeps the reports. */
struct rj_test_store *rj_test_store_create(uint64_t seed);
void rj_test_store_destroy(struct rj_test_store *rig);

RJ_MUST_USE enum rj_err rj_test_store_open(struct rj_test_store *rig);
/* The same for a store that the caller has opened on its disk, and which it takes over. */
void rj_test_store_adopt(struct rj_test_store *rig, struct rj_store *store);
/* Stops as the broker does on SIGTERM. */
void rj_test_store_close(struct rj_test_store *rig);
/* After rj_test_disk_power_cut or rj_test_disk_kill: drops the store and its jobs, and turns the
 * disk on again. */
void rj_test_store_abandon(struct rj_test_store *rig);

/* The job stays alive until it is done or the store is closed. */
void rj_test_store_start(struct rj_test_store *rig, unsigned shard, struct rj_test_job *job);

/* Steps one role that is awake or completes one disk operation. False when there is neither. */
bool rj_test_store_step(struct rj_test_store *rig);
/* Steps until all sleep, with the clock standing still. */
void rj_test_store_settle(struct rj_test_store *rig);
/* Lets time pass, and settles at each deadline on the way. */
void rj_test_store_run_for(struct rj_test_store *rig, uint64_t ms);
/* Moves both clocks at once, and steps nothing. */
void rj_test_store_skip(struct rj_test_store *rig, uint64_t ms);
/* Steps until the job is done, and lets time pass only while all sleep. Gives the job's result, or
 * RJ_ERR_WAIT after ten pretend seconds. */
RJ_MUST_USE enum rj_err rj_test_store_await(struct rj_test_store *rig, struct rj_test_job *job);
