/* Reads what servers send to a client. Slices borrow from the frame. Each function gives
 * RJ_ERR_MALFORMED or RJ_ERR_NOT_FOUND for a frame that lacks what it must have. */
#pragma once
#include "codec/rocketmq/assignment.h"
#include "codec/rocketmq/command.h"
#include "codec/rocketmq/record.h"

/* What the code of a send's reply means for the sender. */
enum rj_send_outcome {
    RJ_SEND_STORED,
    RJ_SEND_TRY_ELSEWHERE,
    RJ_SEND_HOPELESS,
};

enum rj_send_outcome rj_send_outcome_of(int32_t reply_code);

struct rj_send_answer {
    struct rj_slice offset_id; /* Of a batch, the first. At most RJ_OFFSET_ID_MAX_BYTES. */
    struct rj_slice transaction_id;
    int64_t queue_offset;
    int32_t queue_id;
};

RJ_MUST_USE enum rj_err rj_answer_send(const struct rj_command *reply, struct rj_send_answer *out);

struct rj_pull_answer {
    struct rj_slice records;
    int64_t next_offset; /* Never negative. */
    int64_t min_offset;
};

/* For the codes 0, 19, 20 and 21. The records are not checked. */
RJ_MUST_USE enum rj_err rj_answer_pull(const struct rj_command *reply, struct rj_pull_answer *out);

/* A negative offset reads as 0. */
RJ_MUST_USE enum rj_err rj_answer_offset(const struct rj_command *reply, int64_t *out);

/* Finds a member's place in the list of its group, which code 38 returns. */
RJ_MUST_USE enum rj_err rj_answer_standing(struct rj_slice body, struct rj_slice client_id,
                                           struct rj_standing *out);

/* The message that a broker pushes to a requester with code 326. */
RJ_MUST_USE enum rj_err rj_answer_pushed(const struct rj_command *push, struct rj_record *out,
                                         struct rj_placement *placement);
