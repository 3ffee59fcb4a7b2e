/* Undoes the compression that clients apply, within a limit. Unlike compression.h it keeps its
 * decoders and memory, for the request path. Thread: one at a time. */
#pragma once
#include "codec/base/builder.h"
#include "codec/base/error.h"

/* The most that a batch or a body may inflate to. */
#define RJ_MAX_INFLATED_BYTES (16 * RJ_MIB)

/* Up to zstd, these are Kafka's numbers. */
enum rj_codec {
    RJ_CODEC_NONE,
    RJ_CODEC_GZIP,
    RJ_CODEC_SNAPPY, /* One raw block, or blocks in the framing of Java's library. */
    RJ_CODEC_LZ4,    /* The frame format. */
    RJ_CODEC_ZSTD,
    RJ_CODEC_ZLIB,
};

/* Starts zeroed. Each part is allocated on first use, and then kept. */
struct rj_inflater {
    struct inflate_state *deflate;
    struct LZ4F_dctx_s *lz4;
    struct ZSTD_DCtx_s *zstd;
    uint8_t *memory;
};

void rj_inflater_fini(struct rj_inflater *inflater);

/* Adds to `out`, which does not grow, and whose spare room it may overwrite. Gives
 * RJ_ERR_MALFORMED, RJ_ERR_NO_MEMORY, or RJ_ERR_TOO_LARGE as soon as the room has run out. */
RJ_MUST_USE enum rj_err rj_inflate_into(struct rj_inflater *inflater, enum rj_codec method,
                                        struct rj_slice packed, struct rj_builder *out);

/* The same for up to `max_bytes`, at most RJ_MAX_INFLATED_BYTES. The result is valid until the next
 * call. What is not compressed stays where it is, whatever its size. */
RJ_MUST_USE enum rj_err rj_inflate(struct rj_inflater *inflater, enum rj_codec method,
                                   struct rj_slice packed, size_t max_bytes, struct rj_slice *out);
