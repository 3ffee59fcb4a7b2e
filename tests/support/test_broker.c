#include "tests/support/test_broker.h"

#include <stdlib.h>

#include "dataplane/dispatch/dispatcher.h"
#include "dataplane/dispatch/slow_lane.h"
#include "tests/support/test_peer.h"
#include "tests/support/test_time.h"

#define MAINTAIN_EVERY_NS RJ_NS_PER_S
#define STOP_PATIENCE_MS 10000
/* More steps than this at one instant can only be a busy loop. */
#define MAX_STEPS 1000000

static struct rj_listener_settings listener_on(enum rj_service service, uint16_t port)
{
    return (struct rj_listener_settings){
        .service = service,
        .bind = {.port = port, .ip_bytes = 4},
        .broker.port = RJ_TEST_BROKER_PORT,
    };
}

static struct rj_dataplane_settings smallest_settings(void)
{
    return (struct rj_dataplane_settings){
        .slow_workers = 1,
        .listener_count = 2,
        .stomp = {.heartbeat_grace = 3, .max_deliveries = 16, .session_patience_ms = 3600000},
        .listeners = {listener_on(RJ_SERVICE_NAMESERVER, RJ_TEST_NAMESERVER_PORT),
                      listener_on(RJ_SERVICE_BROKER, RJ_TEST_BROKER_PORT)},
        .admission.max_connections = 1000,
        .receive_bytes = 4 * RJ_MIB,
        .io_pool_bytes = 32 * RJ_MIB,
        .reply_pool_bytes = 16 * RJ_MIB,
        .member_bytes = 64 * RJ_MIB,
        .max_subscribers = 200000,
        .max_requests = 4096,
        .broker = {.name = "broker-a",
                   .cluster = "DefaultCluster",
                   .auto_create_topics = true,
                   .auto_create_groups = true,
                   .default_queues = 8,
                   .max_body_bytes = 4 * RJ_MIB,
                   .young_queue_ms = 600000,
                   .transaction_timeout_ms = 6000,
                   .transaction_check_interval_ms = 30000,
                   .transaction_max_checks = 15,
                   .delay_level_count = 6,
                   .delay_levels_ms = {1000, 5000, 10000, 30000, 60000, 120000}},
    };
}

struct rj_test_broker *rj_test_broker_create(uint64_t seed, const char *plan)
{
    struct rj_test_broker *broker = aligned_alloc(_Alignof(struct rj_test_broker), sizeof *broker);
    RJ_ASSERT(broker != NULL);
    *broker = (struct rj_test_broker){
        .settings = smallest_settings(),
        .store_settings = rj_test_store_settings(),
        .now = RJ_TEST_START_TIME,
        .random = {seed},
        .disk = rj_test_disk_create(seed),
    };
    for (unsigned i = 0; i < RJ_TEST_MAX_CORES; i++) {
        broker->cores[i].queue = rj_test_disk_add_queue(broker->disk);
    }
    rj_test_broker_set_plan(broker, plan);
    rj_test_capture_reports();
    return broker;
}

void rj_test_broker_destroy(struct rj_test_broker *broker)
{
    if (broker->dataplane != NULL) {
        rj_test_broker_close(broker);
    }
    rj_test_disk_destroy(broker->disk);
    free(broker);
}

void rj_test_broker_set_plan(struct rj_test_broker *broker, const char *plan)
{
    struct rj_dataplane_settings *settings = &broker->settings;
    unsigned io_count = 0;
    memset(settings->cores, 0, sizeof settings->cores);
    settings->core_count = 1;
    broker->store_settings.shard_count = 0;
    for (const char *letter = plan; *letter != '\0'; letter++) {
        RJ_ASSERT(settings->core_count <= RJ_TEST_MAX_CORES && strchr("idw ", *letter) != NULL);
        struct rj_core_roles *roles = &settings->cores[settings->core_count - 1];
        roles->io |= *letter == 'i';
        roles->dispatch |= *letter == 'd';
        roles->write |= *letter == 'w';
        io_count += *letter == 'i';
        broker->store_settings.shard_count += *letter == 'd';
        settings->core_count += *letter == ' ';
    }
    for (unsigned i = 0; i < RJ_MAX_LISTENERS; i++) {
        settings->listeners[i].io_mask = (UINT64_C(1) << io_count) - 1;
    }
}

static unsigned core_count(const struct rj_test_broker *broker)
{
    return broker->dataplane->plant.settings.core_count;
}

