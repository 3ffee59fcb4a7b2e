/* Tells a consumer which queues to pull or pop (code 400), by the request mode of its group and
 * topic (401 and 402). A mode is kept in the group's subscription. */
#include "codec/rocketmq/assignment.h"

#include "dataplane/access/guard.h"
#include "dataplane/rocketmq/body.h"
#include "dataplane/rocketmq/reply.h"
#include "dataplane/rocketmq/resolve.h"
#include "dataplane/rocketmq/state.h"
#include "dataplane/rocketmq/table.h"
#include "store/base/array.h"

/* False if the subscription has no mode, or its group is gone. */
static bool setting_of(const struct rj_station *at, const struct rj_object *subscription,
                       struct rj_mode_setting *out)
{
    const struct rj_definition *is = &subscription->is;
    const struct rj_object *group =
        rj_catalog_get(at->catalog, rj_subscription_group_id(subscription));
    if (group == NULL || is->subscription.request_mode == 0) {
        return false;
    }
    *out = (struct rj_mode_setting){
        .topic = rj_subscription_topic(subscription),
        .group = group->is.name,
        .mode = (enum rj_request_mode)(is->subscription.request_mode - 1),
        .pop_shares = (int32_t)(uint32_t)is->subscription.pop_shares,
    };
    return true;
}

/* Members that share a client id count once. */
static struct rj_standing standing_of(const struct rj_roster *roster, struct rj_slice client_id)
{
    struct rj_standing standing = {0};
    if (roster == NULL) {
        return standing;
    }
    for (size_t i = 0; i < roster->member_count; i++) {
        const struct rj_group_member *member = roster->members[i];
        if (!roster->duplicated || rj_roster_member_named(roster, member->client_id) == member) {
            standing.rank += rj_slice_compare(member->client_id, client_id) < 0;
            standing.count++;
        }
    }
    if (rj_roster_member_named(roster, client_id) == NULL) {
        standing.rank = standing.count;
    }
    return standing;
}

/* The brokers of our own name server on which the topic can be read, by name. */
static size_t list_readable(const struct rj_station *at, struct rj_slice topic,
                            struct rj_route_queues out[RJ_MAX_NODES])
{
    const struct rj_registry *registry = &rj_rocketmq_of(at)->registry;
    const struct rj_fleet *fleet = rj_registry_fleet(registry);
    const struct rj_placements *placements = rj_registry_topic(registry, topic);
    struct rj_topic_settings settings;
    bool is_local = rj_topic_describe(at, topic, &settings);
    struct rj_topic_shape local = rj_topic_shape_of(&settings);
    size_t count = 0;
    for (size_t i = 0; i < fleet->count && count < RJ_MAX_NODES; i++) {
        const struct rj_node *node = &fleet->nodes[i];
        const struct rj_topic_shape *shape = node->broker == RJ_LOCAL_BROKER && is_local
                                                 ? &local
                                                 : rj_placements_find(placements, node->broker);
        if (shape != NULL && (shape->perm & RJ_PERM_READ) != 0 &&
            (i == 0 || node[-1].broker != node->broker)) {
            out[count++] = (struct rj_route_queues){.broker_name = rj_slice_of_text(node->name),
                                                    .read_count = shape->read_count};
        }
    }
    return count;
}

struct querying {
    struct rj_json_document doc;
    struct rj_assignment_query query;
    bool inquired;
    struct rj_slice route; /* From another name server, if that was asked and has answered. */
};

static int compare_brokers(const void *a, const void *b)
{
    return rj_slice_compare(((const struct rj_route_queues *)a)->broker_name,
                            ((const struct rj_route_queues *)b)->broker_name);
}

/* The same as list_readable, of a route, which is decoded into `doc`. */
static size_t list_readable_in(struct rj_json_document *doc, struct rj_slice text,
                               struct rj_route_queues out[RJ_MAX_NODES])
{
    struct rj_topic_route route;
    if (rj_topic_route_decode(doc, text, &route) != RJ_OK) {
        return 0;
    }
    size_t count = 0;
    for (size_t i = 0; i < route.queues_count && count < RJ_MAX_NODES; i++) {
        if ((route.queues[i].perm & RJ_PERM_READ) != 0 && route.queues[i].read_count >= 0) {
            out[count++] = route.queues[i];
        }
    }
    qsort(out, count, sizeof *out, compare_brokers);
    return count;
}

static enum rj_verdict assign(struct rj_station *at, struct rj_request *req)
{
    const struct querying *body = rj_body_of(req);
    const struct rj_assignment_query *query = &body->query;
    struct rj_mode_setting setting = {.mode = RJ_MODE_PULL};
    const struct rj_object *group = rj_catalog_find(at->catalog, RJ_GROUP, query->group);
    if (group != NULL && rj_topic_name_problem(query->topic) == NULL) {
        uint8_t name[RJ_SUBSCRIPTION_NAME_BYTES];
        const struct rj_object *subscription = rj_catalog_find(
            at->catalog, RJ_SUBSCRIPTION, rj_subscription_name(group, query->topic, name));
        (void)(subscription != NULL && setting_of(at, subscription, &setting));
    }
    struct rj_route_queues brokers[RJ_MAX_NODES];
    struct rj_json_document route = {0};
    size_t broker_count = body->inquired ? list_readable_in(&route, body->route, brokers)
                                         : list_readable(at, query->topic, brokers);
    const struct rj_roster *roster = rj_consumers_of(at, query->group);
    struct rj_encoder enc = rj_reply_begin(at, req, RJ_REPLY_SUCCESS);
    rj_assignment_encode(rj_encoder_body(&enc), query, &setting,
                         standing_of(roster, query->client_id), brokers, broker_count);
    rj_json_document_fini(&route);
    return rj_reply_end(at, req, &enc);
}

