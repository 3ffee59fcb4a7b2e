/* What brokers tell the name server (codes 103, 104, 322 and 904), and single topics that come and
 * go (217 and 216). Bodies are read on the slow lane, and the coordinator makes the changes. */
#include <ctype.h>

#include "codec/rocketmq/record.h"
#include "codec/rocketmq/route.h"
#include "dataplane/core/standing.h"
#include "dataplane/rocketmq/body.h"
#include "dataplane/rocketmq/nameserver/values.h"
#include "dataplane/rocketmq/reply.h"
#include "dataplane/rocketmq/state.h"
#include "dataplane/rocketmq/table.h"
#include "store/os/report.h"

enum {
    SILENCE_MS = 120000,
    TOPICS_PER_STEP = 1024,
    /* A small compressed body can hold many topics, and they are read faster than placed. */
    MAX_WAITING_TOPICS = 2 * RJ_REGISTRATION_MAX_TOPICS
};

struct body {
    struct rj_json_document doc;
    struct rj_registration registration;
    struct rj_topic_route route;
    struct rj_node node;
    size_t placed_count;
    _Atomic size_t *waiting_topics; /* The total in which its topics count. */
};

static struct rj_registry *registry_of(const struct rj_station *at)
{
    return &rj_rocketmq_of(at)->registry;
}

static bool fits_name(uint8_t byte)
{
    return !iscntrl(byte);
}

/* The Go client cuts an address out of a route's raw text, so it must need no escape. */
static bool fits_address(uint8_t byte)
{
    return isalnum(byte) || (byte != 0 && strchr(".:-_[]%", byte) != NULL);
}

/* Copies a field to `to`, which is zeroed. */
static void read_word(struct rj_field_reader *in, const char *name, bool (*fits)(uint8_t), char *to,
                      size_t capacity)
{
    struct rj_slice text = rj_field_text(in, name);
    bool valid = text.len > 0 && text.len < capacity;
    for (size_t i = 0; valid && i < text.len; i++) {
        valid = fits(text.data[i]);
        to[i] = (char)text.data[i];
    }
    if (!valid) {
        rj_field_reader_fail(in, name, RJ_ERR_MALFORMED);
    }
}

static void read_node(struct rj_field_reader *in, struct rj_node *node)
{
    read_word(in, "clusterName", fits_name, node->cluster, sizeof node->cluster);
    read_word(in, "brokerName", fits_name, node->name, sizeof node->name);
    read_word(in, "brokerAddr", fits_address, node->address, sizeof node->address);
    if (rj_command_find(in->command, RJ_LITERAL("haServerAddr")).len > 0) {
        read_word(in, "haServerAddr", fits_address, node->replication_address,
                  sizeof node->replication_address);
    }
    if ((node->id = rj_field_i64(in, "brokerId")) < 0) {
        rj_field_reader_fail(in, "brokerId", RJ_ERR_MALFORMED);
    }
    int32_t patience_ms = rj_field_i32_or(in, "heartbeatTimeoutMillis", SILENCE_MS);
    node->patience_ns = (uint64_t)(patience_ms > 0 ? patience_ms : SILENCE_MS) * RJ_NS_PER_MS;
}

static enum rj_verdict refuse_broker(struct rj_station *at, struct rj_request *req, const char *why)
{
    const struct rj_node *node = &((struct body *)rj_body_of(req))->node;
    rj_report(RJ_WARNING, "refused to register broker %s at %s: %s", node->name, node->address,
              why);
    return rj_refuse(at, req, RJ_REPLY_SYSTEM_ERROR, "%s", why);
}

static const char *why_not_placed(enum rj_err err)
{
    return err == RJ_ERR_FULL ? "the name server's 64 MiB for topics are full" : rj_err_text(err);
}

/* Only the node that speaks for the broker gives it topics. */
static enum rj_verdict place_topics(struct rj_station *at, struct rj_request *req)
{
    struct body *body = rj_body_of(req);
    const struct rj_node *first =
        rj_fleet_find(rj_registry_fleet(registry_of(at)), rj_slice_of_text(body->node.name));
    bool speaks = first != NULL && strcmp(first->address, body->node.address) == 0;
    for (size_t i = 0; speaks && body->placed_count < body->registration.topic_count; i++) {
        if (i == TOPICS_PER_STEP) {
            return rj_then(req, RJ_RETRY, place_topics);
        }
        enum rj_err err = rj_registry_place(registry_of(at), first->broker,
                                            &body->registration.topics[body->placed_count++]);
        if (err != RJ_OK) {
            return refuse_broker(at, req, why_not_placed(err));
        }
    }
    struct rj_encoder enc = rj_reply_begin(at, req, RJ_REPLY_SUCCESS);
    if (first != NULL && first->id == 0 && !speaks) {
        rj_encoder_text(&enc, "masterAddr", rj_slice_of_text(first->address));
        rj_encoder_text(&enc, "haServerAddr", rj_slice_of_text(first->replication_address));
    }
    /* Apache's broker takes even an empty table as an order to unmark its ordered topics. */
    struct rj_builder *out = rj_encoder_body(&enc);
    size_t header_end = out->len;
    if (rj_values_encode(at, RJ_ORDER_NAMESPACE, out) == 0) {
        out->len = header_end;
    }
    return rj_reply_end(at, req, &enc);
}

