/* POP (code 200050), and the requests that look as it does and take nothing: peek (200052),
 * notification (200054) and polling info (200055).
 *
 * A request goes round the dispatchers that own its queues, from a random one on, and the first
 * that has messages answers it. If none has, it waits for the topic's beacon and goes round again.
 */
#include "dataplane/rocketmq/pop/pop.h"
#include "codec/base/random.h"
#include "dataplane/core/plant.h"
#include "dataplane/dispatch/dispatcher.h"
#include "dataplane/rocketmq/admin/group_rules.h"
#include "dataplane/rocketmq/pop/offer.h"
#include "dataplane/rocketmq/reply.h"
#include "dataplane/rocketmq/resolve.h"
#include "dataplane/rocketmq/table.h"
#include "store/shard/room.h"

#define MAX_POLL_MS 120000
#define STALL_RECHECK_NS RJ_NS_PER_S

struct popping {
    uint64_t started_ns;
    uint64_t unvisited; /* Dispatchers, as bits. 0 between rounds. */
    uint64_t flashes;
    uint64_t rest;
    bool stalled;
    bool subscribed;
    /* For polling info. */
    uint64_t topic_id;
    uint64_t group_id;
    int32_t queue_id;
    int64_t pollers;
};

static uint32_t first_queue(const struct rj_request *req, const struct rj_object *topic)
{
    return (uint32_t)(rj_mix(req->peer->id << 32 ^ (uint32_t)req->command.opaque) %
                      rj_max(topic->is.topic.read_queues, 1));
}

static unsigned owner_of(const struct rj_station *at, const struct rj_object *topic,
                         uint32_t queue_id)
{
    return rj_owner_of(at, rj_queue_key(topic->id, queue_id % RJ_MAX_QUEUES));
}

unsigned rj_pop_route(const struct rj_station *at, const struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    const struct rj_object *topic =
        rj_catalog_find(at->catalog, RJ_TOPIC, rj_field_text(&in, "topic"));
    int32_t queue_id = rj_field_i32(&in, "queueId");
    return topic != NULL
               ? owner_of(at, topic, queue_id >= 0 ? (uint32_t)queue_id : first_queue(req, topic))
               : RJ_COORDINATOR;
}

/* The queues that a request asks for. */
struct span {
    uint32_t first;
    uint32_t count;
    uint32_t wrap;
};

static struct span span_of(const struct rj_request *req, const struct rj_offer *offer)
{
    uint32_t queues = (uint32_t)offer->topic->is.topic.read_queues;
    return offer->pop->queue_id >= 0
               ? (struct span){(uint32_t)offer->pop->queue_id, 1, queues}
               : (struct span){first_queue(req, offer->topic), queues, queues};
}

static uint32_t queue_in(struct span span, uint32_t index)
{
    uint32_t queue_id = span.first + index;
    return queue_id < span.wrap ? queue_id : queue_id - span.wrap;
}

static void begin_round(struct rj_station *at, struct rj_request *req, const struct rj_offer *offer)
{
    struct popping *popping = RJ_STATE(req, struct popping);
    popping->flashes = rj_beacon_flashes(&at->plant->beacons, rj_beacon_of(offer->topic->id));
    popping->rest = 0;
    popping->stalled = false;
    popping->unvisited = UINT64_C(1) << at->number;
    struct span span = span_of(req, offer);
    for (uint32_t i = 0; at->dispatcher_count > 1 && i < rj_min(span.count, 2 * RJ_LANES); i++) {
        popping->unvisited |= UINT64_C(1) << owner_of(at, offer->topic, queue_in(span, i));
    }
}

