/* The registry's table of topics. */
#include "dataplane/rocketmq/nameserver/registry.h"
#include "store/base/array.h"

#define SWEPT_PER_STEP 1024

static struct rj_placements *placements_of(struct rj_listing *listing)
{
    return listing != NULL ? RJ_CONTAINER_OF(listing, struct rj_placements, listing) : NULL;
}

const struct rj_placements *rj_registry_topic(const struct rj_registry *registry,
                                              struct rj_slice topic)
{
    return placements_of(rj_directory_find(&registry->topics, topic));
}

const struct rj_placements *rj_registry_next_topic(const struct rj_registry *registry,
                                                   struct rj_directory_walk *walk)
{
    return placements_of(rj_directory_next(&registry->topics, walk));
}

const struct rj_topic_shape *rj_placements_find(const struct rj_placements *placements,
                                                uint64_t broker)
{
    if (placements == NULL) {
        return NULL;
    }
    size_t at = RJ_ARRAY_RANK(placements, broker);
    return at < placements->count && placements->items[at].broker == broker
               ? &placements->items[at].shape
               : NULL;
}

static size_t bytes_for(struct rj_slice topic, size_t count)
{
    return sizeof(struct rj_placements) + count * sizeof(struct rj_placement_on) + topic.len;
}

/* Puts `items` in place of `old`, which may be NULL. With none, the topic goes. */
static enum rj_err replace(struct rj_registry *registry, struct rj_placements *old,
                           struct rj_slice topic, const struct rj_placement_on *items, size_t count)
{
    size_t total = registry->placement_bytes - (old != NULL ? bytes_for(topic, old->count) : 0) +
                   (count > 0 ? bytes_for(topic, count) : 0);
    if (total > RJ_MAX_PLACEMENT_BYTES) {
        return RJ_ERR_FULL;
    }
    if (count > 0) {
        struct rj_placements *made = calloc(1, bytes_for(topic, count));
        if (made == NULL) {
            return RJ_ERR_NO_MEMORY;
        }
        made->count = count;
        memcpy(made->items, items, count * sizeof *items);
        made->listing.key =
            rj_slice_of(memcpy(&made->items[count], topic.data, topic.len), topic.len);
        if (rj_directory_put(&registry->topics, &made->listing) != RJ_OK) {
            free(made);
            return RJ_ERR_NO_MEMORY;
        }
    }
    registry->placement_bytes = total;
    if (old != NULL) {
        rj_directory_remove(&registry->topics, &old->listing);
        rj_rcu_retire(registry->rcu, &old->retired);
    }
    return RJ_OK;
}

/* A topic's placements while they are being changed. The sweep may not have removed those on
 * brokers that have left, so there is room for more than a fleet. */
struct draft {
    size_t count;
    struct rj_placement_on items[2 * RJ_MAX_NODES];
};

static enum rj_err change(struct rj_registry *registry, uint64_t broker, struct rj_slice topic,
                          const struct rj_topic_shape *shape)
{
    struct rj_placements *old = placements_of(rj_directory_find(&registry->topics, topic));
    const struct rj_topic_shape *was = rj_placements_find(old, broker);
    if (was == NULL ? shape == NULL : shape != NULL && memcmp(was, shape, sizeof *shape) == 0) {
        return RJ_OK;
    }
    struct draft draft;
    draft.count = 0;
    for (size_t i = 0; old != NULL && i < old->count; i++) {
        if (old->items[i].broker != broker) {
            draft.items[draft.count++] = old->items[i];
        }
    }
    if (shape != NULL) {
        if (draft.count == RJ_COUNT_OF(draft.items)) {
            return RJ_ERR_FULL;
        }
        struct rj_placement_on *place = RJ_ARRAY_OPEN(&draft, RJ_ARRAY_RANK(&draft, broker));
        *place = (struct rj_placement_on){broker, *shape};
    }
    return replace(registry, old, topic, draft.items, draft.count);
}

void rj_registry_sweep(struct rj_registry *registry)
{
    const struct rj_fleet *fleet = rj_registry_fleet(registry);
    uint64_t present[RJ_MAX_NODES];
    for (size_t i = 0; i < fleet->count; i++) {
        present[i] = fleet->nodes[i].broker;
    }
    qsort(present, fleet->count, sizeof *present, rj_array_compare_keys);
    /* The walk outlives quiet points, so it starts again when the directory has been rebuilt. */
    if (registry->sweep.slots != atomic_load(&registry->topics.slots)) {
        registry->sweep = (struct rj_directory_walk){0};
    }
    for (size_t seen = 0; seen < SWEPT_PER_STEP;) {
        struct rj_placements *old =
            placements_of(rj_directory_next(&registry->topics, &registry->sweep));
        if (old == NULL) {
            registry->sweeping = false;
            return;
        }
        struct draft draft;
        draft.count = 0;
        for (size_t i = 0; i < old->count; i++, seen++) {
            if (bsearch(&old->items[i].broker, present, fleet->count, sizeof *present,
                        rj_array_compare_keys) != NULL) {
                draft.items[draft.count++] = old->items[i];
            }
        }
        if (draft.count < old->count) {
            /* Without memory they stay until the next sweep. */
            (void)replace(registry, old, old->listing.key, draft.items, draft.count);
        }
    }
}

enum rj_err rj_registry_place(struct rj_registry *registry, uint64_t broker,
                              const struct rj_registered_topic *topic)
{
    return change(registry, broker, topic->name, &topic->shape);
}

enum rj_err rj_registry_unplace(struct rj_registry *registry, uint64_t broker,
                                struct rj_slice topic)
{
    return change(registry, broker, topic, NULL);
}
