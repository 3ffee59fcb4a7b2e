/* SEND. The body is copied once, from the receive buffer into the log. */
#include "codec/rocketmq/tags.h"
#include "codec/stomp/mapping.h"
#include "dataplane/access/guard.h"
#include "dataplane/stomp/table.h"
#include "dataplane/stomp/transaction.h"

/* Leaves room for what retries and dead letters add. */
#define MAX_PROPERTIES_BYTES 30720

/* The request's `scratch` holds the topic's name and then the properties. */
struct sending {
    struct rj_draft draft;
    struct rj_queue *queue;
    uint64_t born_ms;
    uint32_t topic_bytes;
    unsigned use;
};

static struct rj_record record_of(const struct rj_request *req)
{
    const struct sending *sending = RJ_STATE(req, const struct sending);
    const struct rj_block *text = req->scratch;
    return (struct rj_record){
        .body = req->stomp.body,
        .topic = rj_slice_of(text->data, sending->topic_bytes),
        .properties =
            rj_slice_of(text->data + sending->topic_bytes, text->end - sending->topic_bytes),
        .born_ms = (int64_t)sending->born_ms,
        .queue_id = (int32_t)rj_key_number(sending->draft.queue_key),
        .born_host = req->peer->remote,
    };
}

static void fill(struct rj_append *append, struct rj_shard *shard)
{
    struct rj_request *req = RJ_CONTAINER_OF(append, struct rj_request, append);
    struct sending *sending = RJ_STATE(req, struct sending);
    struct rj_record record = record_of(req);
    (void)rj_record_encode(rj_shard_payload_at(shard, &sending->draft), &record);
    (void)rj_shard_write_message(shard, sending->queue, &sending->draft);
}

static enum rj_verdict on_stored(struct rj_station *at, struct rj_request *req)
{
    return RJ_LIKELY(req->append.result == RJ_OK)
               ? RJ_DONE
               : rj_stomp_wait_or_refuse(at, req, req->append.result);
}

static enum rj_verdict store(struct rj_station *at, struct rj_request *req)
{
    struct sending *sending = RJ_STATE(req, struct sending);
    if (RJ_UNLIKELY(rj_catalog_get(at->catalog, rj_key_topic(sending->draft.queue_key)) == NULL)) {
        return rj_stomp_refuse(at, req, "nothing was stored: the topic has just been deleted");
    }
    if (RJ_UNLIKELY((sending->queue = rj_shard_queue_for(at->shard, &sending->draft)) == NULL)) {
        return rj_stomp_wait_or_refuse(at, req, RJ_ERR_BUDGET);
    }
    return rj_append_then(req, RJ_TIER_MESSAGES, rj_draft_span(&sending->draft), fill, on_stored);
}

bool rj_stomp_choose_queue(struct rj_station *at, struct rj_request *req,
                           const struct rj_object *topic, uint64_t spread, uint32_t *number)
{
    const struct rj_topic_settings *settings = &topic->is.topic;
    if (RJ_UNLIKELY(settings->write_queues == 0 || (settings->perm & RJ_PERM_WRITE) == 0)) {
        (void)rj_stomp_refuse(at, req, "topic \"%.*s\" takes no sends",
                              RJ_SLICE_ARGS(topic->is.name));
        return false;
    }
    *number = (uint32_t)(spread % settings->write_queues);
    return true;
}

/* False when it has been refused. */
static bool aim(struct rj_station *at, struct rj_request *req, const struct rj_object *topic)
{
    struct sending *sending = RJ_STATE(req, struct sending);
    uint32_t number = 0;
    if (!rj_stomp_choose_queue(at, req, topic, rj_stomp_spread_of(req), &number)) {
        return false;
    }
    sending->draft.queue_key = rj_queue_key(topic->id, number);
    req->owner = (uint8_t)rj_owner_of(at, sending->draft.queue_key);
    req->step = store;
    return true;
}

static enum rj_verdict find_topic(struct rj_station *at, struct rj_request *req)
{
    enum rj_verdict verdict = RJ_DONE;
    const struct rj_object *topic = rj_stomp_resolve_topic(
        at, req, record_of(req).topic, RJ_STATE(req, struct sending)->use, &verdict);
    return topic != NULL && aim(at, req, topic) ? RJ_MOVE : verdict;
}

/* Most senders ask for no receipt, so one that is over its rate is slowed rather than refused. */
static enum rj_verdict await_rate(struct rj_station *at, struct rj_request *req)
{
    uint64_t wait_ns = rj_guard_charge(at, req, 1, req->stomp.body.len);
    if (wait_ns == 0 || !rj_request_may_park(at, req)) {
        req->step = rj_stomp_has(&req->stomp, RJ_STOMP_TRANSACTION) ? NULL : find_topic;
        return req->step != NULL ? find_topic(at, req) : RJ_DONE;
    }
    return rj_park(req, NULL, at->now.mono_ns + rj_min(wait_ns, RJ_NS_PER_S));
}

