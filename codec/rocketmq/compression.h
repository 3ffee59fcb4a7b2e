/* The bodies that RocketMQ's producers compress, for readers of other protocols. */
#pragma once
#include "codec/base/inflate.h"
#include "codec/rocketmq/record.h"

#define RJ_MAX_INFLATED_BODY_BYTES (8 * RJ_MIB)

/* The body as the application gave it. It borrows from the record or the inflater. */
RJ_MUST_USE static inline enum rj_err rj_record_inflate_body(const struct rj_record *record,
                                                             struct rj_inflater *inflater,
                                                             struct rj_slice *out)
{
    int type = record->sys_flag >> 8 & 7;
    enum rj_codec method = (record->sys_flag & RJ_SYS_FLAG_COMPRESSED) == 0 ? RJ_CODEC_NONE
                           : type == 1                                      ? RJ_CODEC_LZ4
                           : type == 2                                      ? RJ_CODEC_ZSTD
                                                                            : RJ_CODEC_ZLIB;
    return rj_inflate(inflater, method, record->body, RJ_MAX_INFLATED_BODY_BYTES, out);
}