/* Looks at this dispatcher's queues. After one that must be read from the disk it stops. */
static enum rj_err gather(struct rj_station *at, const struct rj_request *req,
                          struct rj_offer *offer)
{
    struct span span = span_of(req, offer);
    enum rj_err err = RJ_OK;
    rj_offer_begin(at, offer);
    for (uint32_t i = 0; i < span.count && err == RJ_OK; i++) {
        uint32_t queue_id = queue_in(span, i);
        if (at->dispatcher_count > 1 && owner_of(at, offer->topic, queue_id) != at->number) {
            continue;
        }
        struct rj_queue *queue =
            rj_shard_queue(at->shard, rj_queue_key(offer->topic->id, queue_id));
        err = queue != NULL && rj_shard_has_room_for_group(at->shard, queue, offer->group->id)
                  ? rj_offer_add(at, offer, queue)
                  : RJ_ERR_BUDGET;
        if (err == RJ_OK && offer->count == 0 && offer->pop->poll_ms > 0) {
            queue->flashes = true;
        }
    }
    return offer->count > 0 ? RJ_OK : err;
}

static enum rj_verdict answer_notification(struct rj_station *at, struct rj_request *req,
                                           bool has_messages)
{
    struct rj_encoder enc = rj_reply_begin(at, req, RJ_REPLY_SUCCESS);
    rj_encoder_bool(&enc, "hasMsg", has_messages);
    rj_encoder_bool(&enc, "pollingFull", false);
    return rj_reply_end(at, req, &enc);
}

static void begin_reply(const struct rj_station *at, struct rj_request *req,
                        const struct rj_pop *pop, struct rj_pop_reply *reply)
{
    reply->terms = (struct rj_pop_terms){(int64_t)at->now.wall_ms, pop->invisible_ms, pop->orderly};
    reply->rest = RJ_STATE(req, struct popping)->rest;
    reply->count = 0;
}

static enum rj_verdict answer_empty(struct rj_station *at, struct rj_request *req,
                                    const struct rj_offer *offer)
{
    if (req->command.code == RJ_REQUEST_NOTIFICATION) {
        return answer_notification(at, req, false);
    }
    struct rj_pop_reply reply;
    begin_reply(at, req, offer->pop, &reply);
    struct rj_encoder enc =
        rj_reply_begin(at, req, offer->lends ? RJ_REPLY_POLLING_TIMEOUT : RJ_REPLY_PULL_NOT_FOUND);
    rj_pop_reply_encode(&enc, &reply);
    rj_encoder_remark(&enc, RJ_LITERAL("NO_MESSAGE_IN_QUEUE"));
    return rj_reply_end(at, req, &enc);
}

static enum rj_verdict answer_found(struct rj_station *at, struct rj_request *req,
                                    const struct rj_offer *offer)
{
    enum rj_verdict verdict = RJ_DONE;
    struct rj_block *block =
        rj_request_take_bulk(at, req, RJ_POP_REPLY_MAX_BYTES + rj_offer_max_bytes(offer), &verdict);
    if (block == NULL) {
        return verdict;
    }
    struct rj_pop_reply reply;
    begin_reply(at, req, offer->pop, &reply);
    reply.rest += offer->rest + (offer->lends ? 0 : offer->count);
    block->end = RJ_POP_REPLY_MAX_BYTES;
    enum rj_err err = rj_offer_deliver(at, offer, &req->peer->broker, block, &reply);
    if (reply.count == 0) {
        rj_block_release(block);
        if (err != RJ_OK) {
            return rj_wait_or_refuse(at, req, err);
        }
        return offer->lends ? RJ_RETRY : answer_empty(at, req, offer);
    }
    struct rj_builder head = rj_builder_over(block->data, RJ_POP_REPLY_MAX_BYTES);
    struct rj_encoder enc =
        rj_encoder_begin(&head, rj_envelope_reply(&req->command, RJ_REPLY_SUCCESS));
    rj_pop_reply_encode(&enc, &reply);
    rj_encoder_remark(&enc, RJ_LITERAL("FOUND"));
    struct rj_slice frame = rj_encoder_prepend(&enc, block->data + RJ_POP_REPLY_MAX_BYTES,
                                               block->end - RJ_POP_REPLY_MAX_BYTES);
    RJ_ASSERT(frame.len != 0);
    block->start = (uint32_t)(frame.data - block->data);
    rj_request_set_bulk_reply(req, block);
    return offer->lends ? rj_reply_once_committed(req) : RJ_DONE;
}