/* Gives the destination to which others reply, in `out`, if the sender has named a temporary one.
 */
static const char *expect_replies(struct rj_stomp_session *session, const struct rj_request *req,
                                  struct rj_builder *out)
{
    struct rj_slice wish = rj_stomp_get(&req->stomp, RJ_STOMP_REPLY_TO);
    if (RJ_LIKELY(!rj_slice_starts_with(wish, RJ_LITERAL("/temp-queue/")))) {
        return NULL;
    }
    struct rj_stomp_target target;
    const char *problem = rj_stomp_target_of(req, session->role->stomp, RJ_STOMP_REPLY_TO, &target);
    if (problem != NULL) {
        return problem;
    }
    rj_stomp_put_destination(out, RJ_STOMP_REPLY, rj_stomp_name_of(&target.destination));
    return rj_stomp_listen_for_replies(session, wish, &target);
}

static const char *prepare(struct rj_stomp_session *session, struct rj_station *at,
                           struct rj_request *req)
{
    struct rj_stomp_target target;
    uint8_t memory[64];
    struct rj_builder reply_to = rj_builder_over(memory, sizeof memory);
    const char *problem = NULL;
    if ((problem = rj_stomp_target_of(req, session->role->stomp, RJ_STOMP_DESTINATION, &target)) !=
            NULL ||
        (problem = expect_replies(session, req, &reply_to)) != NULL) {
        return problem;
    }
    struct rj_builder *properties = rj_station_text(at);
    problem = rj_stomp_put_properties(properties, &req->stomp, target.destination.kind,
                                      rj_builder_slice(&reply_to));
    if (problem != NULL || properties->len > MAX_PROPERTIES_BYTES) {
        return problem != NULL ? problem : "the message's headers are over 30 KiB";
    }
    if (properties->failed ||
        (req->scratch = rj_pool_overdraw(at->pool, target.topic.len + properties->len)) == NULL) {
        return "the broker is out of memory";
    }
    (void)rj_slice_copy(rj_slice_copy(req->scratch->data, target.topic),
                        rj_builder_slice(properties));
    req->scratch->end = (uint32_t)(target.topic.len + properties->len);
    struct rj_known_properties known;
    rj_properties_scan(rj_builder_slice(properties), &known);
    *RJ_STATE(req, struct sending) = (struct sending){
        .draft.kind = RJ_ENTRY_RECORD,
        .draft.tag = rj_tag_hash(rj_properties_get(&known, RJ_PROPERTY_TAGS)),
        .born_ms = at->now.wall_ms,
        .topic_bytes = (uint32_t)target.topic.len,
        .use = rj_stomp_use_of(&req->stomp, &target),
    };
    return NULL;
}

uint64_t rj_stomp_plan_send(struct rj_stomp_session *session, struct rj_station *at,
                            struct rj_request *req)
{
    struct sending *sending = RJ_STATE(req, struct sending);
    if (RJ_UNLIKELY(req->stomp.body.len > at->broker->max_body_bytes)) {
        return RJ_STOMP_REFUSED(at, req,
                                "the body has %zu bytes, over broker.max_message_size (%u)",
                                req->stomp.body.len, at->broker->max_body_bytes);
    }
    const char *problem = prepare(session, at, req);
    if (RJ_UNLIKELY(problem != NULL)) {
        return RJ_STOMP_REFUSED(at, req, "cannot send to \"%.*s\": %s",
                                RJ_SLICE_ARGS(rj_stomp_shown(req, RJ_STOMP_DESTINATION)), problem);
    }
    struct rj_record record = record_of(req);
    sending->draft.payload_bytes = (uint32_t)rj_record_bytes(&record);
    bool too_fast = rj_guard_charge(at, req, 1, record.body.len) > 0;
    uint64_t path = RJ_ALONE;
    const struct rj_object *topic = NULL;
    if (RJ_UNLIKELY(rj_stomp_has(&req->stomp, RJ_STOMP_TRANSACTION))) {
        path = rj_stomp_defer_message(session, req, &record, sending->use);
    } else if (RJ_UNLIKELY((topic = rj_stomp_find_topic(at, record.topic, sending->use)) == NULL)) {
        req->step = find_topic;
    } else {
        path = aim(at, req, topic) ? UINT64_C(1) << req->owner : rj_stomp_answered(at, req);
    }
    rj_stomp_set_receipt(at, req);
    if (RJ_UNLIKELY(too_fast) && !req->failed) {
        req->step = await_rate;
        return RJ_ALONE;
    }
    return path;
}
