/* What the messages of a run hold, in every protocol. */
#pragma once
#include "codec/base/cursor.h"
#include "perf/load/options.h"

/* Up to this size, a copy of a body costs less than another piece in the write. */
#define RJ_CONTENT_INLINE_BYTES 2048

/* Bytes that do not compress. */
void rj_content_fill(uint8_t *to, size_t bytes, uint64_t seed);

/* One of those that --properties adds. */
struct rj_content_property {
    char name[32];
    const char *value;
};

struct rj_content_property rj_content_property(const struct rj_load_options *options, size_t index);
