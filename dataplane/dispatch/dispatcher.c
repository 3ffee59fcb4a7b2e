#include "dataplane/dispatch/dispatcher.h"

#include <stdlib.h>

#include "dataplane/core/latency.h"
#include "dataplane/core/plant.h"
#include "dataplane/core/traffic.h"
#include "dataplane/dispatch/readers.h"
#include "dataplane/dispatch/slow_lane.h"
#include "dataplane/dispatch/waitlist.h"
#include "dataplane/protocols.h"

enum {
    BURST = 256,
    PREFETCH_AHEAD = 4
};

#define RETRY_AFTER_NS RJ_NS_PER_MS
#define FLUSH_AGAIN_NS (50 * RJ_NS_PER_US)
/* Looking for the requests of peers that have gone reads every parked request. */
#define ABANDONED_EVERY_NS (50 * RJ_NS_PER_MS)

struct rj_dispatcher {
    struct rj_station station;
    struct rj_inbox inbox;
    /* Copies of frames, which credit bounds. In the station's pool, requests that wait for memory
     * could themselves be what fills it. */
    struct rj_pool *frames;
    struct rj_waitlist parked;
    struct rj_requests retries;
    struct rj_requests stranded; /* The roles' own, in the order of their appends. */
    struct rj_readers readers;
    bool stalling; /* The step that has just ended called rj_dispatcher_stall. */
    uint64_t retry_ns;
    uint64_t abandoned_ns;
    uint64_t deadline_ns;
    unsigned first_link; /* Takes turns, so that no link starves the others. */
    struct rj_counter parked_count;

    /* What this turn must see to before the receive buffers go back. */
    unsigned borrower_count;
    unsigned input_count;
    struct rj_request *borrowers[BURST];
    struct lent_input {
        void *input;
        unsigned io;
    } inputs[BURST];

    void *beacon_watchers[RJ_BEACONS];
};

