/* Times the I/O role and a dispatcher with the log's writer, each on a pinned thread of its own,
 * under pipelined sends. The network is memory and the disk does nothing, so what is left is the
 * roles' own work and the cost of crossing between the cores. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "dataplane/core/core.h"
#include "perf/micro/null_disk.h"
#include "perf/micro/replay_transport.h"
#include "store/os/clock.h"

#define WARM_UP_NS (300 * RJ_NS_PER_MS)
#define MEASURE_NS RJ_NS_PER_S

enum {
    IO,
    DISPATCHER,
    ROLES
};

struct thread {
    pthread_t id;
    struct rj_core *core;
    struct rj_null_disk_queue queue;
} RJ_CACHE_ALIGNED;

struct bench {
    struct thread threads[ROLES];
    struct rj_doorbell janitor_bell;
    struct rj_store *store;
    struct rj_dataplane *dataplane;
};

struct reading {
    struct rj_sample_sink sink;
    uint64_t at_ns;
    uint64_t busy_ns[ROLES];
    double sends;
    double refused;
};

static const struct rj_store_settings store_settings = {
    .shard_count = 1,
    .segment_bytes = RJ_GIB,
    .buffer_bytes = 64 * RJ_MIB,
    .cache_bytes = 64 * RJ_MIB,
    .index_bytes = 32 * RJ_MIB,
    .queue_bytes = 40 * RJ_MIB,
    .catalog_bytes = 16 * RJ_MIB,
    .retention_ms = 3600000,
    .group_patience_ms = 3600000,
    .checkpoint_bytes = 64 * RJ_GIB,
    .max_topics = 16,
    .max_groups = 16,
};

static const struct rj_dataplane_settings dataplane_settings = {
    .core_count = ROLES,
    .cores = {[IO] = {.io = true}, [DISPATCHER] = {.dispatch = true, .write = true}},
    .slow_workers = 1,
    .listener_count = 1,
    .listeners = {{.service = RJ_SERVICE_BROKER, .broker.port = 10911, .io_mask = 1}},
    .admission.max_connections = 16,
    .io_pool_bytes = 64 * RJ_MIB,
    .reply_pool_bytes = 64 * RJ_MIB,
    .max_requests = 32768,
    .broker = {.name = "broker-a",
               .cluster = "DefaultCluster",
               .auto_create_topics = true,
               .default_queues = 16,
               .max_body_bytes = 4 * RJ_MIB,
               .delay_level_count = 1},
};

static void check(bool succeeded, const char *what)
{
    if (!succeeded) {
        (void)fprintf(stderr, "roles_bench: %s\n", what);
        exit(EXIT_FAILURE);
    }
}

static void *run_core(void *argument)
{
    struct thread *thread = argument;
    struct rj_core *core = thread->core;
    struct rj_rcu *rcu = rj_store_catalog(core->dataplane->plant.store)->rcu;
    rj_rcu_online(rcu, core->number);
    for (struct rj_time now = rj_clock_read(); !rj_core_is_done(core);) {
        rj_doorbell_reset(core->bell);
        unsigned work = rj_null_disk_queue_step(&thread->queue) + rj_core_turn(core, now);
        rj_rcu_quiesce(rcu, core->number);
        uint64_t started_ns = now.mono_ns;
        now = rj_clock_read();
        rj_counter_add(&core->busy_ns, work > 0 ? now.mono_ns - started_ns : 0);
    }
    rj_rcu_offline(rcu, core->number);
    return NULL;
}

/* On the first CPU from `*cpu` on that the process may use. */
static void start_pinned(struct thread *thread, int *cpu)
{
    cpu_set_t cpus;
    check(sched_getaffinity(0, sizeof cpus, &cpus) == 0 && CPU_COUNT(&cpus) >= ROLES,
          "it needs two CPUs");
    while (!CPU_ISSET(*cpu, &cpus)) {
        ++*cpu;
    }
    CPU_ZERO(&cpus);
    CPU_SET(*cpu, &cpus);
    ++*cpu;
    pthread_attr_t attributes;
    check(pthread_attr_init(&attributes) == 0 &&
              pthread_attr_setaffinity_np(&attributes, sizeof cpus, &cpus) == 0 &&
              pthread_create(&thread->id, &attributes, run_core, thread) == 0,
          "cannot start a pinned thread");
    (void)pthread_attr_destroy(&attributes);
}

