#include "dataplane/stomp/unacked.h"

#include <stdlib.h>

#include "codec/base/assert.h"

/* The places are also the buckets of a hash table. A link is an index plus 1, or 0. */
struct rj_stomp_unacked_place {
    struct rj_stomp_delivery delivery; /* Its `count` is 0 once it has ended. */
    uint32_t next;
    uint32_t bucket;
};

static uint32_t *bucket_of(const struct rj_stomp_unacked *list, uint64_t position)
{
    uint64_t hash = position * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    return &list->places[hash * list->capacity >> 32].bucket;
}

static void append(struct rj_stomp_unacked *list, struct rj_stomp_delivery delivery)
{
    uint32_t *bucket = bucket_of(list, delivery.position);
    list->places[list->taken].delivery = delivery;
    list->places[list->taken].next = *bucket;
    *bucket = ++list->taken;
    list->open++;
}

static void replace(struct rj_stomp_unacked *list, struct rj_stomp_unacked with, uint64_t *total)
{
    *total += (uint64_t)with.capacity - list->capacity;
    free(list->places);
    *list = with;
}

bool rj_stomp_unacked_add(struct rj_stomp_unacked *list, struct rj_stomp_delivery delivery,
                          uint64_t *total)
{
    if (list->taken == list->capacity) {
        struct rj_stomp_unacked fresh = {.capacity = (uint32_t)rj_max(4, 2 * (size_t)list->open)};
        if ((fresh.places = calloc(fresh.capacity, sizeof *fresh.places)) == NULL) {
            return false;
        }
        for (uint32_t i = list->first; i < list->taken; i++) {
            if (list->places[i].delivery.count > 0) {
                append(&fresh, list->places[i].delivery);
            }
        }
        replace(list, fresh, total);
    }
    append(list, delivery);
    return true;
}

/* The link that leads to it, which is 0 if it is not there. */
static uint32_t *link_to(const struct rj_stomp_unacked *list, uint64_t position)
{
    uint32_t *link = bucket_of(list, position);
    while (*link != 0 && list->places[*link - 1].delivery.position != position) {
        link = &list->places[*link - 1].next;
    }
    return link;
}

bool rj_stomp_unacked_has(const struct rj_stomp_unacked *list, uint64_t position)
{
    return list->open > 0 && *link_to(list, position) != 0;
}

struct rj_stomp_delivery rj_stomp_unacked_take(struct rj_stomp_unacked *list, uint64_t position)
{
    uint32_t *link = link_to(list, position);
    RJ_ASSERT(*link != 0);
    struct rj_stomp_unacked_place *place = &list->places[*link - 1];
    struct rj_stomp_delivery delivery = place->delivery;
    *link = place->next;
    place->delivery.count = 0;
    list->open--;
    while (list->first < list->taken && list->places[list->first].delivery.count == 0) {
        list->first++;
    }
    return delivery;
}

struct rj_stomp_delivery rj_stomp_unacked_take_oldest(struct rj_stomp_unacked *list)
{
    return rj_stomp_unacked_take(list, list->places[list->first].delivery.position);
}

void rj_stomp_unacked_tidy(struct rj_stomp_unacked *list, uint64_t *total)
{
    if (list->open == 0) {
        replace(list, (struct rj_stomp_unacked){0}, total);
    }
}
