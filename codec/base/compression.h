/* Compresses and inflates whole bodies. Both allocate, so they are not for the hot path. */
#pragma once
#include "codec/base/builder.h"
#include "codec/base/error.h"

enum rj_compression {
    RJ_COMPRESSION_ZLIB, /* Inflating takes gzip too. */
    RJ_COMPRESSION_LZ4,  /* The frame format. */
    RJ_COMPRESSION_ZSTD,
};

/* Both add to `out`. After a failure, what they added is of no use. */

RJ_MUST_USE enum rj_err rj_compress(enum rj_compression kind, struct rj_slice plain,
                                    struct rj_builder *out);

/* RJ_ERR_TOO_LARGE once the result passes `max_bytes`; the memory used follows the result's real
 * size, never a size that the input states. RJ_ERR_MALFORMED unless `packed` is one whole stream.
 */
RJ_MUST_USE enum rj_err rj_decompress(enum rj_compression kind, struct rj_slice packed,
                                      size_t max_bytes, struct rj_builder *out);
