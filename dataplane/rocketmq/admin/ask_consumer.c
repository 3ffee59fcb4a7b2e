/* Puts an operator's question to consumers: how one is running (307), whether it can consume a
 * message (309), and where each has got to (223, which asks them with 221). */
#include "codec/rocketmq/offset_id.h"
#include "dataplane/rocketmq/access/checks.h"
#include "dataplane/rocketmq/admin/bodies.h"
#include "dataplane/rocketmq/consume/records.h"
#include "dataplane/rocketmq/reply.h"
#include "dataplane/rocketmq/state.h"
#include "dataplane/rocketmq/table.h"

#define RELAY_TIMEOUT_NS (10 * RJ_NS_PER_S)
#define STATUS_TIMEOUT_NS (5 * RJ_NS_PER_S)

/* Starts a call with those of the request's fields that a consumer reads. */
static struct rj_encoder begin_call(const struct rj_request *req, int32_t code, int32_t opaque,
                                    struct rj_builder *out)
{
    static const char *const passed_on[] = {"consumerGroup", "clientId", "jstackEnable",
                                            "msgId",         "topic",    "group"};
    struct rj_encoder enc =
        rj_encoder_begin(out, rj_envelope_of(RJ_ENCODING_JSON, code, opaque, 0));
    for (size_t i = 0; i < RJ_COUNT_OF(passed_on); i++) {
        struct rj_slice value = rj_request_field(req, passed_on[i]);
        if (value.data != NULL) {
            rj_encoder_text(&enc, passed_on[i], value);
        }
    }
    return enc;
}

struct relaying {
    const char *broker_name;
    int32_t topic_sys_flag;
    int32_t group_sys_flag;
};

/* The request's `scratch` holds the record to consume, if there is one. */
static enum rj_err compose_relayed(const struct rj_request *req, int32_t opaque,
                                   struct rj_builder *out)
{
    struct rj_encoder enc = begin_call(req, req->command.code, opaque, out);
    if (req->scratch != NULL) {
        const struct relaying *relaying = RJ_STATE(req, const struct relaying);
        rj_encoder_text(&enc, "brokerName", rj_slice_of_text(relaying->broker_name));
        rj_encoder_number(&enc, "topicSysFlag", relaying->topic_sys_flag);
        rj_encoder_number(&enc, "groupSysFlag", relaying->group_sys_flag);
        rj_builder_put(rj_encoder_body(&enc), rj_block_bytes(req->scratch));
    }
    return rj_encoder_end(&enc);
}

static const struct rj_command *answer_of(const struct rj_request *req)
{
    return (const void *)req->scratch->data;
}

static enum rj_verdict relay(struct rj_station *at, struct rj_request *req)
{
    enum rj_err err = req->call.result;
    if (err != RJ_OK) {
        return rj_refuse(
            at, req, err == RJ_ERR_TIMEOUT ? RJ_REPLY_CONSUME_MSG_TIMEOUT : RJ_REPLY_SYSTEM_ERROR,
            "the consumer did not answer: %s", rj_err_text(err));
    }
    struct rj_encoder enc = rj_reply_begin(at, req, answer_of(req)->code);
    rj_encoder_remark(&enc, rj_command_remark(answer_of(req)));
    rj_builder_put(rj_encoder_body(&enc), rj_command_body(answer_of(req)));
    return rj_reply_end(at, req, &enc);
}

