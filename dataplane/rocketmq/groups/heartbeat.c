/* Joining, leaving and listing a group (codes 34, 35 and 38). */
#include "dataplane/access/guard.h"
#include "dataplane/rocketmq/body.h"
#include "dataplane/rocketmq/reply.h"
#include "dataplane/rocketmq/resolve.h"
#include "dataplane/rocketmq/state.h"
#include "dataplane/rocketmq/table.h"
#include "store/os/report.h"

enum {
    MAX_ID_BYTES = 1024,
    MAX_GROUPS = 4096
};

struct body {
    struct rj_json_document doc;
    struct rj_heartbeat heartbeat;
};

/* True while the object is being created. One that the store refuses is done without. */
static bool is_coming(struct rj_station *at, const struct rj_definition *definition)
{
    if (rj_catalog_find(at->catalog, definition->kind, definition->name) != NULL) {
        return false;
    }
    enum rj_err err = rj_shard_define(at->shard, definition);
    if (err != RJ_ERR_WAIT && definition->kind != RJ_SUBSCRIPTION) {
        rj_report(RJ_WARNING, "cannot create \"%.*s\" for a consumer: %s",
                  RJ_SLICE_ARGS(definition->name), rj_err_text(err));
    }
    return err == RJ_ERR_WAIT;
}

/* Creates the group, its retry topic, and the record of when it first subscribed to each topic.
 * True while any of them is not committed. */
static bool awaits_catalog(struct rj_station *at, const struct rj_heartbeat_consumer *consumer)
{
    const struct rj_object *group = rj_catalog_find(at->catalog, RJ_GROUP, consumer->group);
    if (group == NULL) {
        struct rj_definition definition = rj_group_default(consumer->group);
        return at->broker->auto_create_groups && rj_group_name_problem(consumer->group) == NULL &&
               is_coming(at, &definition);
    }
    uint8_t name[RJ_SUBSCRIPTION_NAME_BYTES];
    struct rj_definition retry_topic = rj_retry_topic_of(group, name);
    bool awaits = is_coming(at, &retry_topic);
    bool from_last =
        consumer->from == RJ_CONSUME_FROM_LAST_OFFSET && consumer->model == RJ_MODEL_CLUSTERING;
    for (size_t i = 0; from_last && i < consumer->subscription_count; i++) {
        struct rj_slice topic = consumer->subscriptions[i].topic;
        if (!rj_topic_is_retry(topic) && rj_topic_name_problem(topic) == NULL) {
            struct rj_definition subscription = {
                .kind = RJ_SUBSCRIPTION,
                .name = rj_subscription_name(group, topic, name),
            };
            subscription.subscription.since = rj_shard_position(at->shard);
            awaits |= is_coming(at, &subscription);
        }
    }
    return awaits;
}

static enum rj_err join_groups(struct rj_station *at, const struct rj_request *req,
                               const struct rj_heartbeat *heartbeat, bool *resend)
{
    struct rj_members *members = &rj_rocketmq_of(at)->members;
    enum rj_err err = RJ_OK;
    for (size_t i = 0; err == RJ_OK && i < heartbeat->consumer_count; i++) {
        const struct rj_heartbeat_consumer *consumer = &heartbeat->consumers[i];
        /* The consumer of a group that does not exist learns so from its pulls. */
        if (rj_catalog_find(at->catalog, RJ_GROUP, consumer->group) != NULL) {
            err = rj_members_hear(members, at, req, heartbeat, RJ_CONSUMERS, consumer, resend);
        }
    }
    for (size_t i = 0; err == RJ_OK && i < heartbeat->producer_count; i++) {
        struct rj_heartbeat_consumer producer = {.group = heartbeat->producer_groups[i]};
        err = rj_members_hear(members, at, req, heartbeat, RJ_PRODUCERS, &producer, resend);
    }
    return err;
}

