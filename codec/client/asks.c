#include "codec/client/asks.h"

#include "codec/rocketmq/names.h"
#include "codec/rocketmq/pull.h"

void rj_ask_route(struct rj_ask *ask, struct rj_slice topic)
{
    const struct rj_request_field fields[] = {{"topic", .bytes = topic}, {0}};
    rj_ask_init(ask, RJ_REQUEST_GET_ROUTEINFO_BY_TOPIC, fields);
}

void rj_ask_send(struct rj_ask *ask, const struct rj_queue_name *queue,
                 const struct rj_send_terms *terms)
{
    static const int32_t codes[] = {
        [RJ_SEND_PLAIN] = RJ_REQUEST_SEND_MESSAGE_V2,
        [RJ_SEND_BATCH] = RJ_REQUEST_SEND_BATCH_MESSAGE,
        [RJ_SEND_REPLY] = RJ_REQUEST_SEND_REPLY_MESSAGE_V2,
    };
    const struct rj_request_field fields[] = {
        {"a", .text = terms->group},
        {"b", .text = queue->topic},
        {"c", .bytes = RJ_LITERAL(RJ_AUTO_CREATE_TOPIC)},
        {"d", .number = RJ_AUTO_CREATE_QUEUES},
        {"e", .number = queue->id},
        {"f", .number = terms->sys_flag},
        {"g", .number = terms->born_ms},
        {"h", .number = terms->flag},
        {"i", .bytes = terms->properties},
        {"j", .bytes = RJ_LITERAL("0")},
        {"k", .bytes = RJ_LITERAL("false")},
        {"m", .text = terms->kind == RJ_SEND_BATCH ? "true" : "false"},
        {"n", .text = queue->broker},
        {0},
    };
    rj_ask_init(ask, codes[terms->kind], fields);
    ask->body = terms->body;
}

void rj_ask_pull(struct rj_ask *ask, const struct rj_queue_name *queue,
                 const struct rj_pull_terms *terms)
{
    const struct rj_request_field fields[] = {
        {"queueId", .number = queue->id},
        {"commitOffset", .number = 0},
        {"subscription", .text = terms->expression},
        {"suspendTimeoutMillis", .number = RJ_PULL_SUSPEND_MS},
        {"bname", .text = queue->broker},
        {"sysFlag", .number = RJ_PULL_HAS_SUBSCRIPTION | (terms->may_park ? RJ_PULL_MAY_PARK : 0)},
        {"expressionType", .text = terms->sql ? "SQL92" : "TAG"},
        {"ReqT", .number = 0},
        {"topic", .text = queue->topic},
        {"consumerGroup", .text = terms->group},
        {"maxMsgNums", .number = terms->max_count},
        {"queueOffset", .number = terms->offset},
        {"subVersion", .number = 0},
        {"maxMsgBytes", .number = terms->max_bytes},
        {0},
    };
    rj_ask_init(ask, RJ_REQUEST_PULL_MESSAGE, fields);
}

/* `first` and `second` follow the queue's own fields, unless they have no name. */
static void ask_about(struct rj_ask *ask, int32_t code, const struct rj_queue_name *queue,
                      struct rj_request_field first, struct rj_request_field second)
{
    const struct rj_request_field fields[] = {
        {"queueId", .number = queue->id},
        {"bname", .text = queue->broker},
        {"topic", .text = queue->topic},
        first,
        second,
        {0},
    };
    rj_ask_init(ask, code, fields);
}

void rj_ask_bound(struct rj_ask *ask, const struct rj_queue_name *queue, int32_t code)
{
    ask_about(ask, code, queue, (struct rj_request_field){0}, (struct rj_request_field){0});
}

void rj_ask_offset_at(struct rj_ask *ask, const struct rj_queue_name *queue, int64_t time_ms)
{
    ask_about(ask, RJ_REQUEST_SEARCH_OFFSET_BY_TIMESTAMP, queue,
              (struct rj_request_field){"timestamp", .number = time_ms},
              (struct rj_request_field){0});
}

void rj_ask_committed(struct rj_ask *ask, const struct rj_queue_name *queue, const char *group)
{
    ask_about(ask, RJ_REQUEST_QUERY_CONSUMER_OFFSET, queue,
              (struct rj_request_field){"consumerGroup", .text = group},
              (struct rj_request_field){"setZeroIfNotFound", .text = "false"});
}

void rj_ask_commit(struct rj_ask *ask, const struct rj_queue_name *queue, const char *group,
                   int64_t offset)
{
    ask_about(ask, RJ_REQUEST_UPDATE_CONSUMER_OFFSET, queue,
              (struct rj_request_field){"consumerGroup", .text = group},
              (struct rj_request_field){"commitOffset", .number = offset});
}