static enum rj_verdict enter(struct rj_station *at, struct rj_request *req)
{
    struct body *body = rj_body_of(req);
    /* That is the notice of one change, from a broker that has not seen itself dropped. The refusal
     * makes it send every topic. */
    if (body->registration.topic_count == 1 &&
        rj_registry_hear(registry_of(at), rj_slice_of_text(body->node.address), at->now.mono_ns) ==
            NULL) {
        return refuse_broker(at, req, "a first registration must carry all topics, not one");
    }
    body->node.version = body->registration.version;
    body->node.peer_id = req->peer->id;
    body->node.heard_ns = at->now.mono_ns;
    enum rj_err err = rj_registry_enter(registry_of(at), &body->node);
    switch (err) {
    case RJ_OK:
        return place_topics(at, req);
    case RJ_ERR_EXISTS:
        return refuse_broker(at, req, "a broker with a later stateVersion has that name and id");
    case RJ_ERR_FULL:
        return refuse_broker(at, req, "the name server holds at most 1024 brokers and replicas");
    default:
        return refuse_broker(at, req, rj_err_text(err));
    }
}

static void end_registration(struct rj_request *req)
{
    struct body *body = rj_body_of(req);
    atomic_fetch_sub(body->waiting_topics, body->registration.topic_count);
    rj_json_document_fini(&body->doc);
}

enum rj_verdict rj_process_register_broker(struct rj_station *at, struct rj_request *req)
{
    struct body *body = rj_body_attach(at, req, sizeof *body);
    if (body == NULL) {
        return rj_body_refuse(at, req);
    }
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    read_node(&in, &body->node);
    uint32_t crc = (uint32_t)rj_field_i32_or(&in, "bodyCrc32", 0);
    int64_t run = rj_field_i64_or(&in, RJ_ENROLMENT_RUN_FIELD, 0);
    if (in.err != RJ_OK) {
        return rj_refuse_field(at, req, &in);
    }
    /* So every member of a cluster can be given the same list of name servers. */
    if (run == rj_rocketmq_of(at)->bulletin.run) {
        return rj_reply_success(at, req);
    }
    if (strcmp(body->node.name, at->broker->name) == 0) {
        /* The roster says where the leader of this member's own group is. */
        bool is_fellow = rj_plant_is_replicated(at->plant) && run != 0 &&
                         strcmp(body->node.cluster, at->broker->cluster) == 0;
        return is_fellow ? rj_reply_success(at, req)
                         : refuse_broker(
                               at, req, "the name server's own broker has that name (broker.name)");
    }
    struct rj_slice bytes = rj_command_body(&req->command);
    if (crc != 0 && crc != rj_record_crc(bytes)) {
        return refuse_broker(at, req, "bodyCrc32 does not match the body");
    }
    if (bytes.len > 0 && rj_registration_decode(&body->doc, bytes, &body->registration) != RJ_OK) {
        return refuse_broker(at, req, body->doc.problem);
    }
    size_t count = body->registration.topic_count;
    body->waiting_topics = &rj_rocketmq_of(at)->registering_topics;
    req->cleanup = end_registration;
    if (atomic_fetch_add(body->waiting_topics, count) + count > MAX_WAITING_TOPICS) {
        return rj_refuse(at, req, RJ_REPLY_SYSTEM_BUSY,
                         "[OVERLOAD] over %d topics are being registered at once",
                         MAX_WAITING_TOPICS);
    }
    req->step = enter;
    return rj_move(req, RJ_COORDINATOR);
}

enum rj_verdict rj_process_unregister_broker(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    struct rj_slice name = rj_field_text(&in, "brokerName");
    struct rj_slice address = rj_field_text(&in, "brokerAddr");
    if (in.err != RJ_OK) {
        return rj_refuse_field(at, req, &in);
    }
    rj_registry_leave(registry_of(at), name, address);
    return rj_reply_success(at, req);
}

