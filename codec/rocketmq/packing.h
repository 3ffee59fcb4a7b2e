/* How a message's `sys_flag` says that its producer compressed the body. */
#pragma once
#include "codec/base/compression.h"
#include "codec/rocketmq/record.h"

static inline int32_t rj_packing_sys_flag(enum rj_compression kind)
{
    int32_t code = kind == RJ_COMPRESSION_LZ4 ? 1 : kind == RJ_COMPRESSION_ZSTD ? 2 : 3;
    return RJ_SYS_FLAG_COMPRESSED | code << 8;
}

/* As rj_decompress, for a record with RJ_SYS_FLAG_COMPRESSED. */
RJ_MUST_USE static inline enum rj_err rj_packing_inflate(const struct rj_record *record,
                                                         size_t max_bytes, struct rj_builder *out)
{
    switch (record->sys_flag >> 8 & 7) {
    case 0:
    case 3:
        return rj_decompress(RJ_COMPRESSION_ZLIB, record->body, max_bytes, out);
    case 1:
        return rj_decompress(RJ_COMPRESSION_LZ4, record->body, max_bytes, out);
    case 2:
        return rj_decompress(RJ_COMPRESSION_ZSTD, record->body, max_bytes, out);
    default:
        return RJ_ERR_UNSUPPORTED;
    }
}