static enum rj_err load_record(struct rj_station *at, struct rj_request *req, struct rj_slice id,
                               struct rj_slice group_name)
{
    struct rj_address host;
    uint64_t position = 0;
    struct rj_entry entry;
    enum rj_err err = rj_offset_id_decode(id, &host, &position) == RJ_OK
                          ? rj_shard_fetch(at->shard, position, &entry)
                          : RJ_ERR_NOT_FOUND;
    if (err != RJ_OK) {
        return err;
    }
    if (!rj_check_stored(at, req, entry.key, RJ_MAY_SUB)) {
        return RJ_ERR_DENIED;
    }
    req->scratch = rj_pool_overdraw(at->pool, entry.payload.len + RJ_RECORD_IPV6_EXTRA_BYTES);
    if (req->scratch == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    rj_records_add(&entry, &req->peer->broker, req->scratch);
    const struct rj_object *topic = rj_catalog_get(at->catalog, rj_key_topic(entry.key));
    const struct rj_object *group = rj_catalog_find(at->catalog, RJ_GROUP, group_name);
    *RJ_STATE(req, struct relaying) = (struct relaying){
        .broker_name = at->broker->name,
        .topic_sys_flag = topic != NULL ? (int32_t)topic->is.topic.sys_flag : 0,
        .group_sys_flag = group != NULL ? (int32_t)group->is.group.sys_flag : 0,
    };
    return RJ_OK;
}

enum rj_verdict rj_process_ask_consumer(struct rj_station *at, struct rj_request *req)
{
    bool consumes = req->command.code == RJ_REQUEST_CONSUME_MESSAGE_DIRECTLY;
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    struct rj_slice group = rj_field_text(&in, "consumerGroup");
    struct rj_slice client_id = rj_field_text(&in, "clientId");
    struct rj_slice id = consumes ? rj_field_text(&in, "msgId") : RJ_LITERAL("");
    if (in.err != RJ_OK) {
        return rj_refuse_field(at, req, &in);
    }
    const struct rj_roster *roster = rj_consumers_of(at, group);
    const struct rj_group_member *member =
        roster != NULL ? rj_roster_member_named(roster, client_id) : NULL;
    if (member == NULL) {
        return rj_refuse(at, req, RJ_REPLY_SYSTEM_ERROR,
                         "client \"%.*s\" of group \"%.*s\" is not online",
                         RJ_SLICE_ARGS(client_id), RJ_SLICE_ARGS(group));
    }
    enum rj_err err = consumes ? load_record(at, req, id, group) : RJ_OK;
    if (err == RJ_ERR_NOT_FOUND) {
        return rj_refuse(at, req, RJ_REPLY_SYSTEM_ERROR, "no message has the offset id \"%.*s\"",
                         RJ_SLICE_ARGS(id));
    }
    if (err != RJ_OK) {
        return err == RJ_ERR_DENIED ? RJ_DONE : rj_wait_or_refuse(at, req, err);
    }
    req->call.peer_id = member->peer_id;
    req->call.timeout_ns = RELAY_TIMEOUT_NS;
    req->call.compose = compose_relayed;
    return rj_then(req, RJ_CALL, relay);
}

/* Members are asked one after another, in the order of their connections' ids. */
struct canvassing {
    struct rj_builder table;
    struct rj_json_writer json;
    uint64_t next_peer_id;
};

static void end_canvass(struct rj_request *req)
{
    rj_builder_fini(&RJ_STATE(req, struct canvassing)->table);
}

static enum rj_err compose_status(const struct rj_request *req, int32_t opaque,
                                  struct rj_builder *out)
{
    struct rj_encoder enc =
        begin_call(req, RJ_REQUEST_GET_CONSUMER_STATUS_FROM_CLIENT, opaque, out);
    return rj_encoder_end(&enc);
}

/* The text of the answer's table, or none. Its keys are objects, so no JSON library reads it. */
static struct rj_slice queue_table_in(struct rj_slice body)
{
    struct rj_slice name = RJ_LITERAL("\"messageQueueTable\":");
    const uint8_t *found = body.len > 0 ? memmem(body.data, body.len, name.data, name.len) : NULL;
    struct rj_slice rest =
        rj_slice_after(body, found != NULL ? (size_t)(found - body.data) + name.len : body.len);
    size_t depth = 0;
    bool quoted = false;
    for (size_t i = 0; i < rest.len && rest.data[0] == '{'; i++) {
        uint8_t byte = rest.data[i];
        i += quoted && byte == '\\';
        quoted ^= byte == '"';
        depth += !quoted && byte == '{';
        if (!quoted && byte == '}' && --depth == 0) {
            return rj_slice_of(rest.data, i + 1);
        }
    }
    return RJ_LITERAL("");
}

static rj_step_fn take_status;

static enum rj_verdict ask_next(struct rj_station *at, struct rj_request *req,
                                const struct rj_roster *roster)
{
    struct canvassing *canvassing = RJ_STATE(req, struct canvassing);
    struct rj_slice only = rj_request_field(req, "clientAddr");
    req->call.peer_id = RJ_NEVER;
    for (size_t i = 0; roster != NULL && i < roster->member_count; i++) {
        const struct rj_group_member *member = roster->members[i];
        if (member->peer_id >= canvassing->next_peer_id &&
            (only.len == 0 || rj_slice_equal(only, member->client_id))) {
            req->call.peer_id = rj_min(req->call.peer_id, member->peer_id);
        }
    }
    if (req->call.peer_id != RJ_NEVER && canvassing->table.len < RJ_FRAME_MAX_BYTES &&
        rj_request_may_park(at, req)) {
        canvassing->next_peer_id = req->call.peer_id + 1;
        req->call.timeout_ns = STATUS_TIMEOUT_NS;
        req->call.compose = compose_status;
        return rj_then(req, RJ_CALL, take_status);
    }
    rj_json_close_object(&canvassing->json);
    if (canvassing->table.failed) {
        return rj_wait_or_refuse(at, req, RJ_ERR_NO_MEMORY);
    }
    struct rj_json_reply reply = rj_json_reply_begin(at, req);
    rj_json_raw(&reply.json, "consumerTable", rj_builder_slice(&canvassing->table));
    return rj_json_reply_end(at, req, &reply);
}

/* A member that does not answer is left out. */
static enum rj_verdict take_status(struct rj_station *at, struct rj_request *req)
{
    const struct rj_roster *roster = rj_consumers_of(at, rj_request_field(req, "group"));
    const struct rj_group_member *member =
        roster != NULL ? rj_roster_member_at(roster, req->call.peer_id) : NULL;
    if (member != NULL && req->call.result == RJ_OK) {
        struct rj_slice table = queue_table_in(rj_command_body(answer_of(req)));
        if (table.len > 0) {
            rj_json_key(&RJ_STATE(req, struct canvassing)->json, member->client_id);
            rj_json_raw(&RJ_STATE(req, struct canvassing)->json, NULL, table);
        }
    }
    return ask_next(at, req, roster);
}

enum rj_verdict rj_process_canvass_consumers(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    struct rj_slice group = rj_field_text(&in, "group");
    (void)rj_field_text(&in, "topic");
    if (in.err != RJ_OK) {
        return rj_refuse_field(at, req, &in);
    }
    const struct rj_roster *roster = rj_consumers_of(at, group);
    if (roster == NULL) {
        return rj_refuse(at, req, RJ_REPLY_SYSTEM_ERROR, "group \"%.*s\" is not online",
                         RJ_SLICE_ARGS(group));
    }
    struct canvassing *canvassing = RJ_STATE(req, struct canvassing);
    *canvassing = (struct canvassing){.table = rj_builder_growing()};
    canvassing->json = rj_json_writer_over(&canvassing->table);
    rj_json_open_object(&canvassing->json, NULL);
    req->cleanup = end_canvass;
    return ask_next(at, req, roster);
}
