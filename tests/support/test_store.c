#include "tests/support/test_store.h"

#include <stdlib.h>

#include "codec/base/assert.h"
#include "tests/support/test_time.h"

#define MAINTAIN_EVERY_NS RJ_NS_PER_S
#define PATIENCE_NS (10 * RJ_NS_PER_S)
/* More steps than this at one instant can only be a busy loop. */
#define MAX_STEPS 1000000

struct rj_store_settings rj_test_store_settings(void)
{
    return (struct rj_store_settings){
        .shard_count = 2,
        .sync_interval_ms = 100,
        .segment_bytes = RJ_TEST_SEGMENT_BYTES,
        .buffer_bytes = 32 * RJ_MIB,
        .cache_bytes = 16 * RJ_MIB,
        .index_bytes = 8 * RJ_MIB,
        .queue_bytes = 256 * RJ_MIB,
        .catalog_bytes = 256 * RJ_MIB,
        .retention_ms = 72 * RJ_TEST_MS_PER_HOUR,
        .group_patience_ms = RJ_TEST_MS_PER_HOUR * 24 * 7,
        .checkpoint_bytes = RJ_GIB,
        .max_topics = 1000,
        .max_groups = 1000,
    };
}

struct search {
    struct rj_sample_sink sink;
    const char *name;
    uint64_t value;
};

static void take_sample(struct rj_sample_sink *sink, const struct rj_sample *sample)
{
    struct search *search = RJ_CONTAINER_OF(sink, struct search, sink);
    if (strcmp(sample->name, search->name) == 0) {
        search->value = (uint64_t)sample->value;
    }
}

uint64_t rj_test_store_metric(const struct rj_store *store, const char *name)
{
    struct search search = {{take_sample}, name, RJ_NEVER};
    rj_store_collect(store, &search.sink);
    RJ_ASSERT(search.value != RJ_NEVER);
    return search.value;
}

/* The shards come first, so that a shard's number is its role's. */
static struct rj_test_role *role_at(struct rj_test_store *rig, unsigned index)
{
    if (index < rig->shard_count) {
        return &rig->shards[index];
    }
    return index == rig->shard_count ? &rig->writer : &rig->janitor;
}

static unsigned role_count(const struct rj_test_store *rig)
{
    return rig->shard_count + 2;
}

struct rj_test_store *rj_test_store_create(uint64_t seed)
{
    struct rj_test_store *rig = aligned_alloc(_Alignof(struct rj_test_store), sizeof *rig);
    RJ_ASSERT(rig != NULL);
    *rig = (struct rj_test_store){
        .settings = rj_test_store_settings(),
        .now = RJ_TEST_START_TIME,
        .random = {seed},
        .disk = rj_test_disk_create(seed),
        .shard_count = RJ_TEST_MAX_SHARDS,
    };
    for (unsigned i = 0; i < role_count(rig); i++) {
        role_at(rig, i)->queue = rj_test_disk_add_queue(rig->disk);
    }
    rj_test_capture_reports();
    return rig;
}

void rj_test_store_destroy(struct rj_test_store *rig)
{
    rj_test_disk_kill(rig->disk);
    rj_test_store_abandon(rig);
    rj_test_disk_destroy(rig->disk);
    free(rig);
}

void rj_test_store_adopt(struct rj_test_store *rig, struct rj_store *store)
{
    RJ_ASSERT(rig->store == NULL && rig->settings.shard_count <= RJ_TEST_MAX_SHARDS);
    rig->store = store;
    rig->shard_count = rig->settings.shard_count;
    for (unsigned i = 0; i < role_count(rig); i++) {
        struct rj_test_role *role = role_at(rig, i);
        *role = (struct rj_test_role){.queue = role->queue, .busy = true};
        TAILQ_INIT(&role->jobs);
        if (i < rig->shard_count) {
            rj_shard_set_bell(rj_store_shard(rig->store, i), &role->bell);
            rj_shard_set_queue(rj_store_shard(rig->store, i), role->queue);
        }
    }
    rj_writer_set_bell(rj_store_writer(rig->store), &rig->writer.bell);
    rj_writer_set_queue(rj_store_writer(rig->store), rig->writer.queue);
    rj_store_set_janitor_bell(rig->store, &rig->janitor.bell);
}

enum rj_err rj_test_store_open(struct rj_test_store *rig)
{
    struct rj_store *store = NULL;
    enum rj_err err = rj_store_open(&rig->settings, rj_test_disk_interface(rig->disk),
                                    rj_random_next(&rig->random), rig->now, &store);
    if (err == RJ_OK) {
        rj_test_store_adopt(rig, store);
    }
    return err;
}

static void release_store(struct rj_test_store *rig)
{
    if (rig->store != NULL) {
        rj_store_close(rig->store);
        rig->store = NULL;
    }
    RJ_ASSERT(rj_test_disk_usage(rig->disk).open_files == 0);
}

void rj_test_store_close(struct rj_test_store *rig)
{
    for (unsigned i = 0; i < rig->shard_count; i++) {
        rj_shard_wind_down(rj_store_shard(rig->store, i));
    }
    rj_writer_hurry(rj_store_writer(rig->store));
    rig->writer.busy = true;
    rj_test_store_settle(rig);
    for (unsigned i = 0; i < rig->shard_count; i++) {
        RJ_ASSERT(rj_shard_is_settled(rj_store_shard(rig->store, i)));
    }
    RJ_ASSERT(rj_writer_is_settled(rj_store_writer(rig->store)));
    release_store(rig);
}

