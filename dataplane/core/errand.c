#include "dataplane/core/errand.h"

#include <stdlib.h>

#include "dataplane/core/plant.h"
#include "dataplane/dispatch/dispatcher.h"
#include "dataplane/protocols.h"
#include "store/os/clock.h"

#define READER (RJ_MAX_RCU_READERS - 1)

void rj_errands_init(struct rj_errands *errands)
{
    (void)pthread_mutex_init(&errands->lock, NULL);
    (void)pthread_mutex_init(&errands->reader, NULL);
    (void)pthread_cond_init(&errands->ended, NULL);
    LIST_INIT(&errands->all);
}

static void destroy(struct rj_errands *errands, struct rj_errand *errand)
{
    LIST_REMOVE(errand, among_all);
    errands->count--;
    rj_request_clear(&errand->req);
    free(errand);
}

void rj_errands_fini(struct rj_errands *errands)
{
    for (struct rj_errand *errand = LIST_FIRST(&errands->all), *next; errand != NULL;
         errand = next) {
        next = LIST_NEXT(errand, among_all);
        destroy(errands, errand);
    }
    (void)pthread_cond_destroy(&errands->ended);
    (void)pthread_mutex_destroy(&errands->reader);
    (void)pthread_mutex_destroy(&errands->lock);
}

/* The address in the ids of the messages that it reads. */
static struct rj_address broker_address(const struct rj_dataplane_settings *settings,
                                        unsigned *of_listener)
{
    struct rj_address address = {.ip = {127, 0, 0, 1}, .ip_bytes = 4};
    for (unsigned i = 0; i < settings->listener_count; i++) {
        const struct rj_listener_settings *listener = &settings->listeners[i];
        if (listener->service == RJ_SERVICE_BROKER) {
            const struct rj_address *known =
                listener->broker.ip_bytes > 0 ? &listener->broker : &listener->bind;
            address = rj_address_is_wildcard(known) ? address : *known;
            address.port = listener->broker.port;
            *of_listener = i;
            break;
        }
    }
    return address;
}

struct rj_errand *rj_errand_create(struct rj_plant *plant, const struct rj_address *remote,
                                   struct rj_slice frame)
{
    struct rj_errand *errand = aligned_alloc(
        RJ_CACHE_LINE_BYTES, rj_align_up(sizeof *errand + frame.len, RJ_CACHE_LINE_BYTES));
    if (errand == NULL) {
        return NULL;
    }
    memset(errand, 0, sizeof *errand);
    (void)rj_slice_copy(errand->frame, frame);
    errand->plant = plant;
    errand->peer.remote = *remote;
    errand->peer.broker = broker_address(&plant->settings, &errand->peer.listener);
    errand->peer.service = RJ_SERVICE_BROKER;
    errand->peer.protocol = rj_protocol_of(RJ_SERVICE_BROKER);
    errand->req.peer = &errand->peer;
    errand->req.frame = frame.len > 0 ? errand->frame : NULL;
    errand->req.frame_bytes = (uint32_t)frame.len;
    errand->req.errand = true;

    struct rj_errands *errands = &plant->errands;
    (void)pthread_mutex_lock(&errands->lock);
    if (errands->count < RJ_MAX_ERRANDS) {
        errands->count++;
        LIST_INSERT_HEAD(&errands->all, errand, among_all);
    } else {
        free(errand);
        errand = NULL;
    }
    (void)pthread_mutex_unlock(&errands->lock);
    return errand;
}

void rj_errand_ask(struct rj_errand *errand, rj_login login)
{
    errand->peer.login = login;
    errand->running = true;
    rj_inbox_post(&errand->plant->errands.for_io, &errand->req.letter);
}

void rj_errand_run(struct rj_errand *errand, rj_step_fn *step)
{
    errand->running = true;
    errand->req.step = step;
    rj_dispatcher_post(errand->plant->dispatchers[0], &errand->req);
}

bool rj_errand_wait(struct rj_errand *errand, uint64_t patience_ms)
{
    struct rj_errands *errands = &errand->plant->errands;
    uint64_t deadline_ns = rj_clock_mono_ns() + patience_ms * RJ_NS_PER_MS;
    (void)pthread_mutex_lock(&errands->lock);
    while (errand->running && !errands->hurried &&
           rj_clock_wait_before(&errands->ended, &errands->lock, deadline_ns)) {
    }
    bool ended = !errand->running;
    (void)pthread_mutex_unlock(&errands->lock);
    return ended;
}

void rj_errands_hurry(struct rj_errands *errands, bool hurried)
{
    (void)pthread_mutex_lock(&errands->lock);
    errands->hurried = hurried;
    (void)pthread_cond_broadcast(&errands->ended);
    (void)pthread_mutex_unlock(&errands->lock);
}

void rj_errand_release(struct rj_errand *errand)
{
    if (errand != NULL) {
        struct rj_errands *errands = &errand->plant->errands;
        (void)pthread_mutex_lock(&errands->lock);
        errand->abandoned = true;
        atomic_store(&errand->peer.gone, true);
        if (!errand->running) {
            destroy(errands, errand);
        }
        (void)pthread_mutex_unlock(&errands->lock);
    }
}

void rj_errands_begin_reading(struct rj_plant *plant)
{
    (void)pthread_mutex_lock(&plant->errands.reader);
    rj_rcu_online(rj_store_catalog(plant->store)->rcu, READER);
}

void rj_errands_end_reading(struct rj_plant *plant)
{
    rj_rcu_offline(rj_store_catalog(plant->store)->rcu, READER);
    (void)pthread_mutex_unlock(&plant->errands.reader);
}

static void admit(struct rj_station *at, struct rj_request *req)
{
    int32_t opaque = 0;
    enum rj_err err = req->peer->protocol->decode(req, &opaque);
    if (err != RJ_OK || req->row == NULL) {
        rj_errand_end(req);
        return;
    }
    bool admitted = rj_hooks_before(&at->plant->hooks, at, req);
    req->timed = false;
    req->step = admitted ? req->row->process : NULL;
    req->verdict = admitted && req->row->lane == RJ_LANE_SLOW ? RJ_SLOW : RJ_MOVE;
    req->owner = (uint8_t)req->row->route(at, req);
    rj_link_send(rj_plant_inbound(at->plant, at->number, req->owner), RJ_MESSAGE_REQUEST, req);
}

unsigned rj_errands_admit(struct rj_station *at)
{
    unsigned work = 0;
    for (struct rj_letter *letter = rj_inbox_take(&at->plant->errands.for_io); letter != NULL;
         work++) {
        struct rj_request *req = RJ_CONTAINER_OF(letter, struct rj_request, letter);
        letter = letter->next;
        admit(at, req);
    }
    return work;
}

void rj_errand_end(struct rj_request *req)
{
    struct rj_errand *errand = RJ_CONTAINER_OF(req, struct rj_errand, req);
    struct rj_errands *errands = &errand->plant->errands;
    (void)pthread_mutex_lock(&errands->lock);
    errand->running = false;
    errand->ended_ns = rj_clock_mono_ns();
    if (errand->abandoned) {
        destroy(errands, errand);
    }
    (void)pthread_cond_broadcast(&errands->ended);
    (void)pthread_mutex_unlock(&errands->lock);
}