void rj_test_broker_serve(struct rj_test_broker *broker, struct rj_store *store)
{
    RJ_ASSERT(broker->dataplane == NULL);
    broker->store = store;
    rj_store_set_janitor_bell(broker->store, &broker->janitor_bell);
    enum rj_err err = rj_dataplane_create(&broker->settings, broker->store, &broker->dataplane);
    RJ_ASSERT(err == RJ_OK);
    broker->janitor = broker->slow_lane = (struct rj_test_thread){0};
    for (unsigned i = 0; i < core_count(broker); i++) {
        struct rj_core *core = &broker->dataplane->cores[i];
        struct rj_test_thread *thread = &broker->cores[i];
        *thread = (struct rj_test_thread){
            .transport =
                core->io != NULL ? rj_test_transport_create(&rj_io_events, core->io) : NULL,
            .queue = thread->queue,
        };
        err = rj_core_start(core, thread->transport, thread->queue, broker->now);
        RJ_ASSERT(err == RJ_OK);
    }
}

enum rj_err rj_test_broker_try_start(struct rj_test_broker *broker)
{
    struct rj_store *store = NULL;
    enum rj_err err = rj_store_open(&broker->store_settings, rj_test_disk_interface(broker->disk),
                                    rj_random_next(&broker->random), broker->now, &store);
    if (err == RJ_OK) {
        rj_test_broker_serve(broker, store);
    }
    return err;
}

void rj_test_broker_start(struct rj_test_broker *broker)
{
    enum rj_err err = rj_test_broker_try_start(broker);
    RJ_ASSERT(err == RJ_OK);
}

static bool is_done(void *broker)
{
    return rj_core_is_done(((struct rj_test_broker *)broker)->dataplane->cores);
}

void rj_test_broker_stop(struct rj_test_broker *broker)
{
    rj_dataplane_stop(broker->dataplane);
    bool stopped = rj_test_broker_run_until(broker, is_done, broker, STOP_PATIENCE_MS);
    RJ_ASSERT(stopped);
}

void rj_test_broker_close(struct rj_test_broker *broker)
{
    /* With the disk off a stop leaves no trace, and it takes the roles apart. */
    bool crashed = rj_test_disk_is_off(broker->disk);
    rj_test_disk_stall(broker->disk, false);
    rj_test_peers_break(broker->peers);
    broker->janitor.paused = broker->slow_lane.paused = false;
    for (unsigned i = 0; i < core_count(broker); i++) {
        broker->cores[i].paused = false;
    }
    struct rj_time now = broker->now;
    rj_test_broker_stop(broker);
    broker->now = crashed ? now : broker->now;

    for (unsigned i = 0; i < broker->dataplane->plant.io_count; i++) {
        rj_io_finish(broker->dataplane->plant.ios[i]);
    }
    for (unsigned i = 0; i < core_count(broker); i++) {
        struct rj_transport *transport = broker->cores[i].transport;
        if (transport != NULL) {
            transport->destroy(transport);
        }
    }
    rj_test_peers_destroy(broker->peers);
    rj_dataplane_destroy(broker->dataplane);
    rj_store_close(broker->store);
    broker->peers = NULL;
    broker->dataplane = NULL;
    broker->store = NULL;
    RJ_ASSERT(rj_test_disk_usage(broker->disk).open_files == 0);
    if (crashed || rj_test_disk_is_off(broker->disk)) {
        rj_test_disk_restart(broker->disk);
    }
}

static bool is_awake(const struct rj_test_broker *broker, const struct rj_test_thread *thread,
                     const struct rj_doorbell *bell)
{
    uint64_t now_ns = broker->now.mono_ns;
    return thread->deadline_ns <= now_ns || atomic_load(&bell->state) == RJ_DOORBELL_RUNG ||
           (thread->transport != NULL &&
            thread->transport->prepare_sleep(thread->transport, now_ns) <= now_ns);
}

static bool step_core(struct rj_test_broker *broker, unsigned number, bool unasked)
{
    struct rj_core *core = &broker->dataplane->cores[number];
    struct rj_test_thread *thread = &broker->cores[number];
    if (thread->paused || rj_core_is_done(core) ||
        !(unasked || is_awake(broker, thread, core->bell))) {
        return false;
    }
    struct rj_rcu *rcu = rj_store_catalog(broker->store)->rcu;
    rj_doorbell_reset(core->bell);
    rj_rcu_online(rcu, number);
    thread->turns++;
    thread->deadline_ns =
        rj_core_turn(core, broker->now) > 0 ? 0 : rj_core_prepare_sleep(core, broker->now);
    rj_rcu_offline(rcu, number);
    return true;
}

static bool step_disk(struct rj_test_broker *broker, unsigned number)
{
    struct rj_test_thread *thread = &broker->cores[number];
    if (thread->paused || is_done(broker) || !rj_test_disk_step_queue(thread->queue)) {
        return false;
    }
    thread->deadline_ns = 0;
    return true;
}

static bool step_janitor(struct rj_test_broker *broker)
{
    struct rj_test_thread *thread = &broker->janitor;
    if (thread->paused || !is_awake(broker, thread, &broker->janitor_bell)) {
        return false;
    }
    rj_doorbell_reset(&broker->janitor_bell);
    thread->turns++;
    thread->deadline_ns = rj_store_maintain(broker->store, broker->now) > 0
                              ? 0
                              : broker->now.mono_ns + MAINTAIN_EVERY_NS;
    return true;
}

