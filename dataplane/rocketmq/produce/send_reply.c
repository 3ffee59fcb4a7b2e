/* Codes 324 and 325: a consumer's reply to a request message. It is pushed to the producer that
 * waits for it (code 326), and then stored like any send. */
#include "dataplane/access/guard.h"
#include "dataplane/rocketmq/produce/send.h"
#include "dataplane/rocketmq/reply.h"
#include "dataplane/rocketmq/state.h"
#include "dataplane/rocketmq/table.h"

#define TIMEOUT_NS (10 * RJ_NS_PER_S)

struct replying {
    uint64_t pushed_ms;
};

static void put_address(struct rj_encoder *enc, const char *name, const struct rj_address *address)
{
    char text[RJ_ADDRESS_TEXT_BYTES];
    rj_encoder_text(enc, name, rj_slice_of_text(rj_address_format(address, text)));
}

static enum rj_err compose(const struct rj_request *req, int32_t opaque, struct rj_builder *out)
{
    uint64_t pushed_ms = RJ_STATE(req, const struct replying)->pushed_ms;
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    struct rj_send send;
    enum rj_err err = rj_send_decode(&in, &send);
    if (err != RJ_OK) {
        return err;
    }
    uint8_t memory[RJ_PROPERTIES_MAX_BYTES + RJ_PROPERTIES_RESERVE_BYTES];
    struct rj_builder properties = rj_builder_over(memory, sizeof memory);
    rj_builder_put(&properties, send.properties);
    rj_properties_append_number(&properties, RJ_LITERAL("PUSH_REPLY_TIME"), (int64_t)pushed_ms);

    struct rj_encoder enc = rj_encoder_begin(
        out, rj_envelope_of(RJ_ENCODING_JSON, RJ_REQUEST_PUSH_REPLY_MESSAGE_TO_CLIENT, opaque, 0));
    rj_encoder_text(&enc, "producerGroup", send.producer_group);
    rj_encoder_text(&enc, "topic", send.topic);
    rj_encoder_text(&enc, "defaultTopic", send.default_topic);
    rj_encoder_number(&enc, "defaultTopicQueueNums", send.default_queue_count);
    rj_encoder_number(&enc, "queueId", send.queue_id);
    rj_encoder_number(&enc, "sysFlag", send.sys_flag);
    rj_encoder_number(&enc, "bornTimestamp", send.born_ms);
    rj_encoder_number(&enc, "flag", send.flag);
    rj_encoder_text(&enc, "properties", rj_builder_slice(&properties));
    rj_encoder_number(&enc, "reconsumeTimes", send.reconsume_times);
    rj_encoder_bool(&enc, "unitMode", false);
    put_address(&enc, "bornHost", &req->peer->remote);
    put_address(&enc, "storeHost", &req->peer->broker);
    rj_encoder_number(&enc, "storeTimestamp", (int64_t)pushed_ms);
    rj_builder_put(rj_encoder_body(&enc), rj_command_body(&req->command));
    return rj_encoder_end(&enc);
}

static enum rj_verdict store(struct rj_station *at, struct rj_request *req)
{
    if (req->call.result != RJ_OK) {
        return rj_refuse(at, req, RJ_REPLY_SYSTEM_ERROR, "the requester did not take the reply: %s",
                         rj_err_text(req->call.result));
    }
    int32_t code = ((const struct rj_command *)(const void *)req->scratch->data)->code;
    rj_block_release(req->scratch);
    req->scratch = NULL;
    if (code != RJ_REPLY_SUCCESS) {
        return rj_refuse(at, req, RJ_REPLY_SYSTEM_ERROR,
                         "the requester refused the reply with code %d", code);
    }
    req->step = rj_process_send;
    return rj_process_send(at, req);
}

/* The request names only the client, not its producer group. Any account can claim any client id,
 * so `*disputed` is set if two of them do. */
static const struct rj_group_member *find_producer(const struct rj_station *at,
                                                   struct rj_slice client_id, bool *disputed)
{
    const struct rj_members *members = &rj_rocketmq_of(at)->members;
    struct rj_directory_walk walk = {0};
    const struct rj_group_member *found = NULL;
    for (const struct rj_roster *roster = NULL;
         (found == NULL || rj_guard_is_on(at)) &&
         (roster = rj_members_next(members, RJ_PRODUCERS, &walk)) != NULL;) {
        found = found != NULL ? found : rj_roster_member_named(roster, client_id);
        for (size_t i = 0; found != NULL && i < roster->member_count; i++) {
            *disputed |= !rj_logins_share_account(roster->members[i]->login, found->login) &&
                         rj_slice_equal(roster->members[i]->client_id, client_id);
        }
    }
    return found;
}

enum rj_verdict rj_process_send_reply(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    struct rj_send send;
    if (rj_send_decode(&in, &send) != RJ_OK) {
        return rj_refuse_field(at, req, &in);
    }
    if (!rj_sending_check_sizes(at, req, &send)) {
        return RJ_DONE;
    }
    struct rj_slice client_id = rj_properties_find(send.properties, RJ_LITERAL("REPLY_TO_CLIENT"));
    if (client_id.len == 0) {
        return rj_refuse(at, req, RJ_REPLY_SYSTEM_ERROR,
                         "the reply lacks the property REPLY_TO_CLIENT");
    }
    bool disputed = false;
    const struct rj_group_member *requester = find_producer(at, client_id, &disputed);
    if (disputed && rj_guard_is_on(at)) {
        const char *why = "clients of two accounts have the requester's client id";
        struct rj_caller caller = rj_guard_caller(at, req);
        rj_access_note(at->plant->access, &caller, RJ_REFUSAL_RIGHTS, why);
        return rj_refuse(at, req, RJ_REPLY_NO_PERMISSION, "%s", why);
    }
    if (requester == NULL) {
        return rj_refuse(at, req, RJ_REPLY_SYSTEM_ERROR, "the requester \"%.*s\" is not online",
                         RJ_SLICE_ARGS(client_id));
    }
    RJ_STATE(req, struct replying)->pushed_ms = at->now.wall_ms;
    req->call.peer_id = requester->peer_id;
    req->call.timeout_ns = TIMEOUT_NS;
    req->call.compose = compose;
    return rj_then(req, RJ_CALL, store);
}
