/* Keeps an array as a binary heap, whose first item precedes all others. The code is inlined with
 * the caller's functions, so nothing is called through a pointer. */
#pragma once
#include <string.h>

#include "codec/base/basics.h"

typedef bool rj_heap_precedes_fn(const void *a, const void *b);
/* Tells an item its new index. */
typedef void rj_heap_placed_fn(const void *item, size_t at);

RJ_ALWAYS_INLINE static inline void rj_heap_place(char *items, size_t item_bytes, size_t at,
                                                  const void *item, rj_heap_placed_fn *placed)
{
    if (placed != NULL) {
        placed(item, at);
    }
    memcpy(items + at * item_bytes, item, item_bytes);
}

/* Puts a copy of `item`, which lies outside the `count` places, where it belongs. Place `at` is
 * vacant. `placed` may be NULL. */
RJ_ALWAYS_INLINE static inline void rj_heap_sift(char *items, size_t count, size_t item_bytes,
                                                 size_t at, const void *item,
                                                 rj_heap_precedes_fn *precedes,
                                                 rj_heap_placed_fn *placed)
{
    size_t vacant = at;
    for (; at > 0 && precedes(item, items + (at - 1) / 2 * item_bytes); at = (at - 1) / 2) {
        rj_heap_place(items, item_bytes, at, items + (at - 1) / 2 * item_bytes, placed);
    }
    bool rose = at != vacant;
    for (size_t child = 0; !rose && (child = 2 * at + 1) < count; at = child) {
        const char *left = items + child * item_bytes;
        child += child + 1 < count && precedes(left + item_bytes, left);
        if (!precedes(items + child * item_bytes, item)) {
            break;
        }
        rj_heap_place(items, item_bytes, at, items + child * item_bytes, placed);
    }
    rj_heap_place(items, item_bytes, at, item, placed);
}

/* For a struct with `items` and `count`, as in array.h. */
#define RJ_HEAP_SIFT(heap, at, item, precedes, placed)                                            \
    rj_heap_sift((char *)(heap)->items, (heap)->count, sizeof *(heap)->items, at, item, precedes, \
                 placed)
