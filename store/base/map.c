#include "store/base/map.h"

#include <stdlib.h>

#include "codec/base/random.h"

struct rj_map_node *rj_map_find(const struct rj_map *map, uint64_t key)
{
    struct rj_map_node *node = NULL;
    unsigned hash = (unsigned)rj_mix(key);
    HASH_FIND_BYHASHVALUE(hh, map->first, &key, sizeof key, hash, node);
    return node;
}

enum rj_err rj_map_add(struct rj_map *map, struct rj_map_node *node)
{
    unsigned hash = (unsigned)rj_mix(node->key);
    HASH_ADD_BYHASHVALUE(hh, map->first, key, sizeof node->key, hash, node);
    return node->hh.tbl != NULL ? RJ_OK : RJ_ERR_NO_MEMORY;
}

void *rj_map_obtain(struct rj_map *map, uint64_t key, size_t bytes)
{
    struct rj_map_node *node = rj_map_find(map, key);
    if (node == NULL && (node = calloc(1, bytes)) != NULL) {
        node->key = key;
        if (rj_map_add(map, node) != RJ_OK) {
            free(node);
            return NULL;
        }
    }
    return node;
}

void rj_map_remove(struct rj_map *map, struct rj_map_node *node)
{
    HASH_DELETE(hh, map->first, node);
}
