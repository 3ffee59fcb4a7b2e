/* Locking and unlocking queues (codes 41 and 42). */
#include "dataplane/access/guard.h"
#include "dataplane/rocketmq/body.h"
#include "dataplane/rocketmq/reply.h"
#include "dataplane/rocketmq/state.h"
#include "dataplane/rocketmq/table.h"

struct body {
    struct rj_json_document doc;
    struct rj_lock_body asked;
};

static enum rj_verdict lock(struct rj_station *at, struct rj_request *req)
{
    struct rj_lock_body *asked = &((struct body *)rj_body_of(req))->asked;
    size_t granted = 0;
    for (size_t i = 0; i < asked->queue_count; i++) {
        if (rj_locks_take(&rj_rocketmq_of(at)->locks, asked->group, asked->client_id,
                          &asked->queues[i], at->now.mono_ns)) {
            asked->queues[granted++] = asked->queues[i];
        }
    }
    struct rj_encoder enc = rj_reply_begin(at, req, RJ_REPLY_SUCCESS);
    rj_lock_reply_encode(rj_encoder_body(&enc), asked->queues, granted);
    return rj_reply_end(at, req, &enc);
}

static enum rj_verdict unlock(struct rj_station *at, struct rj_request *req)
{
    const struct rj_lock_body *asked = &((struct body *)rj_body_of(req))->asked;
    for (size_t i = 0; i < asked->queue_count; i++) {
        rj_locks_release(&rj_rocketmq_of(at)->locks, asked->group, asked->client_id,
                         &asked->queues[i]);
    }
    return rj_reply_success(at, req);
}

enum rj_verdict rj_process_lock_queues(struct rj_station *at, struct rj_request *req)
{
    struct body *body = rj_body_attach(at, req, sizeof *body);
    if (body == NULL ||
        rj_lock_body_decode(&body->doc, rj_command_body(&req->command), &body->asked) != RJ_OK) {
        return rj_body_refuse(at, req);
    }
    for (size_t i = 0; i < body->asked.queue_count; i++) {
        if (!rj_guard_require_both(at, req, body->asked.group, body->asked.queues[i].topic,
                                   RJ_MAY_SUB)) {
            return RJ_DONE;
        }
    }
    req->step = req->command.code == RJ_REQUEST_LOCK_BATCH_MQ ? lock : unlock;
    return rj_move(req, RJ_COORDINATOR);
}
