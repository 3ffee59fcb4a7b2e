#include "dataplane/stomp/stomp.h"

#include <stdlib.h>

#include "codec/base/siphash.h"
#include "codec/stomp/extent.h"
#include "dataplane/core/standing.h"
#include "dataplane/io/io.h"
#include "dataplane/stomp/feed.h"
#include "dataplane/stomp/table.h"
#include "dataplane/stomp/transaction.h"

#define CONNECT_WITHIN_NS (30 * RJ_NS_PER_S)

static enum rj_err create(struct rj_plant *plant)
{
    struct rj_stomp *stomp = plant->stomp = aligned_alloc(RJ_CACHE_LINE_BYTES, sizeof *stomp);
    if (stomp == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    memset(stomp, 0, sizeof *stomp);
    const struct rj_catalog *catalog = rj_store_catalog(plant->store);
    stomp->members.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    stomp->nobody.protocol = &rj_stomp_protocol;
    stomp->run =
        rj_siphash(catalog->by_id.seed, 3, &(uint64_t){rj_store_committed(plant->store)}, 1);
    stomp->stamp = rj_siphash(stomp->run, 0, NULL, 0);
    stomp->newest_id = catalog->next_id - 1;
    stomp->was_aside = rj_plant_is_replicated(plant);
    for (unsigned i = 0; i < RJ_MAX_CORES; i++) {
        stomp->readers[i].record = rj_builder_growing();
        stomp->roles[i].stomp = stomp;
        stomp->roles[i].seen_id = stomp->newest_id;
        TAILQ_INIT(&stomp->roles[i].large);
        TAILQ_INIT(&stomp->roles[i].sweepers);
    }
    return RJ_OK;
}

static void destroy(struct rj_plant *plant)
{
    for (unsigned i = 0; plant->stomp != NULL && i < RJ_MAX_CORES; i++) {
        rj_inflater_fini(&plant->stomp->readers[i].inflater);
        rj_builder_fini(&plant->stomp->readers[i].record);
        free(plant->stomp->roles[i].transients.items);
    }
    free(plant->stomp);
}

static uint64_t tend(struct rj_station *at)
{
    struct rj_stomp *stomp = at->plant->stomp;
    if (at->number != RJ_COORDINATOR) {
        return RJ_NEVER;
    }
    bool stands = rj_plant_standing(at->plant) == RJ_OK;
    for (unsigned i = 0; RJ_UNLIKELY(stands && stomp->was_aside) && i < at->plant->io_count; i++) {
        rj_doorbell_ring(at->plant->io_bells[i]);
    }
    stomp->was_aside = !stands;
    if (stands) {
        rj_stomp_announce(at);
    }
    return RJ_NEVER;
}

static uint64_t sum_over_roles(const struct rj_plant *plant, size_t counter_at)
{
    uint64_t sum = 0;
    for (unsigned i = 0; i < plant->io_count; i++) {
        sum += rj_counter_read(
            (const struct rj_counter *)((const char *)&plant->stomp->roles[i] + counter_at));
    }
    return sum;
}

static void collect(const struct rj_plant *plant, struct rj_sample_sink *sink)
{
#define X(member, name, help) \
    rj_sample_put(sink, name, help, sum_over_roles(plant, offsetof(struct rj_stomp_role, member)));
    RJ_STOMP_COUNTERS(X)
#undef X
}

static enum rj_err decode(struct rj_request *req, int32_t *opaque)
{
    (void)opaque;
    const struct rj_stomp_session *session = *rj_stomp_session_at(req->peer);
    rj_stomp_decode(rj_request_frame(req), session != NULL ? session->version : RJ_STOMP_1_0,
                    &req->stomp);
    req->stomp_in_session = session != NULL;
    req->oneway = false;
    req->row = rj_stomp_row(req->stomp.command);
    return RJ_OK;
}

/* A transaction with a hole in it must not commit. */
static void spoil_if_refused(struct rj_request *req)
{
    if (RJ_UNLIKELY(req->failed) && req->stomp.command != RJ_STOMP_BEGIN) {
        struct rj_stomp_transaction *transaction =
            rj_stomp_transaction_of(*rj_stomp_session_at(req->peer), &req->stomp);
        if (transaction != NULL) {
            transaction->spoilt = true;
        }
    }
}

static uint64_t schedule(struct rj_station *at, struct rj_request *req)
{
    uint64_t path = rj_stomp_schedule(at, req);
    spoil_if_refused(req);
    return path;
}

static void rebase(struct rj_request *req)
{
    rj_stomp_rebase(&req->stomp, req->frame);
}

static void refuse(struct rj_station *at, struct rj_request *req, enum rj_err err, const char *why)
{
    (void)err;
    (void)rj_stomp_refuse(at, req, "%s", why);
    if (at->shard == NULL) {
        spoil_if_refused(req);
    }
}

static bool serves_aside(struct rj_station *at, struct rj_request *req, enum rj_err standing)
{
    char text[RJ_EXCUSE_BYTES];
    req->closes = true;
    refuse(at, req, standing, rj_excuse(at->plant, req->peer, standing, text));
    return false;
}

static unsigned step(struct rj_station *at)
{
    struct rj_stomp_role *role = rj_stomp_role_of(at);
    role->at = at;
    rj_stomp_tend_sessions(role);
    if (rj_plant_standing(at->plant) != RJ_OK) {
        return rj_stomp_tend_feeds(role);
    }
    return rj_stomp_greet_topics(role) + rj_stomp_sweep_topics(role) +
           rj_stomp_tend_transients(role) + rj_stomp_tend_feeds(role);
}

static uint64_t deadline_ns(struct rj_station *at)
{
    const struct rj_stomp_role *role = rj_stomp_role_of(at);
    if (role->at == NULL || rj_stomp_feeds_are_due(role) || !TAILQ_EMPTY(&role->sweepers)) {
        return 0;
    }
    return rj_min(LIST_EMPTY(&role->sessions) ? RJ_NEVER : role->beat_at_ns,
                  rj_plant_standing(at->plant) == RJ_OK ? rj_stomp_transients_deadline_ns(role)
                                                        : RJ_NEVER);
}

static bool is_home(const struct rj_station *at)
{
    return rj_stomp_role_of(at)->away_count == 0;
}

/* With the sessions gone, each job ends when it is told that it is home. */
static void abandon(struct rj_station *at)
{
    struct rj_stomp_role *role = rj_stomp_role_of(at);
    role->is_abandoned = true;
    while (!LIST_EMPTY(&role->sessions)) {
        rj_stomp_end_session(LIST_FIRST(&role->sessions)->peer);
    }
    while (!LIST_EMPTY(&role->away)) {
        struct rj_request *req = &LIST_FIRST(&role->away)->req;
        rj_request_drop_reply(req);
        req->cleanup(req);
    }
}

static void on_drained(struct rj_station *at, struct rj_peer *peer)
{
    (void)at;
    if (*rj_stomp_session_at(peer) != NULL) {
        rj_stomp_unblock(*rj_stomp_session_at(peer));
    }
}

const struct rj_protocol rj_stomp_protocol = {
    .name = "stomp",
    .row = rj_stomp_row,
    .create = create,
    .destroy = destroy,
    .tend = tend,
    .collect = collect,
    .list_clients = rj_stomp_list_clients,
    .resident = &(const struct rj_resident){step, deadline_ns, is_home, abandon, on_drained,
                                            CONNECT_WITHIN_NS},
    .gap = rj_stomp_gap_bytes,
    .measure = rj_stomp_frame_bytes,
    .decode = decode,
    .describe = rj_stomp_describe,
    .schedule = schedule,
    .end_session = rj_stomp_end_session,
    .rebase = rebase,
    .refuse = refuse,
    .serves_aside = serves_aside,
};