/* This dispatcher has nothing for the request. */
static enum rj_verdict go_on(struct rj_station *at, struct rj_request *req,
                             const struct rj_offer *offer)
{
    struct popping *popping = RJ_STATE(req, struct popping);
    popping->rest += offer->rest;
    popping->stalled |= offer->stalled;
    popping->unvisited &= ~(UINT64_C(1) << at->number);
    if (popping->unvisited != 0) {
        uint64_t later = popping->unvisited >> at->number << at->number;
        return rj_move(req, (unsigned)__builtin_ctzll(later != 0 ? later : popping->unvisited));
    }
    uint64_t poll_ms =
        offer->pop->poll_ms > 0 ? rj_min((uint64_t)offer->pop->poll_ms, MAX_POLL_MS) : 0;
    uint64_t deadline_ns = popping->started_ns + poll_ms * RJ_NS_PER_MS;
    if (at->now.mono_ns >= deadline_ns || !rj_request_may_park(at, req)) {
        return answer_empty(at, req, offer);
    }
    if (popping->stalled) {
        deadline_ns = rj_min(deadline_ns, at->now.mono_ns + STALL_RECHECK_NS);
    }
    return rj_watch(req, rj_beacon_of(offer->topic->id), popping->flashes, deadline_ns);
}

static enum rj_verdict visit(struct rj_station *at, struct rj_request *req, struct rj_offer *offer)
{
    if (atomic_load_explicit(&req->peer->gone, memory_order_relaxed)) {
        return answer_empty(at, req, offer);
    }
    if (RJ_STATE(req, struct popping)->unvisited == 0) {
        begin_round(at, req, offer);
    }
    enum rj_err err = gather(at, req, offer);
    if (err != RJ_OK) {
        return err == RJ_ERR_WAIT ? rj_dispatcher_stall(at) : rj_wait_or_refuse(at, req, err);
    }
    if (req->command.code == RJ_REQUEST_NOTIFICATION && (offer->count > 0 || offer->unfinished)) {
        return answer_notification(at, req, true);
    }
    if (offer->count > 0) {
        return answer_found(at, req, offer);
    }
    return offer->unfinished && offer->lends ? RJ_RETRY : go_on(at, req, offer);
}

/* Finds the group and the topic. False, with the verdict, when it cannot. */
static bool resolve(struct rj_station *at, struct rj_request *req, struct rj_pop *pop,
                    struct rj_offer *offer, enum rj_verdict *verdict)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    if (rj_pop_decode(&in, pop) != RJ_OK) {
        *verdict = rj_refuse_field(at, req, &in);
        return false;
    }
    const struct rj_object *topic = rj_resolve_topic(at, req, pop->topic, verdict);
    if (topic == NULL ||
        (pop->queue_id >= 0 && !rj_resolve_queue_id(at, req, topic, pop->queue_id,
                                                    topic->is.topic.read_queues, verdict))) {
        return false;
    }
    if ((topic->is.topic.perm & RJ_PERM_READ) == 0) {
        *verdict = rj_refuse(at, req, RJ_REPLY_NO_PERMISSION, "topic \"%.*s\" may not be read",
                             RJ_SLICE_ARGS(pop->topic));
        return false;
    }
    offer->pop = pop;
    offer->topic = topic;
    offer->lends = req->command.code == RJ_REQUEST_POP_MESSAGE;
    if (req->command.code == RJ_REQUEST_NOTIFICATION ||
        req->command.code == RJ_REQUEST_POLLING_INFO) {
        pop->max_count = 1;
    }
    if (pop->max_count < 1 || (offer->lends && pop->max_count > RJ_POP_MAX_MESSAGES)) {
        *verdict = rj_refuse(at, req, RJ_REPLY_INVALID_PARAMETER, "maxMsgNums must be from 1 to %d",
                             RJ_POP_MAX_MESSAGES);
        return false;
    }
    pop->max_count = (int32_t)rj_min((uint64_t)pop->max_count, RJ_POP_MAX_MESSAGES);
    return rj_pop_check_invisible(at, req, pop->invisible_ms, verdict) &&
           (offer->group = rj_resolve_group(at, req, pop->group, true, verdict)) != NULL &&
           rj_group_may_read(at, req, offer->group, pop->topic);
}

