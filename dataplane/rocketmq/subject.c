/* The topics and groups in a Remoting request's header. */
#include "codec/rocketmq/codes.h"
#include "codec/rocketmq/send.h"
#include "dataplane/rocketmq/reply.h"
#include "dataplane/rocketmq/rocketmq.h"

static bool is_send(int32_t code)
{
    return code == RJ_REQUEST_SEND_MESSAGE || code == RJ_REQUEST_SEND_MESSAGE_V2 ||
           code == RJ_REQUEST_SEND_BATCH_MESSAGE || code == RJ_REQUEST_SEND_REPLY_MESSAGE ||
           code == RJ_REQUEST_SEND_REPLY_MESSAGE_V2;
}

void rj_remoting_describe(const struct rj_request *req, struct rj_subject *subject)
{
    /* All that are there, so that a decoy cannot hide the one that the processor reads. */
    static const struct {
        const char *field;
        enum rj_subject_kind kind;
    } names[] = {
        {"topic", RJ_SUBJECT_TOPIC},         {"originTopic", RJ_SUBJECT_TOPIC},
        {"consumerGroup", RJ_SUBJECT_GROUP}, {"group", RJ_SUBJECT_GROUP},
        {"groupName", RJ_SUBJECT_GROUP},     {"srcGroup", RJ_SUBJECT_GROUP},
        {"destGroup", RJ_SUBJECT_GROUP},
    };
    subject->body = rj_command_body(&req->command);
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    struct rj_send send;
    if (is_send(req->command.code) && rj_send_decode(&in, &send) == RJ_OK) {
        subject->add(subject, RJ_SUBJECT_TOPIC, send.topic);
        return;
    }
    for (size_t i = 0; i < RJ_COUNT_OF(names); i++) {
        struct rj_slice name = rj_request_field(req, names[i].field);
        if (name.len > 0) {
            subject->add(subject, names[i].kind, name);
        }
    }
}