/* Every broker of a cluster must divide the same queues, and only its name servers know them all.
 */
static enum rj_verdict await_route(struct rj_station *at, struct rj_request *req)
{
    struct querying *body = rj_body_of(req);
    struct rj_slice route = {0};
    if (rj_inquire(at, body->query.topic, &route) == RJ_ERR_WAIT &&
        at->now.mono_ns < req->wait.deadline_ns && rj_request_may_park(at, req)) {
        return RJ_RETRY;
    }
    uint8_t *copy = rj_json_document_allocate(&body->doc, &route.len, 1);
    if (copy != NULL) {
        body->route = rj_slice_of(copy, (size_t)(rj_slice_copy(copy, route) - copy));
    }
    return rj_then(req, RJ_SLOW, assign);
}

enum rj_verdict rj_process_query_assignment(struct rj_station *at, struct rj_request *req)
{
    struct querying *body = rj_body_attach(at, req, sizeof *body);
    if (body == NULL || rj_assignment_query_decode(&body->doc, rj_command_body(&req->command),
                                                   &body->query) != RJ_OK) {
        return rj_body_refuse(at, req);
    }
    if (!rj_guard_require_both(at, req, body->query.group, body->query.topic,
                               RJ_MAY_SUB | RJ_MAY_GET)) {
        return RJ_DONE;
    }
    body->inquired = rj_bulletin_is_heard(&rj_rocketmq_of(at)->bulletin) &&
                     rj_topic_name_problem(body->query.topic) == NULL;
    if (!body->inquired) {
        return assign(at, req);
    }
    req->wait.deadline_ns = at->now.mono_ns + RJ_BULLETIN_PATIENCE_NS;
    req->step = await_route;
    return rj_move(req, RJ_COORDINATOR);
}

struct setting {
    struct rj_json_document doc;
    struct rj_mode_setting asked;
};

static enum rj_verdict set_mode(struct rj_station *at, struct rj_request *req)
{
    const struct rj_mode_setting *asked = &((struct setting *)rj_body_of(req))->asked;
    enum rj_verdict verdict = RJ_DONE;
    const struct rj_object *group = rj_resolve_topic(at, req, asked->topic, &verdict) != NULL
                                        ? rj_resolve_group(at, req, asked->group, true, &verdict)
                                        : NULL;
    if (group == NULL) {
        return verdict;
    }
    uint8_t name[RJ_SUBSCRIPTION_NAME_BYTES];
    struct rj_definition definition = {
        .kind = RJ_SUBSCRIPTION,
        .name = rj_subscription_name(group, asked->topic, name),
    };
    definition.subscription.since = rj_shard_position(at->shard);
    const struct rj_object *old = rj_catalog_find(at->catalog, RJ_SUBSCRIPTION, definition.name);
    if (old != NULL) {
        definition = old->is;
    }
    definition.subscription.request_mode = (uint64_t)asked->mode + 1;
    definition.subscription.pop_shares = (uint32_t)asked->pop_shares;
    return rj_resolve_definition(at, req, &definition, &verdict) ? rj_reply_success(at, req)
                                                                 : verdict;
}

enum rj_verdict rj_process_set_request_mode(struct rj_station *at, struct rj_request *req)
{
    struct setting *body = rj_body_attach(at, req, sizeof *body);
    if (body == NULL ||
        rj_mode_setting_decode(&body->doc, rj_command_body(&req->command), &body->asked) != RJ_OK) {
        return rj_body_refuse(at, req);
    }
    if (rj_topic_is_retry(body->asked.topic)) {
        return rj_refuse(at, req, RJ_REPLY_NO_PERMISSION, "a retry topic is always pulled");
    }
    if (!rj_guard_require_both(at, req, body->asked.group, body->asked.topic,
                               RJ_MAY_SUB | RJ_MAY_UPDATE)) {
        return RJ_DONE;
    }
    req->step = set_mode;
    return rj_move(req, RJ_COORDINATOR);
}

static int compare_topics(const void *a, const void *b)
{
    return rj_slice_compare(((const struct rj_mode_setting *)a)->topic,
                            ((const struct rj_mode_setting *)b)->topic);
}

enum rj_verdict rj_process_get_request_modes(struct rj_station *at, struct rj_request *req)
{
    struct {
        struct rj_mode_setting *items;
        size_t count;
        size_t capacity;
    } all = {0};
    struct rj_directory_walk walk = {0};
    for (const struct rj_object *subscription = NULL;
         (subscription = rj_catalog_next(at->catalog, RJ_SUBSCRIPTION, &walk)) != NULL;) {
        if (!RJ_ARRAY_MAKE_ROOM(&all)) {
            free(all.items);
            return rj_wait_or_refuse(at, req, RJ_ERR_NO_MEMORY);
        }
        all.count += setting_of(at, subscription, &all.items[all.count]);
    }
    if (all.count > 0) {
        qsort(all.items, all.count, sizeof *all.items, compare_topics);
    }
    struct rj_encoder enc = rj_reply_begin(at, req, RJ_REPLY_SUCCESS);
    rj_mode_settings_encode(rj_encoder_body(&enc), all.items, all.count);
    free(all.items);
    return rj_reply_end(at, req, &enc);
}
