/* The bodies that RocketMQ's producers compress, and how a message's `sys_flag` says so. */
#pragma once
#include "codec/base/compression.h"
#include "codec/base/inflate.h"
#include "codec/rocketmq/record.h"

#define RJ_MAX_INFLATED_BODY_BYTES (8 * RJ_MIB)

int32_t rj_packing_sys_flag(enum rj_compression kind);

/* These give RJ_ERR_UNSUPPORTED for a type of compression that RocketMQ does not have. */

/* As rj_decompress, for a record with RJ_SYS_FLAG_COMPRESSED. */
RJ_MUST_USE enum rj_err rj_packing_inflate(const struct rj_record *record, size_t max_bytes,
                                           struct rj_builder *out);

/* How the inflater reads such a record's body. */
RJ_MUST_USE enum rj_err rj_packing_method(const struct rj_record *record, enum rj_codec *out);

/* For the request path: any record's body as the application gave it. It borrows from the record or
 * the inflater. In packing.c it would make libramjet link the inflater, and so Snappy and C++. */
RJ_MUST_USE static inline enum rj_err rj_packing_plain_body(const struct rj_record *record,
                                                            struct rj_inflater *inflater,
                                                            struct rj_slice *out)
{
    *out = record->body;
    if ((record->sys_flag & RJ_SYS_FLAG_COMPRESSED) == 0) {
        return RJ_OK;
    }
    enum rj_codec method = RJ_CODEC_NONE;
    enum rj_err err = rj_packing_method(record, &method);
    return err == RJ_OK
               ? rj_inflate(inflater, method, record->body, RJ_MAX_INFLATED_BODY_BYTES, out)
               : err;
}
