/* Who is connected, and what they subscribe to (203, 204, 328, 345). Thread: the slow lane. */
#include <inttypes.h>

#include "dataplane/kafka/groups/groups.h"
#include "dataplane/rocketmq/admin/bodies.h"
#include "dataplane/rocketmq/state.h"
#include "dataplane/rocketmq/table.h"
#include "dataplane/stomp/members.h"

static void put_identity(struct rj_json_writer *json, const struct rj_group_member *member,
                         const char *address_name)
{
    rj_json_text(json, "clientId", member->client_id);
    rj_json_address(json, address_name, &member->address);
    rj_json_text(json, "language", rj_slice_of_text(rj_language_name(member->language)));
    rj_json_number(json, "version", member->version);
}

/* Apache's broker does not know these, and its tools ignore them. */
static void put_own_subscriptions(struct rj_json_writer *json, const struct rj_group_member *member)
{
    rj_json_open_array(json, "subscriptionSet");
    for (size_t i = 0; i < member->subscription_count; i++) {
        rj_json_subscription(json, NULL, &member->subscriptions[i]);
    }
    rj_json_close_array(json);
}

static void put_consumer_terms(struct rj_json_writer *json, const struct rj_roster *roster)
{
    const struct rj_group_member *newest = rj_roster_newest(roster);
    rj_consumer_style_encode(json, newest->type, newest->model, newest->from);
    rj_json_open_object(json, "subscriptionTable");
    for (size_t i = 0; i < roster->interest_count; i++) {
        rj_json_key(json, roster->interests[i].newest->topic);
        rj_json_subscription(json, NULL, roster->interests[i].newest);
    }
    rj_json_close_object(json);
}

/* Of another protocol. */
static void put_guest(struct rj_json_writer *json, struct rj_slice id, struct rj_address address)
{
    struct rj_group_member member = {
        .client_id = id, .address = address, .language = RJ_LANGUAGE_OTHER};
    rj_json_open_object(json, NULL);
    put_identity(json, &member, "clientAddr");
    rj_json_close_object(json);
}

static enum rj_verdict end_guests(struct rj_station *at, struct rj_request *req,
                                  struct rj_json_reply *reply)
{
    rj_json_close_array(&reply->json);
    rj_consumer_style_encode(&reply->json, RJ_CONSUME_ACTIVELY, RJ_MODEL_CLUSTERING, 0);
    rj_json_open_object(&reply->json, "subscriptionTable");
    rj_json_close_object(&reply->json);
    return rj_json_reply_end(at, req, reply);
}

static enum rj_verdict list_kafka_members(struct rj_station *at, struct rj_request *req,
                                          const struct rj_kafka_roll *roll)
{
    struct rj_json_reply reply = rj_json_reply_begin(at, req);
    rj_json_open_array(&reply.json, "connectionSet");
    for (size_t i = 0; i < roll->count; i++) {
        put_guest(&reply.json, roll->members[i].id, roll->members[i].address);
    }
    return end_guests(at, req, &reply);
}

static enum rj_verdict list_stomp_members(struct rj_station *at, struct rj_request *req,
                                          uint64_t group_id)
{
    struct rj_stomp_identity members[RJ_STOMP_MAX_LISTED];
    size_t count = rj_stomp_members_of(at->plant, group_id, members, RJ_COUNT_OF(members));
    struct rj_json_reply reply = rj_json_reply_begin(at, req);
    rj_json_open_array(&reply.json, "connectionSet");
    for (size_t i = 0; i < rj_min(count, RJ_COUNT_OF(members)); i++) {
        uint8_t memory[48];
        struct rj_builder id = rj_builder_over(memory, sizeof memory);
        rj_builder_printf(&id, "stomp-%" PRIu64 "-%" PRIu32, members[i].session, members[i].serial);
        put_guest(&reply.json, rj_builder_slice(&id), members[i].address);
    }
    return end_guests(at, req, &reply);
}

enum rj_verdict rj_process_get_connections(struct rj_station *at, struct rj_request *req)
{
    bool consume = req->command.code == RJ_REQUEST_GET_CONSUMER_CONNECTION_LIST;
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    struct rj_slice group = rj_field_text(&in, consume ? "consumerGroup" : "producerGroup");
    if (in.err != RJ_OK) {
        return rj_refuse_field(at, req, &in);
    }
    const struct rj_kafka_roll *roll = consume ? rj_kafka_roll_of(at->plant, group) : NULL;
    if (roll != NULL) {
        return list_kafka_members(at, req, roll);
    }
    const struct rj_object *stored = consume ? rj_catalog_find(at->catalog, RJ_GROUP, group) : NULL;
    if (stored != NULL && rj_stomp_members_of(at->plant, stored->id, NULL, 0) > 0) {
        return list_stomp_members(at, req, stored->id);
    }
    const struct rj_roster *roster = rj_members_roster(
        &rj_rocketmq_of(at)->members, consume ? RJ_CONSUMERS : RJ_PRODUCERS, group);
    if (roster == NULL) {
        return rj_refuse(at, req, consume ? RJ_REPLY_CONSUMER_NOT_ONLINE : RJ_REPLY_SYSTEM_ERROR,
                         "group \"%.*s\" is not online", RJ_SLICE_ARGS(group));
    }
    struct rj_json_reply reply = rj_json_reply_begin(at, req);
    rj_json_open_array(&reply.json, "connectionSet");
    for (size_t i = 0; i < roster->member_count; i++) {
        rj_json_open_object(&reply.json, NULL);
        put_identity(&reply.json, roster->members[i], "clientAddr");
        if (consume && roster->conflicted) {
            put_own_subscriptions(&reply.json, roster->members[i]);
        }
        rj_json_close_object(&reply.json);
    }
    rj_json_close_array(&reply.json);
    if (consume) {
        put_consumer_terms(&reply.json, roster);
    }
    return rj_json_reply_end(at, req, &reply);
}

enum rj_verdict rj_process_get_producers(struct rj_station *at, struct rj_request *req)
{
    struct rj_json_reply reply = rj_json_reply_begin(at, req);
    struct rj_json_writer *json = &reply.json;
    rj_json_open_object(json, "data");
    struct rj_directory_walk walk = {0};
    for (const struct rj_roster *roster;
         (roster = rj_members_next(&rj_rocketmq_of(at)->members, RJ_PRODUCERS, &walk)) != NULL;) {
        rj_json_key(json, roster->listing.key);
        rj_json_open_array(json, NULL);
        for (size_t i = 0; i < roster->member_count; i++) {
            int64_t silent_ns = (int64_t)(at->now.mono_ns - roster->members[i]->heard_ns);
            rj_json_open_object(json, NULL);
            put_identity(json, roster->members[i], "remoteIP");
            rj_json_number(json, "lastUpdateTimestamp",
                           (int64_t)at->now.wall_ms - silent_ns / (int64_t)RJ_NS_PER_MS);
            rj_json_close_object(json);
        }
        rj_json_close_array(json);
    }
    rj_json_close_object(json);
    return rj_json_reply_end(at, req, &reply);
}

enum rj_verdict rj_process_get_subscription(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    struct rj_slice group = rj_field_text(&in, "group");
    struct rj_slice topic = rj_field_text(&in, "topic");
    if (in.err != RJ_OK) {
        return rj_refuse_field(at, req, &in);
    }
    struct rj_json_reply reply = rj_json_reply_begin(at, req);
    rj_json_text(&reply.json, "group", group);
    rj_json_text(&reply.json, "topic", topic);
    rj_json_interest(&reply.json, at, group, topic);
    return rj_json_reply_end(at, req, &reply);
}
