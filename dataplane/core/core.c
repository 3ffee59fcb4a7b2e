#include "dataplane/core/core.h"

#include "dataplane/dispatch/dispatcher.h"
#include "dataplane/dispatch/slow_lane.h"
#include "store/log/writer.h"

/* What one poll of the network brought is worked off while it is still in the cache, in bursts that
 * are too. Only then are replies sent and writes submitted, unless it takes this many rounds. */
enum {
    MAX_ROUNDS = 16,
    MAX_POLLS = 4, /* Of a transport that brings less at a time than makes a good disk write. */
};

enum rj_err rj_core_start(struct rj_core *core, struct rj_transport *transport,
                          struct rj_disk_queue *queue, struct rj_time now)
{
    core->earlier = core->later = (struct rj_busy_reading){.at_ns = now.mono_ns};
    if (core->dispatcher != NULL) {
        rj_shard_set_queue(rj_dispatcher_station(core->dispatcher)->shard, queue);
    }
    if (core->writer != NULL) {
        rj_writer_set_queue(core->writer, queue);
    }
    return core->io != NULL ? rj_io_start(core->io, transport, now) : RJ_OK;
}

static void note_stopped(struct rj_core *core, bool *stopped, _Atomic unsigned *running)
{
    struct rj_plant *plant = &core->dataplane->plant;
    *stopped = true;
    atomic_fetch_sub(running, 1);
    for (unsigned i = 0; i < plant->settings.core_count; i++) {
        rj_doorbell_ring(&plant->bells[i]);
    }
}

static void stop_roles(struct rj_core *core)
{
    struct rj_dataplane *dataplane = core->dataplane;
    if (core->io != NULL && !core->io_stopped && rj_io_has_stopped(core->io)) {
        note_stopped(core, &core->io_stopped, &dataplane->running_ios);
    }
    if (core->dispatcher != NULL && !core->dispatcher_stopped &&
        atomic_load(&dataplane->running_ios) == 0 &&
        rj_shard_is_settled(rj_dispatcher_station(core->dispatcher)->shard)) {
        note_stopped(core, &core->dispatcher_stopped, &dataplane->running_dispatchers);
    }
    if (dataplane->plant.settings.cores[core->number].write && !core->writer_stopped) {
        if (core->writer != NULL) { /* A follower has none. */
            rj_writer_hurry(core->writer);
        }
        if (atomic_load(&dataplane->running_dispatchers) == 0 &&
            (core->writer == NULL || rj_writer_is_settled(core->writer))) {
            rj_slow_lane_stop(dataplane->plant.slow_lane);
            note_stopped(core, &core->writer_stopped, &dataplane->running_writers);
        }
    }
}

static unsigned step_writer(struct rj_core *core, struct rj_time now)
{
    return core->writer != NULL && !core->writer_stopped ? rj_writer_step(core->writer, now) : 0;
}

static unsigned step_dispatcher(struct rj_core *core, struct rj_time now)
{
    return core->dispatcher != NULL && !core->dispatcher_stopped
               ? rj_dispatcher_step(core->dispatcher, now)
               : 0;
}

unsigned rj_core_turn(struct rj_core *core, struct rj_time now)
{
    struct rj_io *io = core->io;
    rj_counter_add(&core->turns, 1);
    if (atomic_load_explicit(&core->dataplane->plant.stopping, memory_order_relaxed)) {
        stop_roles(core);
    }
    unsigned work = io != NULL ? rj_io_begin_turn(io, now) : 0;
    work += step_writer(core, now);
    for (unsigned round = 0, polls = 1, read = 1; read > 0 && round < MAX_ROUNDS; round++) {
        read = io != NULL ? rj_io_read(io) : 0;
        work += read + step_dispatcher(core, now);
        work += io != NULL ? rj_io_write(io) : 0;
        if (read == 0 && io != NULL && polls++ < MAX_POLLS) {
            read = rj_io_receive_more(io);
        }
    }
    work += step_writer(core, now);
    if (io != NULL) {
        rj_io_finish_turn(io);
    }
    return work;
}

uint64_t rj_core_prepare_sleep(struct rj_core *core, struct rj_time now)
{
    uint64_t deadline_ns = core->io != NULL ? rj_io_prepare_sleep(core->io, now) : RJ_NEVER;
    if (core->dispatcher != NULL && !core->dispatcher_stopped) {
        deadline_ns = rj_min(deadline_ns, rj_dispatcher_deadline_ns(core->dispatcher));
    }
    if (core->writer != NULL && !core->writer_stopped) {
        deadline_ns = rj_min(deadline_ns, rj_writer_deadline_ns(core->writer));
    }
    bool stopping = atomic_load(&core->dataplane->plant.stopping);
    return stopping ? rj_min(deadline_ns, now.mono_ns + RJ_NS_PER_MS) : deadline_ns;
}

bool rj_core_is_done(const struct rj_core *core)
{
    return atomic_load_explicit(&core->dataplane->running_writers, memory_order_acquire) == 0;
}
