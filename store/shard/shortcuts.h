/* Finds a shard's busy queues without touching them. With thousands in use, each step along a chain
 * of the map is a cache miss that the core must wait for, and those cost more than the rest of a
 * send. A queue has one possible slot, and loses it to the next that wants it, so the map stays the
 * authority. Thread: the shard's. */
#pragma once
#include "store/queue/queue.h"

#define RJ_SHORTCUT_BITS 17

/* Starts zeroed. */
struct rj_shortcuts {
    struct rj_shortcut {
        uint64_t key;
        struct rj_queue *queue; /* NULL in an empty slot. */
    } slots[1 << RJ_SHORTCUT_BITS];
};

/* A topic's queues are neighbours, since producers take them in turn. The golden ratio spreads
 * consecutive topic ids evenly. */
static inline struct rj_shortcut *rj_shortcut_slot(struct rj_shortcuts *shortcuts, uint64_t key)
{
    uint64_t first = rj_key_topic(key) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - RJ_SHORTCUT_BITS);
    return &shortcuts->slots[(first + rj_key_number(key)) % RJ_COUNT_OF(shortcuts->slots)];
}

/* NULL says nothing about whether the queue exists. */
static inline struct rj_queue *rj_shortcut_follow(struct rj_shortcuts *shortcuts, uint64_t key)
{
    const struct rj_shortcut *slot = rj_shortcut_slot(shortcuts, key);
    return slot->key == key ? slot->queue : NULL;
}

static inline void rj_shortcut_add(struct rj_shortcuts *shortcuts, struct rj_queue *queue)
{
    *rj_shortcut_slot(shortcuts, queue->node.key) = (struct rj_shortcut){queue->node.key, queue};
}

static inline void rj_shortcut_remove(struct rj_shortcuts *shortcuts, uint64_t key)
{
    if (rj_shortcut_follow(shortcuts, key) != NULL) {
        rj_shortcut_slot(shortcuts, key)->queue = NULL;
    }
}
