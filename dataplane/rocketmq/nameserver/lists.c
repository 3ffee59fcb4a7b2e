/* Requests that walk every topic: the lists (codes 206, 224, 304 and 311 to 313), and wiping or
 * restoring a broker's write permission (205 and 327). They start on the slow lane. */
#include "dataplane/core/objects.h"
#include "dataplane/core/standing.h"
#include "dataplane/rocketmq/access/checks.h"
#include "dataplane/rocketmq/reply.h"
#include "dataplane/rocketmq/state.h"
#include "dataplane/rocketmq/table.h"

/* The bits of a topic's system flag. */
enum {
    UNIT = 1,
    UNIT_SUBSCRIBED = 2
};

/* Which topics are wanted: those with a placement that meets every condition. */
struct sieve {
    const struct rj_fleet *fleet;
    struct rj_slice cluster; /* Any, while its `data` is NULL. So too the broker. */
    struct rj_slice broker;
    int32_t flag_mask;
    int32_t flags;
};

static bool admits(struct rj_slice wanted, const char *name)
{
    return wanted.data == NULL || rj_slice_equal(wanted, rj_slice_of_text(name));
}

static bool passes(const struct sieve *sieve, const char *cluster, const char *broker,
                   int32_t sys_flag)
{
    return (sys_flag & sieve->flag_mask) == sieve->flags && admits(sieve->cluster, cluster) &&
           admits(sieve->broker, broker);
}

static bool passes_here(const struct rj_station *at, const struct sieve *sieve,
                        const struct rj_topic_settings *topic)
{
    return passes(sieve, at->broker->cluster, at->broker->name, (int32_t)topic->sys_flag);
}

static bool passes_elsewhere(const struct sieve *sieve, const struct rj_placements *placements)
{
    for (size_t i = 0; i < sieve->fleet->count; i++) {
        const struct rj_node *node = &sieve->fleet->nodes[i];
        const struct rj_topic_shape *shape = rj_placements_find(placements, node->broker);
        if (shape != NULL && passes(sieve, node->cluster, node->name, shape->sys_flag)) {
            return true;
        }
    }
    return false;
}

static size_t note(const struct rj_station *at, const struct rj_request *req,
                   struct rj_json_writer *json, struct rj_slice topic)
{
    if (json != NULL && rj_may_list(at, req, RJ_ON_TOPIC, topic)) {
        rj_json_text(json, NULL, topic);
    }
    return 1;
}

/* Counts the wanted topics, and writes those that the caller may see to `json`, if there is one. */
static size_t sift(const struct rj_station *at, const struct rj_request *req, struct sieve sieve,
                   struct rj_json_writer *json)
{
    const struct rj_registry *registry = &rj_rocketmq_of(at)->registry;
    sieve.fleet = rj_registry_fleet(registry);
    size_t count = 0;
    struct rj_topic_walk local = {0};
    struct rj_definition own;
    while (rj_topic_next(at->catalog, at->broker, &local, &own)) {
        count += passes_here(at, &sieve, &own.topic) ? note(at, req, json, own.name) : 0;
    }
    struct rj_directory_walk walk = {0};
    for (const struct rj_placements *topic;
         (topic = rj_registry_next_topic(registry, &walk)) != NULL;) {
        bool counted = rj_topic_describe(at, topic->listing.key, &own.topic) &&
                       passes_here(at, &sieve, &own.topic);
        count += !counted && passes_elsewhere(&sieve, topic)
                     ? note(at, req, json, topic->listing.key)
                     : 0;
    }
    return count;
}

