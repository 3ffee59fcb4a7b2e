#include "tests/simulation/world.h"

#include <stdarg.h>
#include <stdio.h>

#include "store/log/flush.h"
#include "tests/support/test_kafka.h"
#include "tests/support/test_memory.h"
#include "tests/support/test_stomp.h"

#define HOUR_MS (UINT64_C(3600) * 1000)

struct world world;
struct tally tally;

struct allocation {
    struct allocation *next;
    max_align_t data[];
};

uint64_t below(uint64_t bound)
{
    return rj_random_below(&world.random, bound);
}

bool one_in(uint64_t count)
{
    return below(count) == 0;
}

uint64_t any_size(uint64_t bound)
{
    return below(rj_max(bound >> below(64 - (unsigned)__builtin_clzll(bound)), 1));
}

static void choose_store(struct rj_store_settings *store)
{
    store->segment_bytes = RJ_MIN_SEGMENT_BYTES << below(3);
    store->cache_bytes = RJ_MIB;
    store->keeps_spares = !one_in(4);
    store->sync = one_in(5) ? RJ_SYNC_INTERVAL : RJ_SYNC_ALWAYS;
    store->sync_interval_ms = 1 + below(20);
    store->when_full = one_in(6) ? RJ_FULL_DROP_OLDEST : RJ_FULL_REFUSE;
    store->retention_ms = 1 + below(4000);
    if (one_in(5)) {
        store->max_bytes = RJ_MIN_SEGMENTS * store->segment_bytes;
        store->retention_ms = HOUR_MS;
    }
}

static void choose_broker(struct rj_broker_settings *broker)
{
    /* So that a topic or group that is lost stays lost. */
    broker->auto_create_topics = broker->auto_create_groups = false;
    for (unsigned i = 0; i < broker->delay_level_count; i++) {
        broker->delay_levels_ms[i] = 1 + (world.max_delay_ms - 1) * i / broker->delay_level_count;
    }
    broker->transaction_timeout_ms = 1 + any_size(2000);
    broker->transaction_check_interval_ms = 100 + below(2000);
    broker->transaction_max_checks = one_in(2) ? 1 + (uint32_t)below(2) : 1000;
}

void world_begin(uint64_t seed)
{
    world = (struct world){.seed = seed, .verbose = world.verbose, .random = {rj_mix(seed)}};
    world.broker = world.victim = rj_test_broker_create(seed, "idw");
    rj_test_stomp_listen(world.broker);
    world.broker->settings.stomp.max_deliveries = UINT32_MAX;
    choose_store(&world.broker->store_settings);
    world.max_body_bytes = world.broker->store_settings.segment_bytes / 8 >> below(4);
    world.max_delay_ms = UINT64_C(300) << 2 * below(4);
    choose_broker(&world.broker->settings.broker);
    rj_test_kafka_listen(world.broker);
    world.broker->settings.max_requests = 256;
    world.broker->settings.admission.max_connections = 64;
}

void world_choose_plan(struct rj_test_broker *broker)
{
    static const char *const plans[] = {"idw",    "idw",     "i dw",      "id dw",
                                        "idw id", "id id w", "i i d d dw"};
    const char *plan = plans[below(RJ_COUNT_OF(plans))];
    struct rj_store_settings *store = &broker->store_settings;
    rj_test_broker_set_plan(broker, plan);
    broker->spinning = one_in(4);
    store->buffer_bytes = store->segment_bytes << below(2);
    store->index_bytes = one_in(3) ? RJ_MIB : 2 * RJ_KIB;
    store->checkpoint_bytes = 32 * RJ_KIB << below(6);
    narrate("plan \"%s\"", plan);
}

void world_tally_disk(struct rj_test_disk *disk)
{
    struct rj_test_disk_usage usage = rj_test_disk_usage(disk);
    tally.holes += usage.punches;
    tally.other_failures += usage.failed_calls - usage.failed_queued_writes;
    world.trace = rj_mix(world.trace + usage.operations);
}

void world_end(void)
{
    rj_test_broker_destroy(world.broker);
    for (struct allocation *first; (first = world.allocations) != NULL;) {
        world.allocations = first->next;
        free(first);
    }
}

struct moment moment_now(void)
{
    world.now.tick++;
    world.now.ms = world.broker->now.mono_ns / RJ_NS_PER_MS;
    world.now.wall_ms = world.broker->now.wall_ms;
    return world.now;
}

void note(struct rj_slice bytes)
{
    world.trace = rj_mix(world.trace + world.broker->now.mono_ns) ^ rj_checksum(0, bytes);
}

RJ_PRINTF(1, 0) static void print_line(const char *format, va_list args)
{
    (void)fprintf(stderr, "run %u, %" PRIu64 " ms: ", world.now.run,
                  world.broker->now.mono_ns / RJ_NS_PER_MS);
    (void)vfprintf(stderr, format, args);
    (void)fputc('\n', stderr);
}

void narrate(const char *format, ...)
{
    if (world.verbose) {
        va_list args;
        va_start(args, format);
        print_line(format, args);
        va_end(args);
    }
}

void breach(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    (void)fprintf(stderr, "BREACH in seed %" PRIu64 ", ", world.seed);
    print_line(format, args);
    va_end(args);
    abort();
}

void *allocate(size_t bytes)
{
    struct allocation *allocation = rj_test_zeroed(sizeof *allocation + bytes);
    allocation->next = world.allocations;
    world.allocations = allocation;
    return allocation->data;
}

void grow(void *items_at, size_t *capacity, size_t item_bytes)
{
    struct rj_slice old = {.len = *capacity * item_bytes};
    memcpy((void *)&old.data, items_at, sizeof old.data);
    *capacity = rj_max(16, 2 * *capacity);
    uint8_t *items = allocate(*capacity * item_bytes);
    (void)rj_slice_copy(items, old);
    memcpy(items_at, (void *)&items, sizeof items);
}