enum rj_err rj_dispatcher_create(struct rj_plant *plant, unsigned number,
                                 struct rj_dispatcher **out)
{
    struct rj_dispatcher *dispatcher = aligned_alloc(RJ_CACHE_LINE_BYTES, sizeof *dispatcher);
    if (dispatcher == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    *dispatcher = (struct rj_dispatcher){
        .inbox.bell = plant->dispatcher_bells[number],
        .abandoned_ns = RJ_NEVER,
    };
    TAILQ_INIT(&dispatcher->retries);
    TAILQ_INIT(&dispatcher->stranded);
    uint64_t reply_bytes = rj_plant_reply_bytes(plant);
    if (rj_station_init(&dispatcher->station, plant, number, reply_bytes) != RJ_OK ||
        rj_pool_create(plant->settings.reply_pool_bytes - reply_bytes, &dispatcher->frames) !=
            RJ_OK) {
        rj_dispatcher_destroy(dispatcher);
        return RJ_ERR_NO_MEMORY;
    }
    dispatcher->station.shard = rj_store_shard(plant->store, number);
    rj_shard_set_bell(dispatcher->station.shard, dispatcher->inbox.bell);
    rj_readers_init(&dispatcher->readers, dispatcher->station.shard);
    *out = dispatcher;
    return RJ_OK;
}

void rj_dispatcher_destroy(struct rj_dispatcher *dispatcher)
{
    if (dispatcher != NULL) {
        rj_waitlist_fini(&dispatcher->parked);
        rj_pool_destroy(dispatcher->frames);
        rj_station_fini(&dispatcher->station);
        free(dispatcher);
    }
}

struct rj_station *rj_dispatcher_station(struct rj_dispatcher *dispatcher)
{
    return &dispatcher->station;
}

uint64_t rj_dispatcher_parked_count(const struct rj_dispatcher *dispatcher)
{
    return rj_counter_read(&dispatcher->parked_count);
}

const struct rj_request *rj_station_watchers(struct rj_station *at, unsigned beacon)
{
    return RJ_CONTAINER_OF(at, struct rj_dispatcher, station)->beacon_watchers[beacon];
}

void rj_dispatcher_post(struct rj_dispatcher *dispatcher, struct rj_request *req)
{
    rj_inbox_post(&dispatcher->inbox, &req->letter);
}

void rj_station_push(struct rj_station *at, uint64_t peer_id, struct rj_slice frame)
{
    RJ_ASSERT(at->shard != NULL);
    struct rj_block *block = rj_pool_take(at->pool, sizeof peer_id + frame.len);
    if (block != NULL) {
        memcpy(block->data, &peer_id, sizeof peer_id);
        memcpy(block->data + sizeof peer_id, frame.data, frame.len);
        block->start = sizeof peer_id;
        block->end = (uint32_t)(sizeof peer_id + frame.len);
        rj_link_send(rj_plant_outbound(at->plant, at->number, rj_peer_io(peer_id)), RJ_MESSAGE_PUSH,
                     block);
    }
}

enum rj_verdict rj_dispatcher_farewell(struct rj_station *at, struct rj_request *req)
{
    struct rj_dispatcher *dispatcher = RJ_CONTAINER_OF(at, struct rj_dispatcher, station);
    dispatcher->abandoned_ns =
        rj_min(dispatcher->abandoned_ns, at->now.mono_ns + ABANDONED_EVERY_NS);
    if (req->peer->protocol->peer_left != NULL) {
        req->peer->protocol->peer_left(at, req->peer);
    }
    return rj_tour_continues(at, req) ? RJ_MOVE : RJ_DONE;
}

static bool borrows_frame(const struct rj_request *req)
{
    return req->frame_copy == NULL && req->frame != NULL;
}

/* Copies the frame out of the receive buffer. */
static bool keep_frame(struct rj_dispatcher *dispatcher, struct rj_request *req)
{
    return !borrows_frame(req) || rj_request_keep_frame(req, dispatcher->frames);
}

bool rj_dispatcher_keep_frame(struct rj_station *at, struct rj_request *req)
{
    return keep_frame(RJ_CONTAINER_OF(at, struct rj_dispatcher, station), req);
}

struct rj_block *rj_dispatcher_take_scratch(struct rj_station *at, size_t bytes)
{
    return rj_pool_overdraw(RJ_CONTAINER_OF(at, struct rj_dispatcher, station)->frames, bytes);
}

enum rj_verdict rj_dispatcher_stall(struct rj_station *at)
{
    RJ_CONTAINER_OF(at, struct rj_dispatcher, station)->stalling = true;
    return RJ_RETRY;
}

static enum rj_verdict refuse_for_memory(struct rj_station *at, struct rj_request *req)
{
    req->peer->protocol->refuse(at, req, RJ_ERR_NO_MEMORY, "the broker is out of memory");
    return RJ_DONE;
}

static void finish(struct rj_station *at, struct rj_request *req)
{
    req->verdict = RJ_DONE;
    if (req->row != NULL) {
        rj_hooks_after(&at->plant->hooks, at, req);
    }
    if (RJ_UNLIKELY(req->errand)) {
        rj_errand_end(req);
        return;
    }
    rj_link_send(rj_plant_outbound(at->plant, at->number, req->io), RJ_MESSAGE_REQUEST, req);
}

/* Carries out a verdict under which the request outlives this turn. False if memory is short. */
static bool set_aside(struct rj_dispatcher *dispatcher, struct rj_request *req,
                      enum rj_verdict verdict)
{
    struct rj_station *at = &dispatcher->station;
    bool stalls = dispatcher->stalling;
    dispatcher->stalling = false;
    if (!keep_frame(dispatcher, req)) {
        return false;
    }
    req->verdict = (uint8_t)verdict;
    if (verdict == RJ_MOVE) {
        rj_link_send(rj_plant_between(at->plant, at->number, req->owner), RJ_MESSAGE_REQUEST, req);
        return true;
    }
    req->owner = (uint8_t)at->number;
    switch (verdict) {
    case RJ_PARK:
        return rj_waitlist_park(&dispatcher->parked, req,
                                req->wait.queue != NULL ? &req->wait.queue->watchers : NULL) ==
               RJ_OK;
    case RJ_WATCH:
        if (!rj_beacon_watch(&at->plant->beacons, req->wait.beacon, at->number,
                             req->wait.flashes)) {
            req->wait.deadline_ns = 0;
        }
        return rj_waitlist_park(&dispatcher->parked, req,
                                &dispatcher->beacon_watchers[req->wait.beacon]) == RJ_OK;
    case RJ_YIELD:
        rj_readers_yield(&dispatcher->readers, req);
        return true;
    case RJ_SLOW:
        rj_slow_lane_submit(at->plant->slow_lane, req);
        return true;
    case RJ_HOLD:
    case RJ_CALL:
        rj_link_send(
            rj_plant_outbound(at->plant, at->number,
                              verdict == RJ_HOLD ? req->io : rj_peer_io(req->call.peer_id)),
            RJ_MESSAGE_REQUEST, req);
        return true;
    default:
        if (!stalls || !rj_readers_stall(&dispatcher->readers, req)) {
            TAILQ_INSERT_TAIL(&dispatcher->retries, req, line);
        }
        return true;
    }
}

static void follow(struct rj_dispatcher *dispatcher, struct rj_request *req,
                   enum rj_verdict verdict)
{
    struct rj_station *at = &dispatcher->station;
    if (verdict == RJ_APPEND) {
        rj_shard_stage(at->shard, &req->append);
        if (borrows_frame(req)) {
            dispatcher->borrowers[dispatcher->borrower_count++] = req;
        }
    } else if (verdict == RJ_DONE) {
        finish(at, req);
    } else if (!set_aside(dispatcher, req, verdict)) {
        (void)refuse_for_memory(at, req);
        finish(at, req);
    }
}

static void run(struct rj_dispatcher *dispatcher, struct rj_request *req)
{
    struct rj_station *at = &dispatcher->station;
    enum rj_verdict verdict = RJ_DONE;
    bool timed = req->timed;
    if (RJ_UNLIKELY(timed)) {
        rj_latency_before_step(req);
    }
    if (req->verdict == RJ_SLOW) {
        verdict = RJ_SLOW; /* The I/O role's choice, for a row on the slow lane. */
    } else if (req->step != NULL) {
        do {
            verdict = req->step(at, req);
        } while (verdict == RJ_MOVE && req->owner == at->number);
    }
    if (RJ_UNLIKELY(timed)) {
        rj_latency_after_step(req, verdict);
    }
    follow(dispatcher, req, verdict);
}

static void run_reader(void *dispatcher, struct rj_request *req)
{
    run(dispatcher, req);
}

static unsigned run_all(struct rj_dispatcher *dispatcher, struct rj_requests *requests)
{
    unsigned work = 0;
    for (struct rj_request *req; (req = TAILQ_FIRST(requests)) != NULL; work++) {
        TAILQ_REMOVE(requests, req, line);
        run(dispatcher, req);
    }
    return work;
}

/* No client waits for these, and they would write the same again if they took the lack of a
 * commit for a refusal. So they wait for it, unless the broker stops. */
static unsigned run_stranded(struct rj_dispatcher *dispatcher)
{
    struct rj_station *at = &dispatcher->station;
    unsigned work = 0;
    for (struct rj_request *req; (req = TAILQ_FIRST(&dispatcher->stranded)) != NULL; work++) {
        if (req->append.end <= rj_shard_position(at->shard)) {
            req->append.result = RJ_OK;
        } else if (!rj_station_is_stopping(at)) {
            break;
        }
        TAILQ_REMOVE(&dispatcher->stranded, req, line);
        run(dispatcher, req);
    }
    return work;
}

static unsigned run_committed(struct rj_dispatcher *dispatcher)
{
    unsigned work = run_stranded(dispatcher);
    for (struct rj_append *append; (append = rj_shard_take_done(dispatcher->station.shard)) != NULL;
         work++) {
        struct rj_request *req = RJ_CONTAINER_OF(append, struct rj_request, append);
        if (RJ_UNLIKELY(append->result == RJ_ERR_UNCONFIRMED) && req->own) {
            TAILQ_INSERT_TAIL(&dispatcher->stranded, req, line);
        } else {
            run(dispatcher, req);
        }
    }
    return work;
}

/* Requests that only go back to waiting do not count as work, or the core would never sleep. */
static void run_retries(struct rj_dispatcher *dispatcher)
{
    struct rj_requests due = TAILQ_HEAD_INITIALIZER(due);
    TAILQ_CONCAT(&due, &dispatcher->retries, line);
    (void)run_all(dispatcher, &due);
    dispatcher->retry_ns = dispatcher->station.now.mono_ns + RETRY_AFTER_NS;
}

static unsigned run_woken(struct rj_dispatcher *dispatcher)
{
    struct rj_station *at = &dispatcher->station;
    struct rj_requests woken = TAILQ_HEAD_INITIALIZER(woken);
    for (struct rj_queue *queue; (queue = rj_shard_take_grown(at->shard)) != NULL;) {
        rj_waitlist_take_watchers(&dispatcher->parked, &queue->watchers, &woken);
        for (queue->signals = false; queue->beacons.count > 0;) {
            rj_beacon_flash(&at->plant->beacons, queue->beacons.items[--queue->beacons.count],
                            at->plant->dispatcher_bells);
        }
        if (queue->flashes) {
            queue->flashes = false;
            rj_beacon_flash(&at->plant->beacons, rj_beacon_of(rj_key_topic(queue->node.key)),
                            at->plant->dispatcher_bells);
        }
    }
    for (unsigned beacon = 0; rj_beacon_take(&at->plant->beacons, at->number, &beacon);) {
        rj_waitlist_take_watchers(&dispatcher->parked, &dispatcher->beacon_watchers[beacon],
                                  &woken);
    }
    rj_waitlist_take_due(&dispatcher->parked,
                         rj_station_is_stopping(at) ? RJ_NEVER : at->now.mono_ns, &woken);
    if (at->now.mono_ns >= dispatcher->abandoned_ns) {
        dispatcher->abandoned_ns = RJ_NEVER;
        rj_waitlist_take_abandoned(&dispatcher->parked, &woken);
    }
    for (struct rj_letter *letter = rj_inbox_take(&dispatcher->inbox); letter != NULL;
         letter = letter->next) {
        struct rj_request *req = RJ_CONTAINER_OF(letter, struct rj_request, letter);
        req->verdict = RJ_MOVE;
        TAILQ_INSERT_TAIL(&woken, req, line);
    }
    return run_all(dispatcher, &woken);
}

static unsigned run_arrivals(struct rj_dispatcher *dispatcher)
{
    const struct rj_station *at = &dispatcher->station;
    const struct rj_plant *plant = at->plant;
    unsigned link_count = plant->io_count + plant->dispatcher_count;
    unsigned work = 0;
    dispatcher->first_link++;
    for (unsigned i = 0; i < link_count && work < BURST; i++) {
        unsigned from = (dispatcher->first_link + i) % link_count;
        struct rj_link *link = from < plant->io_count
                                   ? rj_plant_inbound(plant, from, at->number)
                                   : rj_plant_between(plant, from - plant->io_count, at->number);
        void *messages[BURST];
        unsigned count = rj_link_receive(link, messages, BURST - work);
        for (unsigned j = 0; j < count; j++) {
            __builtin_prefetch(messages[rj_min(j + PREFETCH_AHEAD, count - 1)]);
            if (rj_message_kind(messages[j]) == RJ_MESSAGE_REQUEST) {
                run(dispatcher, messages[j]);
            } else {
                dispatcher->inputs[dispatcher->input_count++] =
                    (struct lent_input){rj_message_object(messages[j]), from};
            }
        }
        work += count;
    }
    return work;
}

static void return_inputs(struct rj_dispatcher *dispatcher)
{
    struct rj_station *at = &dispatcher->station;
    for (unsigned i = 0; i < dispatcher->borrower_count; i++) {
        struct rj_request *req = dispatcher->borrowers[i];
        if (req->append.result != RJ_ERR_WAIT) {
            req->frame = NULL;
        } else if (!keep_frame(dispatcher, req)) {
            req->frame = NULL;
            req->append.bytes = 0;
            req->step = refuse_for_memory;
        }
    }
    for (unsigned i = 0; i < dispatcher->input_count; i++) {
        rj_link_send(rj_plant_outbound(at->plant, at->number, dispatcher->inputs[i].io),
                     RJ_MESSAGE_INPUT, dispatcher->inputs[i].input);
    }
    dispatcher->borrower_count = dispatcher->input_count = 0;
}

static bool flush_links(const struct rj_station *at)
{
    bool flushed = true;
    for (unsigned io = 0; io < at->plant->io_count; io++) {
        flushed &= rj_link_flush(rj_plant_outbound(at->plant, at->number, io));
    }
    for (unsigned to = 0; to < at->dispatcher_count; to++) {
        flushed &= rj_link_flush(rj_plant_between(at->plant, at->number, to));
    }
    return flushed;
}

unsigned rj_dispatcher_step(struct rj_dispatcher *dispatcher, struct rj_time now)
{
    struct rj_station *at = &dispatcher->station;
    at->now = now;
    if (rj_station_is_stopping(at)) {
        rj_shard_wind_down(at->shard);
    }
    unsigned work = rj_shard_begin_turn(at->shard, now);
    if (work > 0 || now.mono_ns >= dispatcher->retry_ns) {
        run_retries(dispatcher);
    }
    work += rj_readers_run(&dispatcher->readers, run_reader, dispatcher);
    work += run_committed(dispatcher);
    work += run_woken(dispatcher);
    work += run_arrivals(dispatcher);
    rj_traffic_sample(at);
    uint64_t deadline_ns = rj_protocols_tend(at);
    work += rj_shard_end_turn(at->shard);
    return_inputs(dispatcher);

    if (!flush_links(at)) {
        deadline_ns = rj_min(deadline_ns, now.mono_ns + FLUSH_AGAIN_NS);
    }
    if (!TAILQ_EMPTY(&dispatcher->retries)) {
        deadline_ns = rj_min(deadline_ns, dispatcher->retry_ns);
    }
    dispatcher->deadline_ns = rj_readers_are_due(&dispatcher->readers) ? 0 : deadline_ns;
    rj_counter_set(&dispatcher->parked_count, dispatcher->parked.count);
    return work;
}

uint64_t rj_dispatcher_deadline_ns(const struct rj_dispatcher *dispatcher)
{
    return rj_min(rj_min(dispatcher->deadline_ns, dispatcher->abandoned_ns),
                  rj_min(rj_waitlist_deadline_ns(&dispatcher->parked),
                         rj_shard_deadline_ns(dispatcher->station.shard)));
}
