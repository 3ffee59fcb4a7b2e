#include "codec/rocketmq/names.h"

#include "codec/base/assert.h"

static bool has_only_name_bytes(struct rj_slice name)
{
    for (size_t i = 0; i < name.len; i++) {
        uint8_t byte = name.data[i];
        if (!rj_name_byte_is_plain(byte) && byte != '%' && byte != '|') {
            return false;
        }
    }
    return true;
}

const char *rj_topic_name_problem(struct rj_slice topic)
{
    if (topic.len == 0) {
        return "the topic name is empty";
    }
    if (topic.len > RJ_TOPIC_NAME_MAX_BYTES && rj_topic_group(topic).len == 0) {
        return "the topic name is longer than 127 characters";
    }
    if (topic.len > RJ_GROUP_TOPIC_NAME_MAX_BYTES) {
        return "the retry or dead-letter topic name is longer than 255 characters";
    }
    return has_only_name_bytes(topic) ? NULL
                                      : "a topic name may hold only letters, digits and %|_-";
}

const char *rj_group_name_problem(struct rj_slice group)
{
    if (group.len == 0) {
        return "the group name is empty";
    }
    if (group.len > RJ_GROUP_NAME_MAX_BYTES) {
        return "the group name is longer than 120 characters";
    }
    return has_only_name_bytes(group) ? NULL
                                      : "a group name may hold only letters, digits and %|_-";
}

struct rj_slice rj_topic_group(struct rj_slice topic)
{
    if (rj_topic_is_retry(topic)) {
        return rj_slice_after(topic, strlen(RJ_RETRY_PREFIX));
    }
    return rj_slice_after(topic, rj_topic_is_dlq(topic) ? strlen(RJ_DLQ_PREFIX) : topic.len);
}

static struct rj_slice join(struct rj_slice prefix, struct rj_slice group, uint8_t *to)
{
    RJ_ASSERT(prefix.len + group.len <= RJ_GROUP_TOPIC_NAME_MAX_BYTES);
    rj_slice_copy(rj_slice_copy(to, prefix), group);
    return rj_slice_of(to, prefix.len + group.len);
}

struct rj_slice rj_topic_retry_of(struct rj_slice group, uint8_t to[RJ_GROUP_TOPIC_NAME_MAX_BYTES])
{
    return join(RJ_LITERAL(RJ_RETRY_PREFIX), group, to);
}

struct rj_slice rj_topic_dlq_of(struct rj_slice group, uint8_t to[RJ_GROUP_TOPIC_NAME_MAX_BYTES])
{
    return join(RJ_LITERAL(RJ_DLQ_PREFIX), group, to);
}

bool rj_topic_refuses_sends(struct rj_slice topic)
{
    return rj_slice_equal(topic, RJ_LITERAL("SCHEDULE_TOPIC_XXXX")) ||
           rj_slice_equal(topic, RJ_LITERAL("RMQ_SYS_TRANS_HALF_TOPIC")) ||
           rj_slice_equal(topic, RJ_LITERAL("RMQ_SYS_TRANS_OP_HALF_TOPIC")) ||
           rj_slice_equal(topic, RJ_LITERAL("RMQ_SYS_ROCKSDB_TRANS_HALF_TOPIC")) ||
           rj_slice_equal(topic, RJ_LITERAL("RMQ_SYS_ROCKSDB_TRANS_OP_HALF_TOPIC")) ||
           rj_slice_equal(topic, RJ_LITERAL("TRANS_CHECK_MAX_TIME_TOPIC")) ||
           rj_slice_equal(topic, RJ_LITERAL("SELF_TEST_TOPIC")) ||
           rj_slice_equal(topic, RJ_LITERAL("OFFSET_MOVED_EVENT"));
}

bool rj_topic_is_reserved(struct rj_slice topic)
{
    return rj_topic_refuses_sends(topic) || rj_slice_starts_with(topic, RJ_LITERAL("rmq_sys_")) ||
           rj_slice_equal(topic, RJ_LITERAL(RJ_AUTO_CREATE_TOPIC)) ||
           rj_slice_equal(topic, RJ_LITERAL(RJ_TRACE_TOPIC));
}
