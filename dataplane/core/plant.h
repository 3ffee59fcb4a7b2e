/* What the roles of one data plane share. Fixed before they run, but for the atomic members. */
#pragma once
#include "dataplane/core/beacons.h"
#include "dataplane/core/errand.h"
#include "dataplane/core/hooks.h"
#include "dataplane/core/link.h"
#include "store/store.h"

struct rj_plant {
    struct rj_dataplane_settings settings;
    struct rj_store *store;
    struct rj_admission *admission;
    struct rj_turnstile *turnstile;
    struct rj_access *access;
    struct rj_slow_lane *slow_lane;
    struct rj_rocketmq *rocketmq;
    struct rj_kafka *kafka;
    struct rj_stomp *stomp;
    struct rj_hooks hooks;
    struct rj_traffic *traffic;       /* By dispatcher. */
    struct rj_stopwatch *stopwatches; /* By I/O role. */

    unsigned io_count;
    unsigned dispatcher_count;
    struct rj_io *ios[RJ_MAX_CORES];
    struct rj_web *webs[RJ_MAX_CORES]; /* The I/O roles' own. */
    struct rj_dispatcher *dispatchers[RJ_MAX_CORES];
    struct rj_doorbell bells[RJ_MAX_CORES]; /* By core. */
    struct rj_doorbell *io_bells[RJ_MAX_CORES];
    struct rj_doorbell *dispatcher_bells[RJ_MAX_CORES];
    /* One from each I/O role and dispatcher to each dispatcher, and one back to each I/O role. */
    struct rj_link *links;
    size_t link_count;

    struct rj_beacons beacons;
    struct rj_errands errands;
    RJ_CACHE_ALIGNED _Atomic bool stopping;
    _Atomic bool halting;          /* The stop waits for no client. */
    _Atomic uint64_t hungry_at_ns; /* When a request last waited for memory, or 0. */
};

static inline struct rj_link *rj_plant_inbound(const struct rj_plant *plant, unsigned io,
                                               unsigned dispatcher)
{
    return &plant->links[io * plant->dispatcher_count + dispatcher];
}

static inline struct rj_link *rj_plant_outbound(const struct rj_plant *plant, unsigned dispatcher,
                                                unsigned io)
{
    return rj_plant_inbound(plant, plant->io_count + io, dispatcher);
}

static inline struct rj_link *rj_plant_between(const struct rj_plant *plant, unsigned from,
                                               unsigned to)
{
    return rj_plant_inbound(plant, 2 * plant->io_count + from, to);
}

/* What a dispatcher's pool has for replies. The rest of its share is for copies of frames. */
static inline uint64_t rj_plant_reply_bytes(const struct rj_plant *plant)
{
    return plant->settings.reply_pool_bytes / 4 * 3;
}

/* Tells the I/O roles to look for connections that sit on replies. */
static inline void rj_plant_note_hunger(struct rj_plant *plant, struct rj_time now)
{
    atomic_store_explicit(&plant->hungry_at_ns, now.mono_ns, memory_order_relaxed);
}