void rj_test_store_abandon(struct rj_test_store *rig)
{
    RJ_ASSERT(rj_test_disk_is_off(rig->disk));
    release_store(rig);
    rj_test_disk_restart(rig->disk);
}

void rj_test_store_start(struct rj_test_store *rig, unsigned shard, struct rj_test_job *job)
{
    job->result = RJ_ERR_WAIT;
    job->tried = false;
    TAILQ_INSERT_TAIL(&rig->shards[shard].jobs, job, link);
    rj_doorbell_ring(&rig->shards[shard].bell);
}

static void run_jobs(struct rj_test_role *role, struct rj_shard *shard, bool progressed)
{
    struct rj_test_job *next = NULL;
    for (struct rj_test_job *job = TAILQ_FIRST(&role->jobs); job != NULL; job = next) {
        next = TAILQ_NEXT(job, link);
        if (job->tried && !progressed) {
            continue;
        }
        job->tried = true;
        job->append.result = RJ_OK;
        enum rj_err err = job->run(job, shard);
        if (err != RJ_ERR_WAIT) {
            TAILQ_REMOVE(&role->jobs, job, link);
            job->result = err == RJ_OK ? job->append.result : err;
        }
    }
}

static unsigned take_turn(struct rj_test_store *rig, unsigned number)
{
    struct rj_shard *shard = rj_store_shard(rig->store, number);
    struct rj_rcu *rcu = rj_store_catalog(rig->store)->rcu;
    rj_rcu_online(rcu, number);
    unsigned work = rj_shard_begin_turn(shard, rig->now);
    run_jobs(&rig->shards[number], shard, work > 0);
    for (struct rj_append *append; (append = rj_shard_take_done(shard)) != NULL;) {
        RJ_CONTAINER_OF(append, struct rj_test_job, append)->result = append->result;
    }
    work += rj_shard_end_turn(shard);
    rj_rcu_offline(rcu, number);
    rig->shards[number].deadline_ns = rj_shard_deadline_ns(shard);
    return work;
}

static bool is_awake(const struct rj_test_store *rig, const struct rj_test_role *role)
{
    return role->busy || atomic_load(&role->bell.state) == RJ_DOORBELL_RUNG ||
           role->deadline_ns <= rig->now.mono_ns;
}

static void step_role(struct rj_test_store *rig, unsigned index)
{
    struct rj_test_role *role = role_at(rig, index);
    rj_doorbell_reset(&role->bell);
    if (role == &rig->writer) {
        role->busy = rj_writer_step(rj_store_writer(rig->store), rig->now) > 0;
        role->deadline_ns = rj_writer_deadline_ns(rj_store_writer(rig->store));
    } else if (role == &rig->janitor) {
        role->busy = rj_store_maintain(rig->store, rig->now) > 0;
        role->deadline_ns = rig->now.mono_ns + MAINTAIN_EVERY_NS;
    } else {
        role->busy = take_turn(rig, index) > 0;
    }
}

bool rj_test_store_step(struct rj_test_store *rig)
{
    unsigned choices = 2 * role_count(rig);
    unsigned first = (unsigned)rj_random_below(&rig->random, choices);
    for (unsigned i = 0; i < choices; i++) {
        unsigned choice = (first + i) % choices;
        struct rj_test_role *role = role_at(rig, choice / 2);
        if (role->paused) {
            continue;
        }
        if (choice % 2 == 0 && rj_test_disk_step_queue(role->queue)) {
            role->busy = true;
            return true;
        }
        if (choice % 2 == 1 && (is_awake(rig, role) || (rig->spinning && i == 0))) {
            step_role(rig, choice / 2);
            return true;
        }
    }
    return false;
}

void rj_test_store_settle(struct rj_test_store *rig)
{
    for (unsigned steps = 0; rj_test_store_step(rig); steps++) {
        RJ_ASSERT(steps < MAX_STEPS);
    }
}

void rj_test_store_skip(struct rj_test_store *rig, uint64_t ms)
{
    rj_test_time_move_to(&rig->now, rig->now.mono_ns + ms * RJ_NS_PER_MS);
}

static void sleep_until_at_most(struct rj_test_store *rig, uint64_t until_ns)
{
    for (unsigned i = 0; i < role_count(rig); i++) {
        const struct rj_test_role *role = role_at(rig, i);
        until_ns = rj_min(until_ns, role->paused ? RJ_NEVER : role->deadline_ns);
    }
    rj_test_time_move_to(&rig->now, until_ns);
}

void rj_test_store_run_for(struct rj_test_store *rig, uint64_t ms)
{
    uint64_t until_ns = rig->now.mono_ns + ms * RJ_NS_PER_MS;
    for (rj_test_store_settle(rig); rig->now.mono_ns < until_ns; rj_test_store_settle(rig)) {
        sleep_until_at_most(rig, until_ns);
    }
}

enum rj_err rj_test_store_await(struct rj_test_store *rig, struct rj_test_job *job)
{
    uint64_t until_ns = rig->now.mono_ns + PATIENCE_NS;
    for (unsigned steps = 0; job->result == RJ_ERR_WAIT && rig->now.mono_ns < until_ns; steps++) {
        RJ_ASSERT(steps < MAX_STEPS);
        if (!rj_test_store_step(rig)) {
            sleep_until_at_most(rig, until_ns);
        }
    }
    return job->result;
}
