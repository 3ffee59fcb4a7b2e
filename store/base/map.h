/* A table from integers to the objects that embed its nodes, which it keeps in the order added.
 * Thread: one owner. */
#pragma once
#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include "codec/base/error.h"

struct rj_map_node {
    uint64_t key;
    UT_hash_handle hh;
};

/* Starts zeroed, and holds no memory while it is empty. */
struct rj_map {
    struct rj_map_node *first;
};

struct rj_map_node *rj_map_find(const struct rj_map *map, uint64_t key);
/* The node's key is set, and is not in the map. */
RJ_MUST_USE enum rj_err rj_map_add(struct rj_map *map, struct rj_map_node *node);
/* The object with that key, or a new one of `bytes` from calloc that starts with its node. NULL
 * without memory. */
void *rj_map_obtain(struct rj_map *map, uint64_t key, size_t bytes);
void rj_map_remove(struct rj_map *map, struct rj_map_node *node);

static inline struct rj_map_node *rj_map_next(const struct rj_map_node *node)
{
    return node->hh.next;
}

static inline size_t rj_map_count(const struct rj_map *map)
{
    return HASH_COUNT(map->first);
}
