#include "dataplane/core/removal.h"

#include "dataplane/core/objects.h"
#include "store/base/array.h"
#include "store/shard/lending.h"

#define QUEUES_PER_STEP 1024

static void end_removal(struct rj_request *req)
{
    struct rj_removal *removal = rj_removal_of(req);
    free(removal->objects.items);
    if (removal->earlier_cleanup != NULL) {
        removal->earlier_cleanup(req);
    }
}

struct rj_removal *rj_removal_begin(struct rj_request *req)
{
    *rj_removal_of(req) = (struct rj_removal){.earlier_cleanup = req->cleanup};
    req->cleanup = end_removal;
    return rj_removal_of(req);
}

void rj_removal_add(struct rj_removal *removal, const struct rj_object *object)
{
    if (!RJ_ARRAY_MAKE_ROOM(&removal->objects)) {
        removal->result = RJ_ERR_NO_MEMORY;
        return;
    }
    removal->objects.items[removal->objects.count++] = (struct rj_removed){
        object->id, object->is.kind == RJ_TOPIC ? rj_topic_queue_count(object) : 0};
}

/* On the first tour whatever waits for a message looks again, and learns that the topic has gone.
 * The second frees the queues. */
static enum rj_verdict visit_queues(struct rj_station *at, struct rj_request *req)
{
    struct rj_removal *removal = rj_removal_of(req);
    for (unsigned work = 0; removal->done < removal->objects.count; work++) {
        const struct rj_removed *topic = &removal->objects.items[removal->done];
        if (work == QUEUES_PER_STEP) {
            return RJ_YIELD;
        }
        if (removal->queue == topic->queues) {
            removal->done++;
            removal->queue = 0;
            continue;
        }
        uint64_t key = rj_queue_key(topic->id, (uint32_t)removal->queue);
        struct rj_queue *queue =
            rj_station_owns(at, key) ? rj_shard_find_queue(at->shard, key) : NULL;
        if (queue != NULL && !removal->releases) {
            rj_shard_stir(at->shard, queue);
        } else if (queue != NULL && rj_shard_release_queue(at->shard, queue) != RJ_OK) {
            return RJ_RETRY;
        }
        removal->queue++;
    }
    removal->done = 0;
    if (rj_tour_continues(at, req)) {
        return RJ_MOVE;
    }
    req->step = removal->releases ? removal->then : visit_queues;
    removal->releases = true;
    return rj_move(req, 0);
}

static enum rj_verdict undefine_some(struct rj_station *at, struct rj_request *req)
{
    struct rj_removal *removal = rj_removal_of(req);
    size_t end = rj_min(removal->objects.count, removal->done + RJ_MAX_CHANGES_AT_ONCE);
    for (size_t i = removal->done; i < end && removal->result == RJ_OK; i++) {
        const struct rj_object *object = rj_catalog_get(at->catalog, removal->objects.items[i].id);
        bool goes =
            object != NULL && (object->is.kind != RJ_GROUP || removal->spares_group == NULL ||
                               !removal->spares_group(at, object->is.name));
        enum rj_err err =
            goes ? rj_shard_undefine(at->shard, object->is.kind, object->is.name) : RJ_OK;
        removal->result = err == RJ_ERR_WAIT ? RJ_OK : err;
        removal->done += err == RJ_OK && i == removal->done;
    }
    if (removal->result != RJ_OK) {
        return removal->then(at, req);
    }
    if (removal->done < removal->objects.count) {
        return RJ_RETRY;
    }
    removal->done = 0;
    return rj_objects_announce(at, req, visit_queues);
}

static bool is_among(const struct rj_removal *removal, size_t count, const struct rj_object *object)
{
    return rj_array_find(removal->objects.items, count, sizeof(struct rj_removed), object->id) !=
           NULL;
}

/* Adds the subscriptions that involve one of the objects, or a group that has gone. */
static void add_subscriptions(const struct rj_station *at, struct rj_removal *removal)
{
    size_t count = removal->objects.count;
    RJ_ARRAY_SORT(&removal->objects);
    struct rj_directory_walk walk = {0};
    for (const struct rj_object *subscription;
         (subscription = rj_catalog_next(at->catalog, RJ_SUBSCRIPTION, &walk)) != NULL;) {
        const struct rj_object *group =
            rj_catalog_get(at->catalog, rj_subscription_group_id(subscription));
        const struct rj_object *topic =
            rj_catalog_find(at->catalog, RJ_TOPIC, rj_subscription_topic(subscription));
        if (group == NULL || is_among(removal, count, group) ||
            (topic != NULL && is_among(removal, count, topic))) {
            rj_removal_add(removal, subscription);
        }
    }
}

enum rj_verdict rj_removal_run(struct rj_station *at, struct rj_request *req, rj_step_fn *then)
{
    struct rj_removal *removal = rj_removal_of(req);
    if (removal->objects.count > 0) {
        add_subscriptions(at, removal);
    }
    removal->then = then;
    req->step = undefine_some;
    return rj_move(req, RJ_COORDINATOR);
}