enum rj_verdict rj_process_list_topics(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    struct sieve sieve = {0};
    switch (req->command.code) {
    case RJ_REQUEST_GET_TOPICS_BY_CLUSTER:
        sieve.cluster = rj_field_text(&in, "cluster");
        break;
    case RJ_REQUEST_GET_UNIT_TOPIC_LIST:
        sieve = (struct sieve){.flag_mask = UNIT, .flags = UNIT};
        break;
    case RJ_REQUEST_GET_HAS_UNIT_SUB_TOPIC_LIST:
        sieve = (struct sieve){.flag_mask = UNIT_SUBSCRIBED, .flags = UNIT_SUBSCRIBED};
        break;
    case RJ_REQUEST_GET_HAS_UNIT_SUB_UNUNIT_TOPIC_LIST:
        sieve = (struct sieve){.flag_mask = UNIT | UNIT_SUBSCRIBED, .flags = UNIT_SUBSCRIBED};
        break;
    default:
        break;
    }
    if (in.err != RJ_OK) {
        return rj_refuse_field(at, req, &in);
    }
    struct rj_encoder enc = rj_reply_begin(at, req, RJ_REPLY_SUCCESS);
    struct rj_json_writer json = rj_json_writer_over(rj_encoder_body(&enc));
    rj_json_open_object(&json, NULL);
    rj_json_open_array(&json, "topicList");
    (void)sift(at, req, sieve, &json);
    rj_json_close_array(&json);
    rj_json_close_object(&json);
    return rj_reply_end(at, req, &enc);
}

/* Whether a node before `node` has the text as its name or its cluster's. */
static bool named_before(const struct rj_fleet *fleet, const struct rj_node *node, const char *text)
{
    const struct rj_node *earlier = fleet->nodes;
    while (earlier < node && strcmp(earlier->name, text) != 0 &&
           strcmp(earlier->cluster, text) != 0) {
        earlier++;
    }
    return earlier < node;
}

/* Tools ask the broker that it names for the rest of the system topics. */
enum rj_verdict rj_process_list_system_topics(struct rj_station *at, struct rj_request *req)
{
    const struct rj_fleet *fleet = rj_registry_fleet(&rj_rocketmq_of(at)->registry);
    struct rj_replica_roster roster;
    const struct rj_address *leader =
        rj_plant_read_roster(at->plant, &roster)
            ? rj_replicas_address(&roster, roster.leader, at->plant, req->peer)
            : NULL;
    char address[RJ_ADDRESS_TEXT_BYTES];
    struct rj_encoder enc = rj_reply_begin(at, req, RJ_REPLY_SUCCESS);
    struct rj_json_writer json = rj_json_writer_over(rj_encoder_body(&enc));
    rj_json_open_object(&json, NULL);
    rj_json_text(
        &json, "brokerAddr",
        rj_slice_of_text(rj_address_format(leader != NULL ? leader : &req->peer->broker, address)));
    rj_json_open_array(&json, "topicList");
    for (const struct rj_node *node = fleet->nodes; node < fleet->nodes + fleet->count; node++) {
        if (!named_before(fleet, node, node->cluster)) {
            rj_json_text(&json, NULL, rj_slice_of_text(node->cluster));
        }
        if (!named_before(fleet, node, node->name) && strcmp(node->name, node->cluster) != 0) {
            rj_json_text(&json, NULL, rj_slice_of_text(node->name));
        }
    }
    rj_json_close_array(&json);
    rj_json_close_object(&json);
    return rj_reply_end(at, req, &enc);
}

static enum rj_verdict set_write_permission(struct rj_station *at, struct rj_request *req)
{
    struct rj_registry *registry = &rj_rocketmq_of(at)->registry;
    bool wipes = req->command.code == RJ_REQUEST_WIPE_WRITE_PERM_OF_BROKER;
    const struct rj_node *node =
        rj_fleet_find(rj_registry_fleet(registry), rj_request_field(req, "brokerName"));
    enum rj_err err =
        node != NULL ? rj_registry_set_read_only(registry, node->broker, wipes) : RJ_OK;
    return err != RJ_OK ? rj_wait_or_refuse(at, req, err)
                        : rj_reply_number(at, req, wipes ? "wipeTopicCount" : "addTopicCount",
                                          *RJ_STATE(req, int64_t));
}

enum rj_verdict rj_process_set_write_permission(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    struct sieve sieve = {.broker = rj_field_text(&in, "brokerName")};
    if (in.err != RJ_OK) {
        return rj_refuse_field(at, req, &in);
    }
    *RJ_STATE(req, int64_t) = (int64_t)sift(at, req, sieve, NULL);
    req->step = set_write_permission;
    return rj_move(req, RJ_COORDINATOR);
}
