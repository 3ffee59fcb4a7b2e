#include "codec/rocketmq/reserved.h"

#include "codec/base/utf8.h"
#include "codec/rocketmq/properties.h"

bool rj_property_is_text(struct rj_slice text)
{
    for (size_t at = 0, bytes = 0; at < text.len; at += bytes) {
        uint32_t point = text.data[at];
        bytes = point < 0x80 ? 1 : rj_utf8_read(rj_slice_after(text, at), &point);
        if (bytes == 0 || point == RJ_PROPERTY_NAME_END || point == RJ_PROPERTY_VALUE_END) {
            return false;
        }
    }
    return text.len > 0;
}

/* A pattern that ends in an underscore stands for every name that starts with it. */
/* clang-format off */
#define PATTERNS(X) \
    X("KEYS") X("TAGS") X("UNIQ_KEY") X("WAIT") X("MSG_REGION") X("TRACE_ON") X("CLUSTER") \
    X("__") X("_SYS_") X("1ST_POP_TIME") X("ARRIVE_TIME") X("BUYER_ID") \
    X("CHECK_IMMUNITY_TIME_IN_SECONDS") X("CONSUME_START_TIME") X("CORRECTION_FLAG") \
    X("CORRELATION_ID") X("DELAY") X("DLQ_ORIGIN_") X("DUP_INFO") X("EXTEND_UNIQ_INFO") \
    X("INNER_") X("INSTANCE_ID") X("MAX_OFFSET") X("MAX_RECONSUME_TIMES") X("MIN_OFFSET") \
    X("MQ2_FLAG") X("MSG_TYPE") X("ORIGIN_GROUP") X("ORIGIN_MESSAGE_ID") X("PGROUP") X("POP_CK") \
    X("POP_CK_OFFSET") X("PROPERTY_FORWARD_QUEUE_ID") X("PUSH_REPLY_TIME") X("REAL_QID") \
    X("REAL_TOPIC") X("RECONSUME_TIME") X("REDIRECT") X("REPLY_TO_CLIENT") X("RETRY_TOPIC") \
    X("TIMER_") X("TRACE_CONTEXT") X("TRAN_") X("TRANSACTION_CHECK_TIMES") X("TRANSFER_FLAG") \
    X("TTL")
/* clang-format on */

bool rj_property_is_reserved(struct rj_slice name)
{
    static const struct rj_slice patterns[] = {
#define X(text) {(const uint8_t *)(text), sizeof(text) - 1},
        PATTERNS(X)
#undef X
    };
    if (name.len == 0 || name.data[0] > '_') {
        return false;
    }
    for (const struct rj_slice *each = patterns; each < patterns + RJ_COUNT_OF(patterns); each++) {
        if (each->data[0] == name.data[0] && rj_slice_starts_with(name, *each) &&
            (name.len == each->len || each->data[each->len - 1] == '_')) {
            return true;
        }
    }
    return false;
}