static void keep_house(struct bench *bench)
{
    rj_doorbell_reset(&bench->janitor_bell);
    if (rj_store_maintain(bench->store, rj_clock_read()) == 0) {
        rj_doorbell_wait(&bench->janitor_bell, 50);
    }
}

static void take_sample(struct rj_sample_sink *sink, const struct rj_sample *sample)
{
    struct reading *reading = RJ_CONTAINER_OF(sink, struct reading, sink);
    reading->sends += strcmp(sample->name, "ramjet_requests_total") == 0 ? sample->value : 0;
    reading->refused +=
        strcmp(sample->name, "ramjet_requests_refused_total") == 0 ? sample->value : 0;
}

static struct reading read_after(struct bench *bench, uint64_t delay_ns)
{
    for (uint64_t end_ns = rj_clock_read().mono_ns + delay_ns; rj_clock_read().mono_ns < end_ns;) {
        keep_house(bench);
    }
    struct reading reading = {.sink = {take_sample}, .at_ns = rj_clock_read().mono_ns};
    for (unsigned i = 0; i < ROLES; i++) {
        reading.busy_ns[i] = rj_counter_read(&bench->threads[i].core->busy_ns);
    }
    rj_dataplane_collect(bench->dataplane, &reading.sink);
    return reading;
}

static void measure(size_t body_bytes)
{
    struct bench bench = {0};
    check(rj_doorbell_init(&bench.janitor_bell) == RJ_OK &&
              rj_store_open(&store_settings, rj_null_disk(), 1, rj_clock_read(), &bench.store) ==
                  RJ_OK &&
              rj_dataplane_create(&dataplane_settings, bench.store, &bench.dataplane) == RJ_OK,
          "cannot start the broker");
    rj_store_set_janitor_bell(bench.store, &bench.janitor_bell);
    struct rj_transport *transport =
        rj_replay_transport_create(&rj_io_events, bench.dataplane->cores[IO].io, body_bytes);
    for (unsigned i = 0; i < ROLES; i++) {
        struct thread *thread = &bench.threads[i];
        thread->core = &bench.dataplane->cores[i];
        rj_null_disk_queue_init(&thread->queue);
        check(rj_core_start(thread->core, transport, &thread->queue.queue, rj_clock_read()) ==
                  RJ_OK,
              "cannot start a core");
    }
    for (int i = 0, cpu = 0; i < ROLES; i++) {
        start_pinned(&bench.threads[i], &cpu);
    }

    struct reading from = read_after(&bench, WARM_UP_NS);
    struct reading to = read_after(&bench, MEASURE_NS);
    double sends = to.sends - from.sends;
    check(sends > 0 && to.refused == 0, "the sends were not stored");
    (void)printf("%6zu B %12.0f %12.0f %18.0f\n", body_bytes,
                 sends * RJ_NS_PER_S / (double)(to.at_ns - from.at_ns),
                 (double)(to.busy_ns[IO] - from.busy_ns[IO]) / sends,
                 (double)(to.busy_ns[DISPATCHER] - from.busy_ns[DISPATCHER]) / sends);

    rj_dataplane_stop(bench.dataplane);
    while (!rj_core_is_done(bench.threads[IO].core)) {
        keep_house(&bench);
    }
    for (unsigned i = 0; i < ROLES; i++) {
        (void)pthread_join(bench.threads[i].id, NULL);
    }
    transport->destroy(transport);
    rj_dataplane_destroy(bench.dataplane);
    rj_store_close(bench.store);
    rj_doorbell_fini(&bench.janitor_bell);
}

int main(void)
{
    (void)printf("%8s %12s %12s %18s\n", "body", "sends/s", "I/O ns/send", "dispatcher ns/send");
    measure(1024);
    measure(128);
    return EXIT_SUCCESS;
}