/* Records when a group that starts "from last" first asked, so that all queues start from then.
 * If the catalog has no room for that, each starts when it is first popped. */
static bool subscribe(struct rj_station *at, struct rj_request *req, struct rj_offer *offer,
                      enum rj_verdict *verdict)
{
    struct popping *popping = RJ_STATE(req, struct popping);
    uint8_t name[RJ_SUBSCRIPTION_NAME_BYTES];
    offer->subscription = NULL;
    if (!offer->pop->from_last) {
        return true;
    }
    struct rj_definition definition = {
        .kind = RJ_SUBSCRIPTION,
        .name = rj_subscription_name(offer->group, offer->topic->is.name, name),
    };
    offer->subscription = rj_catalog_find(at->catalog, RJ_SUBSCRIPTION, definition.name);
    if (offer->subscription != NULL || popping->subscribed) {
        return true;
    }
    if (at->number != RJ_COORDINATOR) {
        *verdict = rj_move(req, RJ_COORDINATOR);
        return false;
    }
    definition.subscription.since = rj_shard_position(at->shard);
    *verdict = RJ_RETRY;
    popping->subscribed = rj_shard_define(at->shard, &definition) != RJ_ERR_WAIT;
    return popping->subscribed;
}

static enum rj_verdict attempt(struct rj_station *at, struct rj_request *req)
{
    struct rj_pop pop;
    struct rj_offer offer; /* Too large to clear. */
    struct rj_filter filter;
    enum rj_verdict verdict = RJ_DONE;
    if (!resolve(at, req, &pop, &offer, &verdict)) {
        return verdict;
    }
    struct rj_pull as_pull = {
        .group = pop.group,
        .topic = pop.topic,
        .subscription = pop.expression,
        .expression_type = pop.expression.len > 0 ? pop.expression_type : RJ_LITERAL(""),
        .sys_flag = RJ_PULL_HAS_SUBSCRIPTION,
    };
    if (!rj_filter_for_pull(at, req, &as_pull, &filter) || !subscribe(at, req, &offer, &verdict)) {
        return verdict;
    }
    offer.filter = &filter;
    struct popping *popping = RJ_STATE(req, struct popping);
    popping->topic_id = offer.topic->id;
    popping->group_id = offer.group->id;
    popping->queue_id = pop.queue_id;
    return visit(at, req, &offer);
}

enum rj_verdict rj_process_pop(struct rj_station *at, struct rj_request *req)
{
    *RJ_STATE(req, struct popping) = (struct popping){.started_ns = at->now.mono_ns};
    req->step = attempt;
    return attempt(at, req);
}

static enum rj_verdict count_pollers(struct rj_station *at, struct rj_request *req)
{
    struct popping *asked = RJ_STATE(req, struct popping);
    for (const struct rj_request *other = rj_station_watchers(at, rj_beacon_of(asked->topic_id));
         other != NULL; other = other->wait.next) {
        const struct popping *poll = RJ_STATE(other, const struct popping);
        asked->pollers += other->step == attempt && other->command.code == RJ_REQUEST_POP_MESSAGE &&
                          poll->topic_id == asked->topic_id && poll->group_id == asked->group_id &&
                          poll->queue_id == asked->queue_id;
    }
    return rj_tour_continues(at, req) ? RJ_MOVE
                                      : rj_reply_number(at, req, "pollingNum", asked->pollers);
}

enum rj_verdict rj_process_polling_info(struct rj_station *at, struct rj_request *req)
{
    struct rj_pop pop;
    struct rj_offer offer;
    enum rj_verdict verdict = RJ_DONE;
    if (!resolve(at, req, &pop, &offer, &verdict)) {
        return verdict;
    }
    *RJ_STATE(req, struct popping) = (struct popping){
        .topic_id = offer.topic->id,
        .group_id = offer.group->id,
        .queue_id = pop.queue_id,
    };
    req->step = count_pollers;
    return rj_move(req, 0);
}
