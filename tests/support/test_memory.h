/* Allocation for test doubles, which have no use for going on without memory. Pair with `free`. */
#pragma once
#include <stdlib.h>
#include <string.h>

#include "codec/base/assert.h"

static inline void *rj_test_resize(void *memory, size_t bytes)
{
    /* The compiler may not turn it into a `malloc`, which some tests make fail. */
    void *(*volatile resize)(void *, size_t) = realloc;
    void *resized = resize(memory, rj_max(bytes, 1));
    RJ_ASSERT(resized != NULL);
    return resized;
}

static inline void *rj_test_zeroed(size_t bytes)
{
    return memset(rj_test_resize(NULL, bytes), 0, bytes);
}

static inline void *rj_test_duplicate(const void *data, size_t bytes)
{
    return memcpy(rj_test_resize(NULL, bytes), data, bytes);
}