static bool step_slow_lane(struct rj_test_broker *broker)
{
    bool worked = !broker->slow_lane.paused &&
                  rj_slow_lane_step(broker->dataplane->plant.slow_lane, broker->now);
    broker->slow_lane.turns += worked;
    return worked;
}

bool rj_test_broker_step(struct rj_test_broker *broker)
{
    unsigned choices = 2 * core_count(broker) + 2;
    unsigned first = (unsigned)rj_random_below(&broker->random, choices);
    for (unsigned i = 0; i < choices; i++) {
        unsigned choice = (first + i) % choices;
        unsigned number = choice / 2;
        bool stepped = false;
        if (number == core_count(broker)) {
            stepped = choice % 2 == 0 ? step_janitor(broker) : step_slow_lane(broker);
        } else {
            stepped = choice % 2 == 0 ? step_disk(broker, number)
                                      : step_core(broker, number, broker->spinning && i == 0);
        }
        if (stepped) {
            return true;
        }
    }
    return false;
}

void rj_test_broker_settle(struct rj_test_broker *broker)
{
    rj_test_broker_run_for(broker, 0);
}

void rj_test_broker_skip(struct rj_test_broker *broker, uint64_t ms)
{
    rj_test_time_move_to(&broker->now, broker->now.mono_ns + ms * RJ_NS_PER_MS);
}

uint64_t rj_test_broker_deadline_ns(struct rj_test_broker *broker)
{
    uint64_t deadline_ns = broker->janitor.paused ? RJ_NEVER : broker->janitor.deadline_ns;
    for (unsigned i = 0; i < core_count(broker) && !is_done(broker); i++) {
        const struct rj_test_thread *thread = &broker->cores[i];
        deadline_ns = rj_min(deadline_ns, thread->paused ? RJ_NEVER : thread->deadline_ns);
    }
    return deadline_ns;
}

bool rj_test_broker_run_until(struct rj_test_broker *broker, bool (*holds)(void *), void *context,
                              uint64_t patience_ms)
{
    uint64_t until_ns = broker->now.mono_ns + patience_ms * RJ_NS_PER_MS;
    for (unsigned steps = 0; !holds(context); steps++) {
        RJ_ASSERT(steps < MAX_STEPS);
        if (!rj_test_broker_step(broker)) {
            if (broker->now.mono_ns >= until_ns) {
                return false;
            }
            rj_test_time_move_to(&broker->now,
                                 rj_min(until_ns, rj_test_broker_deadline_ns(broker)));
            steps = 0;
        }
    }
    return true;
}

static bool never(void *context)
{
    (void)context;
    return false;
}

void rj_test_broker_run_for(struct rj_test_broker *broker, uint64_t ms)
{
    (void)!rj_test_broker_run_until(broker, never, NULL, ms);
}

struct sum {
    struct rj_sample_sink sink;
    const char *name;
    const char *label;
    uint64_t value;
    bool found;
};

static void add_sample(struct rj_sample_sink *sink, const struct rj_sample *sample)
{
    struct sum *sum = RJ_CONTAINER_OF(sink, struct sum, sink);
    if (strcmp(sample->name, sum->name) == 0 &&
        (sum->label == NULL || strcmp(sample->labels[0].value, sum->label) == 0)) {
        sum->value += (uint64_t)sample->value;
        sum->found = true;
    }
}

uint64_t rj_test_broker_metric(struct rj_test_broker *broker, const char *name, const char *label)
{
    struct sum sum = {.sink = {add_sample}, .name = name, .label = label};
    rj_store_collect(broker->store, &sum.sink);
    rj_dataplane_collect(broker->dataplane, &sum.sink);
    RJ_ASSERT(sum.found || label != NULL);
    return sum.value;
}

uint64_t rj_test_broker_pool_bytes(struct rj_test_broker *broker)
{
    const struct rj_plant *plant = &broker->dataplane->plant;
    uint64_t bytes = 0;
    for (unsigned i = 0; i < plant->io_count; i++) {
        bytes += rj_pool_used_bytes(rj_io_station(plant->ios[i])->pool);
    }
    for (unsigned i = 0; i < plant->dispatcher_count; i++) {
        bytes += rj_pool_used_bytes(rj_dispatcher_station(plant->dispatchers[i])->pool);
    }
    return bytes;
}

bool rj_test_broker_holds_nothing(struct rj_test_broker *broker)
{
    unsigned inputs = 0;
    for (unsigned i = 0; i < core_count(broker); i++) {
        struct rj_transport *transport = broker->cores[i].transport;
        inputs += transport != NULL ? rj_test_transport_held_inputs(transport) : 0;
    }
    return inputs == 0 && rj_test_broker_pool_bytes(broker) == 0 &&
           rj_test_broker_metric(broker, "ramjet_requests_in_flight", NULL) == 0;
}