enum rj_verdict rj_process_broker_heartbeat(struct rj_station *at, struct rj_request *req)
{
    (void)rj_registry_hear(registry_of(at), rj_request_field(req, "brokerAddr"), at->now.mono_ns);
    return rj_reply_success(at, req);
}

static enum rj_verdict compare_versions(struct rj_station *at, struct rj_request *req)
{
    const struct rj_data_version *asked = &((struct body *)rj_body_of(req))->registration.version;
    const struct rj_node *node =
        rj_registry_hear(registry_of(at), rj_request_field(req, "brokerAddr"), at->now.mono_ns);
    struct rj_encoder enc = rj_reply_begin(at, req, RJ_REPLY_SUCCESS);
    rj_encoder_bool(&enc, "changed",
                    node == NULL || memcmp(&node->version, asked, sizeof *asked) != 0);
    if (node != NULL) {
        struct rj_json_writer json = rj_json_writer_over(rj_encoder_body(&enc));
        rj_data_version_write(&json, NULL, &node->version);
    }
    return rj_reply_end(at, req, &enc);
}

enum rj_verdict rj_process_query_data_version(struct rj_station *at, struct rj_request *req)
{
    struct body *body = rj_body_attach(at, req, sizeof *body);
    if (body == NULL || rj_data_version_decode(&body->doc, rj_command_body(&req->command),
                                               &body->registration.version) != RJ_OK) {
        return rj_body_refuse(at, req);
    }
    req->step = compare_versions;
    return rj_move(req, RJ_COORDINATOR);
}

static struct rj_registered_topic topic_on(const struct rj_request *req,
                                           const struct rj_route_queues *on)
{
    return (struct rj_registered_topic){rj_request_field(req, "topic"),
                                        {on->read_count, on->write_count, on->perm, on->sys_flag}};
}

/* Brokers that have not registered are passed over, as is the local one, whose catalog decides. */
static enum rj_verdict place_topic(struct rj_station *at, struct rj_request *req)
{
    const struct rj_topic_route *route = &((struct body *)rj_body_of(req))->route;
    enum rj_err err = RJ_OK;
    for (size_t i = 0; err == RJ_OK && i < route->queues_count; i++) {
        const struct rj_route_queues *on = &route->queues[i];
        const struct rj_node *node =
            rj_fleet_find(rj_registry_fleet(registry_of(at)), on->broker_name);
        struct rj_registered_topic topic = topic_on(req, on);
        if (node != NULL && node->broker != RJ_LOCAL_BROKER) {
            err = rj_registry_place(registry_of(at), node->broker, &topic);
        }
    }
    return err == RJ_OK ? rj_reply_success(at, req)
                        : rj_refuse(at, req, RJ_REPLY_SYSTEM_ERROR, "%s", why_not_placed(err));
}

enum rj_verdict rj_process_register_topic(struct rj_station *at, struct rj_request *req)
{
    struct body *body = rj_body_attach(at, req, sizeof *body);
    if (body == NULL ||
        rj_topic_route_decode(&body->doc, rj_command_body(&req->command), &body->route) != RJ_OK) {
        return rj_body_refuse(at, req);
    }
    bool sound = body->route.queues_count <= RJ_MAX_NODES;
    for (size_t i = 0; sound && i < body->route.queues_count; i++) {
        struct rj_registered_topic topic = topic_on(req, &body->route.queues[i]);
        sound = rj_registered_topic_is_sound(&topic);
    }
    if (!sound) {
        return rj_refuse(
            at, req, RJ_REPLY_INVALID_PARAMETER,
            "a topic has a name of 1 to %d bytes, at most %d brokers, and no negative numbers",
            RJ_REGISTERED_TOPIC_MAX_BYTES, RJ_MAX_NODES);
    }
    req->step = place_topic;
    return rj_move(req, RJ_COORDINATOR);
}

enum rj_verdict rj_process_unregister_topic(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    struct rj_slice topic = rj_field_text(&in, "topic");
    struct rj_slice cluster = rj_field_text_or(&in, "clusterName", RJ_LITERAL(""));
    if (in.err != RJ_OK) {
        return rj_refuse_field(at, req, &in);
    }
    const struct rj_fleet *fleet = rj_registry_fleet(registry_of(at));
    enum rj_err err = RJ_OK;
    for (size_t i = 0; err == RJ_OK && i < fleet->count; i++) {
        const struct rj_node *node = &fleet->nodes[i];
        if (cluster.len == 0 || rj_slice_equal(cluster, rj_slice_of_text(node->cluster))) {
            err = rj_registry_unplace(registry_of(at), node->broker, topic);
        }
    }
    return err == RJ_OK ? rj_reply_success(at, req) : rj_wait_or_refuse(at, req, err);
}