static enum rj_verdict hear(struct rj_station *at, struct rj_request *req)
{
    const struct rj_heartbeat *heartbeat = &((struct body *)rj_body_of(req))->heartbeat;
    bool awaits = false;
    for (size_t i = 0; i < heartbeat->consumer_count; i++) {
        awaits |= awaits_catalog(at, &heartbeat->consumers[i]);
    }
    if (awaits) {
        return RJ_RETRY;
    }
    /* Word of the connection's end may have overtaken the heartbeat. */
    bool resend = false;
    enum rj_err err =
        atomic_load(&req->peer->gone) ? RJ_OK : join_groups(at, req, heartbeat, &resend);
    if (err != RJ_OK) {
        return rj_refuse(at, req, RJ_REPLY_SYSTEM_ERROR, "cannot keep more members of groups: %s",
                         rj_err_text(err));
    }
    struct rj_encoder enc = rj_reply_begin(at, req, RJ_REPLY_SUCCESS);
    rj_encoder_bool(&enc, "IS_SUPPORT_HEART_BEAT_V2", true);
    rj_encoder_bool(&enc, "IS_SUB_CHANGE", resend || heartbeat->fingerprint == 0);
    return rj_reply_end(at, req, &enc);
}

/* Producer groups are not resources, so any account may join one. */
static bool may_join(struct rj_station *at, struct rj_request *req,
                     const struct rj_heartbeat *heartbeat)
{
    bool may = true;
    for (size_t i = 0; may && i < heartbeat->consumer_count; i++) {
        const struct rj_heartbeat_consumer *consumer = &heartbeat->consumers[i];
        may = rj_guard_require(at, req, RJ_ON_GROUP, consumer->group, RJ_MAY_SUB);
        for (size_t j = 0; may && j < consumer->subscription_count; j++) {
            may = rj_guard_require(at, req, RJ_ON_TOPIC, consumer->subscriptions[j].topic,
                                   RJ_MAY_SUB);
        }
    }
    return may;
}

enum rj_verdict rj_process_heartbeat(struct rj_station *at, struct rj_request *req)
{
    struct body *body = rj_body_attach(at, req, sizeof *body);
    if (body == NULL || rj_heartbeat_decode(&body->doc, rj_command_body(&req->command),
                                            &body->heartbeat) != RJ_OK) {
        return rj_body_refuse(at, req);
    }
    if (body->heartbeat.client_id.len > MAX_ID_BYTES) {
        return rj_refuse(at, req, RJ_REPLY_INVALID_PARAMETER, "clientID is over %d bytes",
                         MAX_ID_BYTES);
    }
    if (body->heartbeat.consumer_count + body->heartbeat.producer_count > MAX_GROUPS) {
        return rj_refuse(at, req, RJ_REPLY_INVALID_PARAMETER, "a heartbeat names over %d groups",
                         MAX_GROUPS);
    }
    if (!may_join(at, req, &body->heartbeat)) {
        return RJ_DONE;
    }
    req->step = hear;
    return rj_move(req, RJ_COORDINATOR);
}

enum rj_verdict rj_process_unregister_client(struct rj_station *at, struct rj_request *req)
{
    static const char *const fields[RJ_SIDES] = {"consumerGroup", "producerGroup"};
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    for (unsigned side = 0; side < RJ_SIDES; side++) {
        rj_members_leave(&rj_rocketmq_of(at)->members, at, req->peer->id, side,
                         rj_field_text_or(&in, fields[side], RJ_LITERAL("")));
    }
    return rj_reply_success(at, req);
}

enum rj_verdict rj_process_get_consumer_ids(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    struct rj_slice group = rj_field_text(&in, "consumerGroup");
    if (in.err != RJ_OK) {
        return rj_refuse_field(at, req, &in);
    }
    const struct rj_roster *roster = rj_consumers_of(at, group);
    if (roster == NULL) {
        return rj_refuse(at, req, RJ_REPLY_SYSTEM_ERROR, "no consumer of group \"%.*s\" is online",
                         RJ_SLICE_ARGS(group));
    }
    req->scratch = rj_pool_overdraw(at->pool, roster->member_count * sizeof(struct rj_slice));
    if (req->scratch == NULL) {
        return rj_wait_or_refuse(at, req, RJ_ERR_NO_MEMORY);
    }
    struct rj_slice *ids = (struct rj_slice *)(void *)req->scratch->data;
    for (size_t i = 0; i < roster->member_count; i++) {
        ids[i] = roster->members[i]->client_id;
    }
    struct rj_encoder enc = rj_reply_begin(at, req, RJ_REPLY_SUCCESS);
    rj_consumer_ids_encode(rj_encoder_body(&enc), ids, roster->member_count);
    return rj_reply_end(at, req, &enc);
}
