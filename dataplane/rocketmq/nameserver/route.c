/* Where topics and brokers are (codes 105, 106 and 901). */
#include "codec/rocketmq/route.h"
#include "dataplane/core/standing.h"
#include "dataplane/rocketmq/nameserver/values.h"
#include "dataplane/rocketmq/reply.h"
#include "dataplane/rocketmq/resolve.h"
#include "dataplane/rocketmq/state.h"
#include "dataplane/rocketmq/table.h"

/* The fleet as the asker should see it, in the request's scratch. The arrays are parallel. */
struct survey {
    size_t count;
    const struct rj_node **first_nodes;
    struct rj_route_broker *brokers;
    struct rj_route_queues *queues; /* For the caller to fill. */
    char local_address[RJ_ADDRESS_TEXT_BYTES];
    bool is_behind; /* The local catalog may lack topics. */
};

/* Closing is what makes the Java client choose another name server. Go's takes them in turn, and
 * would wait for a reply that is missing. */
static enum rj_verdict send_on(struct rj_station *at, struct rj_request *req, const char *why)
{
    req->closes = true;
    return rj_refuse(at, req, RJ_REPLY_SERVICE_NOT_AVAILABLE,
                     "this member of the replica group %s %s; ask another name server",
                     at->broker->name, why);
}

/* The local broker is its replica group's leader. False if that is not known. */
static bool locate_local(const struct rj_station *at, const struct rj_request *req,
                         struct survey *out)
{
    const struct rj_address *address = &req->peer->broker;
    struct rj_replica_roster roster;
    out->is_behind = false;
    if (rj_plant_read_roster(at->plant, &roster)) {
        address = roster.adrift ? NULL
                                : rj_replicas_address(&roster, roster.leader, at->plant, req->peer);
        out->is_behind = rj_replicas_left_us_behind(&roster);
    }
    if (address != NULL) {
        (void)rj_address_format(address, out->local_address);
    }
    return address != NULL;
}

/* False with a refusal set. */
static bool take_survey(struct rj_station *at, struct rj_request *req, struct survey *out)
{
    if (!locate_local(at, req, out)) {
        (void)send_on(at, req, "does not know which one leads");
        return false;
    }
    const struct rj_fleet *fleet = rj_registry_fleet(&rj_rocketmq_of(at)->registry);
    size_t node_bytes = sizeof(struct rj_route_address) + sizeof *out->brokers +
                        sizeof *out->queues + sizeof(void *);
    if ((req->scratch = rj_pool_overdraw(at->pool, fleet->count * node_bytes)) == NULL) {
        (void)rj_wait_or_refuse(at, req, RJ_ERR_NO_MEMORY);
        return false;
    }
    struct rj_route_address *addresses = (void *)req->scratch->data;
    out->brokers = (void *)(addresses + fleet->count);
    out->queues = (void *)(out->brokers + fleet->count);
    out->first_nodes = (void *)(out->queues + fleet->count);
    out->count = 0;
    for (size_t i = 0; i < fleet->count; i++) {
        const struct rj_node *node = &fleet->nodes[i];
        const char *address = node->broker == RJ_LOCAL_BROKER ? out->local_address : node->address;
        addresses[i] = (struct rj_route_address){node->id, rj_slice_of_text(address)};
        if (i == 0 || node[-1].broker != node->broker) {
            out->first_nodes[out->count] = node;
            out->brokers[out->count++] = (struct rj_route_broker){
                rj_slice_of_text(node->cluster), rj_slice_of_text(node->name), &addresses[i], 0};
        }
        out->brokers[out->count - 1].address_count++;
    }
    return true;
}

/* Keeps the brokers that hold the topic, and fills in their queues. */
static void narrow_to_topic(const struct rj_station *at, struct survey *survey,
                            struct rj_slice topic)
{
    const struct rj_placements *placements =
        rj_registry_topic(&rj_rocketmq_of(at)->registry, topic);
    struct rj_topic_settings settings;
    bool is_local = rj_topic_describe(at, topic, &settings);
    struct rj_topic_shape local = rj_topic_shape_of(&settings);
    size_t kept = 0;
    for (size_t i = 0; i < survey->count; i++) {
        const struct rj_node *node = survey->first_nodes[i];
        const struct rj_topic_shape *shape = node->broker == RJ_LOCAL_BROKER && is_local
                                                 ? &local
                                                 : rj_placements_find(placements, node->broker);
        if (shape != NULL) {
            survey->queues[kept] = (struct rj_route_queues){
                .broker_name = survey->brokers[i].name,
                .read_count = shape->read_count,
                .write_count = shape->write_count,
                .perm = node->read_only ? shape->perm & ~RJ_PERM_WRITE : shape->perm,
                .sys_flag = shape->sys_flag,
            };
            survey->brokers[kept++] = survey->brokers[i];
        }
    }
    survey->count = kept;
}

enum rj_verdict rj_process_get_route(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    struct rj_slice name = rj_field_text(&in, "topic");
    bool standard = rj_field_bool_or(&in, "acceptStandardJsonOnly", false) ||
                    req->command.version >= RJ_ROUTE_QUOTED_IDS_VERSION;
    if (in.err != RJ_OK) {
        return rj_refuse_field(at, req, &in);
    }
    struct survey survey;
    if (!take_survey(at, req, &survey)) {
        return RJ_DONE;
    }
    narrow_to_topic(at, &survey, name);
    if (survey.count == 0 && survey.is_behind) {
        return send_on(at, req, "is catching up, and has not heard of the topic");
    }
    if (survey.count == 0) {
        return rj_refuse(at, req, RJ_REPLY_TOPIC_NOT_EXIST,
                         "No topic route info in name server for the topic: %.*s",
                         RJ_SLICE_ARGS(name));
    }
    struct rj_topic_route route = {survey.queues, survey.count, survey.brokers, survey.count,
                                   rj_values_order_of(at, name)};
    struct rj_encoder enc = rj_reply_begin(at, req, RJ_REPLY_SUCCESS);
    if (rj_plant_is_replicated(at->plant)) {
        rj_encoder_bool(&enc, RJ_REPLICATED_FIELD, true);
    }
    rj_topic_route_encode(rj_encoder_body(&enc), &route, standard);
    return rj_reply_end(at, req, &enc);
}

enum rj_verdict rj_process_get_cluster_info(struct rj_station *at, struct rj_request *req)
{
    struct survey survey;
    if (!take_survey(at, req, &survey)) {
        return RJ_DONE;
    }
    struct rj_encoder enc = rj_reply_begin(at, req, RJ_REPLY_SUCCESS);
    rj_cluster_info_encode(rj_encoder_body(&enc), survey.brokers, survey.count);
    return rj_reply_end(at, req, &enc);
}

enum rj_verdict rj_process_get_member_group(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    struct rj_route_broker group = {.cluster = rj_field_text(&in, "clusterName")};
    group.name = rj_field_text(&in, "brokerName");
    if (in.err != RJ_OK) {
        return rj_refuse_field(at, req, &in);
    }
    struct survey survey;
    if (!take_survey(at, req, &survey)) {
        return RJ_DONE;
    }
    for (size_t i = 0; i < survey.count; i++) {
        group = rj_slice_equal(survey.brokers[i].name, group.name) ? survey.brokers[i] : group;
    }
    struct rj_encoder enc = rj_reply_begin(at, req, RJ_REPLY_SUCCESS);
    rj_member_group_encode(rj_encoder_body(&enc), &group);
    return rj_reply_end(at, req, &enc);
}
