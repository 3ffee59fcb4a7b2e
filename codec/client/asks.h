/* The requests that more than one of our clients makes. Each function fills `ask`, which then
 * borrows what it was given. answers.h reads the replies. */
#pragma once
#include "codec/client/request.h"

/* How many queues a topic gets that its first send creates. */
#define RJ_AUTO_CREATE_QUEUES 4

struct rj_queue_name {
    const char *broker;
    const char *topic;
    int32_t id;
};

void rj_ask_route(struct rj_ask *ask, struct rj_slice topic);

enum rj_send_kind {
    RJ_SEND_PLAIN,
    RJ_SEND_BATCH,
    RJ_SEND_REPLY,
};

struct rj_send_terms {
    enum rj_send_kind kind;
    const char *group;
    struct rj_slice properties;
    struct rj_slice body;
    int64_t born_ms;
    int32_t sys_flag;
    int32_t flag;
};

/* With the V2 header, whose fields are letters. */
void rj_ask_send(struct rj_ask *ask, const struct rj_queue_name *queue,
                 const struct rj_send_terms *terms);

struct rj_pull_terms {
    const char *group;
    const char *expression;
    bool sql;
    bool may_park;
    int64_t offset;
    int32_t max_count;
    int32_t max_bytes;
};

/* How long a pull that may park asks to, and how long it can take: Apache's broker answers expired
 * ones only every five seconds. */
#define RJ_PULL_SUSPEND_MS 15000
#define RJ_PULL_PARKED_NS ((RJ_PULL_SUSPEND_MS + 5000) * RJ_NS_PER_MS)

/* It carries its own subscription, so it needs no heartbeat. */
void rj_ask_pull(struct rj_ask *ask, const struct rj_queue_name *queue,
                 const struct rj_pull_terms *terms);

/* rj_answer_offset reads the replies to these three. `code` is that of the min or max offset. */
void rj_ask_bound(struct rj_ask *ask, const struct rj_queue_name *queue, int32_t code);
void rj_ask_offset_at(struct rj_ask *ask, const struct rj_queue_name *queue, int64_t time_ms);
void rj_ask_committed(struct rj_ask *ask, const struct rj_queue_name *queue, const char *group);

void rj_ask_commit(struct rj_ask *ask, const struct rj_queue_name *queue, const char *group,
                   int64_t offset);
