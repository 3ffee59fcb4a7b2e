/* Help for arrays that grow: any struct with `items`, `count` and `capacity`, starting zeroed.
 * Thread: the array's owner. */
#pragma once
#include <stdlib.h>
#include <string.h>

#include "codec/base/basics.h"

/* `items_at` is the address of the array's pointer. A failure changes nothing. */
static inline bool rj_array_resize(void *items_at, size_t *capacity, size_t item_bytes,
                                   size_t count)
{
    void *items = NULL;
    memcpy(&items, items_at, sizeof items);
    items = reallocarray(items, count, item_bytes);
    if (items == NULL) {
        return false;
    }
    memcpy(items_at, &items, sizeof items);
    *capacity = count;
    return true;
}

#define RJ_ARRAY_RESIZE(array, count) \
    rj_array_resize(&(array)->items, &(array)->capacity, sizeof *(array)->items, count)

/* Makes sure that one more item fits. False when there is no memory. */
#define RJ_ARRAY_MAKE_ROOM(array)                     \
    (RJ_LIKELY((array)->count < (array)->capacity) || \
     RJ_ARRAY_RESIZE(array, rj_max(4, 2 * (array)->count)))

/* For items that start with a uint64_t and are sorted by it: how many are below `key`. */
static inline size_t rj_array_rank(const void *items, size_t count, size_t item_bytes, uint64_t key)
{
    size_t low = 0;
    while (count > 0) {
        size_t half = count / 2;
        uint64_t middle = 0;
        memcpy(&middle, (const char *)items + (low + half) * item_bytes, sizeof middle);
        low += middle < key ? half + 1 : 0;
        count = middle < key ? count - half - 1 : half;
    }
    return low;
}

/* For the same: the item that starts with `key`, or NULL. */
static inline void *rj_array_find(void *items, size_t count, size_t item_bytes, uint64_t key)
{
    size_t at = rj_array_rank(items, count, item_bytes, key);
    char *item = at < count ? (char *)items + at * item_bytes : NULL;
    return item != NULL && memcmp(item, &key, sizeof key) == 0 ? item : NULL;
}

static inline int rj_array_compare_keys(const void *left, const void *right)
{
    uint64_t a = 0;
    uint64_t b = 0;
    memcpy(&a, left, sizeof a);
    memcpy(&b, right, sizeof b);
    return (a > b) - (a < b);
}

/* Puts such items in that order. */
static inline void rj_array_sort(void *items, size_t count, size_t item_bytes)
{
    if (count > 0) {
        qsort(items, count, item_bytes, rj_array_compare_keys);
    }
}

/* Adds a place at index `at`, for which there is room, and returns it. */
static inline void *rj_array_open(void *items, size_t *count, size_t item_bytes, size_t at)
{
    char *place = (char *)items + at * item_bytes;
    memmove(place + item_bytes, place, ((*count)++ - at) * item_bytes);
    return place;
}

/* Removes `gone` items, starting at index `at`. */
static inline void rj_array_close(void *items, size_t *count, size_t item_bytes, size_t at,
                                  size_t gone)
{
    if (gone > 0) {
        char *place = (char *)items + at * item_bytes;
        *count -= gone;
        memmove(place, place + gone * item_bytes, (*count - at) * item_bytes);
    }
}

#define RJ_ARRAY_FIND(array, key) \
    rj_array_find((array)->items, (array)->count, sizeof *(array)->items, key)
#define RJ_ARRAY_RANK(array, key) \
    rj_array_rank((array)->items, (array)->count, sizeof *(array)->items, key)
#define RJ_ARRAY_SORT(array) rj_array_sort((array)->items, (array)->count, sizeof *(array)->items)
#define RJ_ARRAY_OPEN(array, at) \
    rj_array_open((array)->items, &(array)->count, sizeof *(array)->items, at)
#define RJ_ARRAY_CLOSE(array, at, gone) \
    rj_array_close((array)->items, &(array)->count, sizeof *(array)->items, at, gone)
