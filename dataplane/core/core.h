/* One thread's roles, and the turn in which it steps them. The loop around it supplies the clock,
 * the transport and the disk, so the same turn runs on a pinned core and in a test. */
#pragma once
#include <pthread.h>

#include "dataplane/core/plant.h"
#include "dataplane/dataplane.h"
#include "dataplane/io/io.h"

struct rj_core {
    struct rj_dataplane *dataplane;
    unsigned number;
    struct rj_doorbell *bell;
    /* NULL for the roles that it lacks. */
    struct rj_io *io;
    struct rj_dispatcher *dispatcher;
    struct rj_writer *writer;
    bool io_stopped;
    bool dispatcher_stopped;
    bool writer_stopped;

    struct rj_counter turns;
    struct rj_counter busy_ns;
    struct rj_counter sleeps;
    /* For the idle ratio, under the data plane's lock. */
    struct rj_busy_reading {
        uint64_t at_ns;
        uint64_t busy_ns;
    } earlier, later;
} RJ_CACHE_ALIGNED;

struct rj_dataplane {
    struct rj_plant plant;
    struct rj_port *port; /* Or NULL. */
    struct rj_core cores[RJ_MAX_CORES];
    /* Roles stop in this order, each kind once the one before has. */
    _Atomic unsigned running_ios;
    _Atomic unsigned running_dispatchers;
    _Atomic unsigned running_writers;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    unsigned started_count;
    bool start_failed;
};

/* Each core calls it once, and rj_dataplane_wait_ready waits for them all. */
void rj_dataplane_note_started(struct rj_dataplane *dataplane, bool succeeded);

/* Both are borrowed. `transport` is for the I/O role, if it has one, and was created with
 * rj_io_events. Failures are reported. */
RJ_MUST_USE enum rj_err rj_core_start(struct rj_core *core, struct rj_transport *transport,
                                      struct rj_disk_queue *queue, struct rj_time now);

/* The time for the transport's events that come before the next turn. */
static inline void rj_core_set_time(struct rj_core *core, struct rj_time now)
{
    if (core->io != NULL) {
        rj_io_station(core->io)->now = now;
    }
}

/* Steps every role. Returns how much they did. The caller is an online RCU reader. */
unsigned rj_core_turn(struct rj_core *core, struct rj_time now);
/* After a turn with no work: when the next one is due, unless the core is woken. */
uint64_t rj_core_prepare_sleep(struct rj_core *core, struct rj_time now);
/* True once every role of every core has stopped. */
bool rj_core_is_done(const struct rj_core *core);
