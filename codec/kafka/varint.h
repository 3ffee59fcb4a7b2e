/* Kafka's variable-length integers: seven bits to a byte, the lowest first. Signed ones are
 * zigzagged. */
#pragma once
#include "codec/base/builder.h"
#include "codec/base/cursor.h"

#define RJ_VARINT_MAX_BYTES 10

static inline uint64_t rj_cursor_uvarint(struct rj_cursor *cur)
{
    uint64_t value = 0;
    for (unsigned at = 0; at < RJ_VARINT_MAX_BYTES && at < cur->rest.len; at++) {
        value |= (uint64_t)(cur->rest.data[at] & 0x7f) << 7 * at;
        if (cur->rest.data[at] < 0x80) {
            cur->rest = rj_slice_after(cur->rest, at + 1);
            return value;
        }
    }
    return rj_cursor_take(cur, SIZE_MAX).len;
}

static inline int64_t rj_cursor_varint(struct rj_cursor *cur)
{
    uint64_t zigzag = rj_cursor_uvarint(cur);
    return (int64_t)(zigzag >> 1 ^ (0 - (zigzag & 1)));
}

/* The 32-bit form, which clients read from at most five bytes. */
static inline int32_t rj_cursor_varint32(struct rj_cursor *cur)
{
    size_t before = cur->rest.len;
    int64_t value = rj_cursor_varint(cur);
    bool fits = value == (int32_t)value && before - cur->rest.len <= 5;
    return fits ? (int32_t)value : (int32_t)rj_cursor_take(cur, SIZE_MAX).len;
}

static inline uint64_t rj_zigzag(int64_t value)
{
    return (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0);
}

static inline size_t rj_uvarint_bytes(uint64_t value)
{
    return (size_t)(70 - __builtin_clzll(value | 1)) / 7;
}

/* Returns where it ends. */
static inline uint8_t *rj_uvarint_store(uint8_t *to, uint64_t value)
{
    for (; value >= 0x80; value >>= 7) {
        *to++ = (uint8_t)(value | 0x80);
    }
    *to = (uint8_t)value;
    return to + 1;
}

static inline void rj_builder_uvarint(struct rj_builder *out, uint64_t value)
{
    uint8_t *at = rj_builder_extend(out, rj_uvarint_bytes(value));
    if (at != NULL) {
        (void)rj_uvarint_store(at, value);
    }
}

static inline void rj_builder_varint(struct rj_builder *out, int64_t value)
{
    rj_builder_uvarint(out, rj_zigzag(value));
}
