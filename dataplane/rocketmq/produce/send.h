/* What the three ways of storing a send share: plain, rewritten, and as a batch.
 * Thread: a dispatcher. */
#pragma once
#include "codec/rocketmq/send.h"
#include "dataplane/rocketmq/produce/outgoing.h"

/* The header's part of each record, in a form that survives the frame's moving. */
struct rj_sending {
    struct rj_outgoing outgoing;
    struct rj_span topic;
    struct rj_span properties;
    const struct rj_builder *stamp;
    int64_t born_ms;
    int32_t flag;
    int32_t sys_flag;
    int32_t reconsume_times;
    uint32_t count; /* Of a batch's messages. */
};

/* The record of a single send. It borrows from the request's frame. */
static inline struct rj_record rj_sending_record(struct rj_request *req)
{
    const struct rj_sending *sending = RJ_STATE(req, struct rj_sending);
    return (struct rj_record){
        .body = rj_command_body(&req->command),
        .topic = rj_command_slice(&req->command, sending->topic),
        .properties = rj_command_slice(&req->command, sending->properties),
        .added_properties = rj_builder_slice(sending->stamp),
        .born_ms = sending->born_ms,
        .queue_id = sending->outgoing.queue_id,
        .flag = sending->flag,
        .sys_flag = sending->sys_flag,
        .reconsume_times = sending->reconsume_times,
        .born_host = req->peer->remote,
    };
}

/* Refuses the request and returns false if the message could never be stored. */
bool rj_sending_check_sizes(struct rj_station *at, struct rj_request *req,
                            const struct rj_send *send);
void rj_sending_set_key(struct rj_request *req, struct rj_slice key);
struct rj_send_reply rj_sending_reply(const struct rj_request *req);
/* The step after the append of one message. */
enum rj_verdict rj_sending_answer(struct rj_station *at, struct rj_request *req);

/* send_batch.c. The check sets `count`, or refuses the request and returns false. */
bool rj_batch_check(struct rj_station *at, struct rj_request *req, const struct rj_send *send,
                    const struct rj_known_properties *known);
enum rj_verdict rj_batch_store(struct rj_station *at, struct rj_request *req);

/* send_rewritten.c. A send with any of these properties, or without UNIQ_KEY, is rewritten. */
#define RJ_REWRITTEN_PROPERTIES                                                          \
    (RJ_PROPERTY_BIT(DELAY) | RJ_PROPERTY_BIT(TRAN_MSG) | RJ_TIMER_PROPERTIES |          \
     RJ_PROPERTY_BIT(POP_CK) | RJ_PROPERTY_BIT(MSG_REGION) | RJ_PROPERTY_BIT(TRACE_ON) | \
     RJ_PROPERTY_BIT(CLUSTER))

bool rj_rewritten_check(struct rj_station *at, struct rj_request *req, const struct rj_send *send,
                        const struct rj_known_properties *known);
enum rj_verdict rj_rewritten_store(struct rj_station *at, struct rj_request *req,
                                   const struct rj_send *send,
                                   const struct rj_known_properties *known,
                                   const struct rj_object *topic);

/* timed.c. Reads the time that one of RJ_TIMER_PROPERTIES names, which is 0 if it has passed.
 * Gives NULL, or a constant sentence for a remark. */
const char *rj_timed_read(const struct rj_known_properties *known, uint64_t now_ms,
                          uint64_t *at_ms);
/* The step after the append of a message with a delivery time. */
enum rj_verdict rj_timed_answer(struct rj_station *at, struct rj_request *req);
