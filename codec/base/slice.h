/* A borrowed run of bytes. */
#pragma once
#include <string.h>

#include "codec/base/basics.h"

struct rj_slice {
    const uint8_t *data; /* May be NULL when `len` is 0. */
    size_t len;
};

#define RJ_LITERAL(text) ((struct rj_slice){(const uint8_t *)"" text, sizeof(text) - 1})
/* The two arguments of a "%.*s". */
#define RJ_SLICE_ARGS(slice) (int)(slice).len, ((slice).len ? (const char *)(slice).data : "")

static inline struct rj_slice rj_slice_of(const void *data, size_t len)
{
    return (struct rj_slice){data, len};
}

static inline struct rj_slice rj_slice_of_text(const char *text)
{
    return rj_slice_of(text, strlen(text));
}

static inline bool rj_slice_starts_with(struct rj_slice slice, struct rj_slice prefix)
{
    return slice.len >= prefix.len &&
           (prefix.len == 0 || memcmp(slice.data, prefix.data, prefix.len) == 0);
}

static inline bool rj_slice_equal(struct rj_slice a, struct rj_slice b)
{
    return a.len == b.len && rj_slice_starts_with(a, b);
}

/* What follows the first `count` bytes, which must be there. */
static inline struct rj_slice rj_slice_after(struct rj_slice slice, size_t count)
{
    return count == 0 ? slice : rj_slice_of(slice.data + count, slice.len - count);
}

/* Compares ASCII letters without regard to case. */
static inline bool rj_slice_equal_nocase(struct rj_slice a, struct rj_slice b)
{
    bool equal = a.len == b.len;
    for (size_t i = 0; equal && i < a.len; i++) {
        uint8_t lower = a.data[i] | 0x20;
        equal = lower >= 'a' && lower <= 'z' ? lower == (b.data[i] | 0x20) : a.data[i] == b.data[i];
    }
    return equal;
}

/* Writes as much as fits in `bytes`, with ASCII in lower case and a terminator. Returns `to`. */
static inline const char *rj_slice_lower(struct rj_slice slice, char *to, size_t bytes)
{
    size_t len = rj_min(slice.len, bytes - 1);
    for (size_t i = 0; i < len; i++) {
        uint8_t byte = slice.data[i];
        to[i] = (char)(byte >= 'A' && byte <= 'Z' ? byte | 0x20 : byte);
    }
    to[len] = '\0';
    return to;
}

/* Copies the bytes to `to`, and returns where they end there. */
static inline uint8_t *rj_slice_copy(uint8_t *to, struct rj_slice slice)
{
    if (slice.len != 0) {
        memcpy(to, slice.data, slice.len);
    }
    return to + slice.len;
}

/* Copies the bytes to `*to`, which it moves past them, and returns the copy. */
static inline struct rj_slice rj_slice_keep(uint8_t **to, struct rj_slice slice)
{
    struct rj_slice kept = rj_slice_of(*to, slice.len);
    *to = rj_slice_copy(*to, slice);
    return kept;
}

/* Orders by bytes, as strcmp does. */
static inline int rj_slice_compare(struct rj_slice a, struct rj_slice b)
{
    size_t shared = rj_min(a.len, b.len);
    int order = shared > 0 ? memcmp(a.data, b.data, shared) : 0;
    return order != 0 ? order : (a.len > b.len) - (a.len < b.len);
}

/* Takes what precedes the first `separator` off the front of `rest`, and the separator too; or all
 * of `rest` if it has none. */
static inline struct rj_slice rj_slice_cut(struct rj_slice *rest, uint8_t separator)
{
    struct rj_slice part = rj_slice_of(rest->data, 0);
    while (part.len < rest->len && rest->data[part.len] != separator) {
        part.len++;
    }
    *rest = rj_slice_after(*rest, rj_min(part.len + 1, rest->len));
    return part;
}

/* Whether `item` is one of the parts of `list`. */
static inline bool rj_slice_lists(struct rj_slice list, uint8_t separator, struct rj_slice item)
{
    while (list.len > 0) {
        if (rj_slice_equal(rj_slice_cut(&list, separator), item)) {
            return true;
        }
    }
    return false;
}
