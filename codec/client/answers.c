#include "codec/client/answers.h"

#include "codec/rocketmq/send.h"

enum rj_send_outcome rj_send_outcome_of(int32_t reply_code)
{
    switch (reply_code) {
    case RJ_REPLY_SUCCESS:
    case RJ_REPLY_FLUSH_DISK_TIMEOUT:
    case RJ_REPLY_SLAVE_NOT_AVAILABLE:
    case RJ_REPLY_FLUSH_SLAVE_TIMEOUT:
        return RJ_SEND_STORED;
    case RJ_REPLY_SYSTEM_ERROR:
    case RJ_REPLY_SYSTEM_BUSY:
    case RJ_REPLY_SERVICE_NOT_AVAILABLE:
    case RJ_REPLY_NO_PERMISSION: /* Also from a broker that is being drained. */
    case RJ_REPLY_TOPIC_NOT_EXIST:
    case RJ_REPLY_GO_AWAY:
        return RJ_SEND_TRY_ELSEWHERE;
    default:
        return RJ_SEND_HOPELESS;
    }
}

enum rj_err rj_answer_send(const struct rj_command *reply, struct rj_send_answer *out)
{
    struct rj_field_reader in = rj_field_reader_over(reply);
    struct rj_slice ids = rj_field_text(&in, "msgId");
    const uint8_t *comma = ids.len > 0 ? memchr(ids.data, ',', ids.len) : NULL;
    out->offset_id = rj_slice_of(ids.data, comma != NULL ? (size_t)(comma - ids.data) : ids.len);
    out->transaction_id = rj_field_text_or(&in, "transactionId", RJ_LITERAL(""));
    out->queue_offset = rj_field_i64(&in, "queueOffset");
    out->queue_id = rj_field_i32(&in, "queueId");
    return out->offset_id.len > RJ_OFFSET_ID_MAX_BYTES ? RJ_ERR_MALFORMED : in.err;
}

enum rj_err rj_answer_pull(const struct rj_command *reply, struct rj_pull_answer *out)
{
    struct rj_field_reader in = rj_field_reader_over(reply);
    out->records = reply->code == RJ_REPLY_SUCCESS ? rj_command_body(reply) : RJ_LITERAL("");
    out->next_offset = rj_field_i64(&in, "nextBeginOffset");
    out->min_offset = rj_field_i64_or(&in, "minOffset", 0);
    return out->next_offset < 0 ? RJ_ERR_MALFORMED : in.err;
}

enum rj_err rj_answer_offset(const struct rj_command *reply, int64_t *out)
{
    struct rj_field_reader in = rj_field_reader_over(reply);
    int64_t offset = rj_field_i64(&in, "offset");
    *out = offset > 0 ? offset : 0;
    return in.err;
}

enum rj_err rj_answer_standing(struct rj_slice body, struct rj_slice client_id,
                               struct rj_standing *out)
{
    struct rj_json_document doc;
    rj_json_document_init(&doc, body);
    json_t *ids = json_object_get(doc.root, "consumerIdList");
    bool valid = json_is_array(ids);
    bool listed = false;
    *out = (struct rj_standing){.count = json_array_size(ids)};
    for (size_t i = 0; valid && i < out->count; i++) {
        json_t *id = json_array_get(ids, i);
        valid = json_is_string(id);
        int order =
            rj_slice_compare(rj_slice_of(json_string_value(id), json_string_length(id)), client_id);
        out->rank += order < 0;
        listed |= order == 0;
    }
    if (!listed) {
        out->rank = out->count;
    }
    rj_json_document_fini(&doc);
    return valid ? RJ_OK : RJ_ERR_MALFORMED;
}

enum rj_err rj_answer_pushed(const struct rj_command *push, struct rj_record *out,
                             struct rj_placement *placement)
{
    struct rj_field_reader in = rj_field_reader_over(push);
    struct rj_send send;
    if (rj_send_decode(&in, &send) != RJ_OK) {
        return in.err;
    }
    *out = (struct rj_record){
        .body = rj_command_body(push),
        .topic = send.topic,
        .properties = send.properties,
        .born_ms = send.born_ms,
        .queue_id = send.queue_id,
        .flag = send.flag,
        .sys_flag = send.sys_flag,
    };
    *placement =
        (struct rj_placement){.store_ms = (uint64_t)rj_field_i64_or(&in, "storeTimestamp", 0)};
    return in.err;
}
