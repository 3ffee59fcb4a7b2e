/* Messages that are sent for a time: when they are due, the reply to their send, and their recall
 * (code 370). */
#include "codec/base/number.h"
#include "codec/rocketmq/recall.h"
#include "dataplane/rocketmq/produce/send.h"
#include "dataplane/rocketmq/reply.h"
#include "dataplane/rocketmq/resolve.h"
#include "dataplane/rocketmq/table.h"
#include "store/shard/timers.h"

#define MAX_AHEAD_MS (INT64_C(366) * 24 * 60 * 60 * 1000)

const char *rj_timed_read(const struct rj_known_properties *known, uint64_t now_ms, uint64_t *at_ms)
{
    enum rj_property property = RJ_PROPERTY_TIMER_DELIVER_MS;
    if ((known->present & RJ_PROPERTY_BIT(TIMER_DELAY_SEC)) != 0) {
        property = RJ_PROPERTY_TIMER_DELAY_SEC;
    } else if ((known->present & RJ_PROPERTY_BIT(TIMER_DELAY_MS)) != 0) {
        property = RJ_PROPERTY_TIMER_DELAY_MS;
    }
    int64_t number = 0;
    if (!rj_number_parse_i64(rj_properties_get(known, property), &number)) {
        return "the message's delay or delivery time is not a number";
    }
    int64_t unit_ms = property == RJ_PROPERTY_TIMER_DELAY_SEC ? 1000 : 1;
    int64_t from_ms = property == RJ_PROPERTY_TIMER_DELIVER_MS ? (int64_t)now_ms : 0;
    int64_t ahead = number > from_ms ? number - from_ms : 0;
    if (ahead > MAX_AHEAD_MS / unit_ms) {
        return "the message's delivery time is over 366 days ahead";
    }
    *at_ms = ahead > 0 ? now_ms + (uint64_t)(ahead * unit_ms) : 0;
    return NULL;
}

enum rj_verdict rj_timed_answer(struct rj_station *at, struct rj_request *req)
{
    const struct rj_outgoing *outgoing = RJ_STATE(req, struct rj_outgoing);
    const struct rj_object *topic =
        rj_catalog_get(at->catalog, rj_key_topic(outgoing->draft.queue_key));
    if (req->append.result != RJ_OK || topic == NULL) {
        return rj_sending_answer(at, req);
    }
    struct rj_ticket ticket =
        rj_shard_ticket(at->shard, &outgoing->draft, outgoing->queue->node.key,
                        outgoing->receipt.offset, RJ_STATE(req, const struct rj_stored)->due_ms);
    struct rj_recall_handle handle = {
        .topic = topic->is.name,
        .broker = rj_slice_of_text(at->broker->name),
        .key = rj_slice_of(outgoing->key, outgoing->key_bytes),
        .deliver_at_ms = (int64_t)outgoing->draft.delay_ms,
        .ticket = {ticket.id, ticket.due_ms, ticket.seal},
    };
    struct rj_send_reply reply = rj_sending_reply(req);
    struct rj_encoder enc = rj_send_reply_begin(rj_station_text(at), &reply, NULL, 1);
    size_t handle_at = rj_encoder_open_field(&enc, "recallHandle");
    rj_recall_handle_encode(enc.out, &handle);
    rj_encoder_close_field(&enc, handle_at);
    return rj_reply_end(at, req, &enc);
}

struct recalling {
    size_t key_bytes;
    uint8_t key[RJ_UNIQUE_KEY_BYTES];
};

static enum rj_verdict answer_recall(struct rj_station *at, struct rj_request *req)
{
    if (req->append.result != RJ_OK) {
        return rj_wait_or_refuse(at, req, req->append.result);
    }
    const struct recalling *recalling = RJ_STATE(req, struct recalling);
    struct rj_encoder enc = rj_reply_begin(at, req, RJ_REPLY_SUCCESS);
    rj_encoder_text(&enc, "msgId", rj_slice_of(recalling->key, recalling->key_bytes));
    return rj_reply_end(at, req, &enc);
}

static enum rj_verdict refuse_recall(struct rj_station *at, struct rj_request *req, enum rj_err err)
{
    switch (err) {
    case RJ_ERR_INVALID:
        return rj_refuse(at, req, RJ_REPLY_ILLEGAL_OPERATION,
                         "the recall handle is not one that this broker gave for this topic");
    case RJ_ERR_TIMEOUT:
        return rj_refuse(at, req, RJ_REPLY_ILLEGAL_OPERATION,
                         "the message is already due, so it cannot be recalled");
    case RJ_ERR_FULL:
        return rj_refuse(at, req, RJ_REPLY_SERVICE_NOT_AVAILABLE,
                         "too many recalled messages are not yet due; raise memory.budget");
    default:
        return rj_wait_or_refuse(at, req, err);
    }
}

enum rj_verdict rj_process_recall(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    struct rj_slice topic_name = rj_field_text(&in, "topic");
    struct rj_slice text = rj_field_text(&in, "recallHandle");
    if (in.err != RJ_OK) {
        return rj_refuse_field(at, req, &in);
    }
    enum rj_verdict verdict = RJ_DONE;
    const struct rj_object *topic = rj_resolve_topic(at, req, topic_name, &verdict);
    if (topic == NULL) {
        return verdict;
    }
    uint8_t memory[RJ_RECALL_TEXT_BYTES];
    struct rj_recall_handle handle;
    if (rj_recall_handle_decode(text, memory, &handle) != RJ_OK ||
        handle.key.len > RJ_UNIQUE_KEY_BYTES) {
        return refuse_recall(at, req, RJ_ERR_INVALID);
    }
    struct rj_ticket ticket = {handle.ticket[0], handle.ticket[1], handle.ticket[2]};
    if (!rj_resolve_owner(at, req, rj_ticket_key(&ticket), &verdict)) {
        return verdict;
    }
    enum rj_err err =
        rj_shard_recall(at->shard, &ticket, topic->id, (uint64_t)handle.deliver_at_ms);
    if (err != RJ_OK) {
        return refuse_recall(at, req, err);
    }
    struct recalling *recalling = RJ_STATE(req, struct recalling);
    recalling->key_bytes = handle.key.len;
    memcpy(recalling->key, handle.key.data, handle.key.len);
    return rj_await_log(req, RJ_TIER_MESSAGES, answer_recall);
}
