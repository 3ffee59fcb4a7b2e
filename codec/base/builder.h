/* Writes a format field by field, into the caller's memory or into memory that grows. A write that
 * does not fit leaves the builder failed, so an encoder checks once. */
#pragma once
#include "codec/base/endian.h"
#include "codec/base/slice.h"

struct rj_builder {
    uint8_t *data;
    size_t len;
    size_t capacity;
    bool grows;
    bool failed;
};

static inline struct rj_builder rj_builder_over(void *memory, size_t capacity)
{
    return (struct rj_builder){.data = memory, .capacity = capacity};
}

/* Allocates as it goes, so not for the hot path. Release it with rj_builder_fini. */
static inline struct rj_builder rj_builder_growing(void)
{
    return (struct rj_builder){.grows = true};
}

void rj_builder_fini(struct rj_builder *out);

/* Makes it empty and sound again, keeping its memory, and returns it. */
static inline struct rj_builder *rj_builder_reset(struct rj_builder *out)
{
    out->len = 0;
    out->failed = false;
    return out;
}

/* The slow half of rj_builder_extend. */
bool rj_builder_grow(struct rj_builder *out, size_t count);

/* Adds `count` bytes, at least one, for the caller to fill, or fails and returns NULL. */
static inline uint8_t *rj_builder_extend(struct rj_builder *out, size_t count)
{
    if (RJ_UNLIKELY(count > out->capacity - out->len) && !rj_builder_grow(out, count)) {
        return NULL;
    }
    uint8_t *at = out->data + out->len;
    out->len += count;
    return at;
}

static inline void rj_builder_put(struct rj_builder *out, struct rj_slice bytes)
{
    uint8_t *at = bytes.len ? rj_builder_extend(out, bytes.len) : NULL;
    if (at != NULL) {
        memcpy(at, bytes.data, bytes.len);
    }
}

/* Puts the bytes, and returns the copy. The builder does not grow, and has room for them. */
static inline struct rj_slice rj_builder_keep(struct rj_builder *out, struct rj_slice bytes)
{
    rj_builder_put(out, bytes);
    return rj_slice_of(out->data + out->len - bytes.len, bytes.len);
}

static inline void rj_builder_u8(struct rj_builder *out, uint8_t value)
{
    rj_builder_put(out, rj_slice_of(&value, 1));
}

/* rj_builder_be16(out, value), and so on for each form. */
#define X(order, bits)                                                                        \
    static inline void rj_builder_##order##bits(struct rj_builder *out, uint##bits##_t value) \
    {                                                                                         \
        uint8_t *at = rj_builder_extend(out, sizeof value);                                   \
        if (at != NULL) {                                                                     \
            rj_store_##order##bits(at, value);                                                \
        }                                                                                     \
    }
RJ_INTEGER_FORMS(X)
#undef X

/* Adds formatted text, with no terminator. */
RJ_PRINTF(2, 3) void rj_builder_printf(struct rj_builder *out, const char *format, ...);

static inline struct rj_slice rj_builder_slice(const struct rj_builder *out)
{
    return rj_slice_of(out->data, out->data != NULL ? out->len : 0);
}
