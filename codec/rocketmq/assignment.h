/* How a consumer asks the broker for its queues (code 400), and the request modes that decide
 * whether it pulls or pops them (401 and 402). */
#pragma once
#include "codec/rocketmq/json_writer.h"
#include "codec/rocketmq/route.h"

#define RJ_MAX_ASSIGNED_QUEUES 65536 /* Of one topic, on all brokers. */

enum rj_request_mode {
    RJ_MODE_PULL,
    RJ_MODE_POP
};

struct rj_mode_setting {
    struct rj_slice topic;
    struct rj_slice group;
    enum rj_request_mode mode;
    int32_t pop_shares; /* How many other members' queues a member pops too; 0 or less for all. */
};

struct rj_assignment_query {
    struct rj_slice topic;
    struct rj_slice group;
    struct rj_slice client_id;
    struct rj_slice strategy;
    bool broadcasting;
};

/* Both treat `doc` as rj_heartbeat_decode does. */
RJ_MUST_USE enum rj_err rj_mode_setting_decode(struct rj_json_document *doc, struct rj_slice body,
                                               struct rj_mode_setting *out);
RJ_MUST_USE enum rj_err rj_assignment_query_decode(struct rj_json_document *doc,
                                                   struct rj_slice body,
                                                   struct rj_assignment_query *out);

/* `settings` are in the order of their topics. */
void rj_mode_settings_encode(struct rj_builder *out, const struct rj_mode_setting *settings,
                             size_t count);

/* A member's place in its group, by client id. `rank` is `count` if it has none. */
struct rj_standing {
    size_t rank;
    size_t count;
};

/* Whether the member gets the queue numbered `queue`, under Java's default strategy. */
bool rj_standing_owns(struct rj_standing standing, size_t queue, size_t queue_count);

/* Divides the queues as Apache's broker does, since any broker of a cluster may be asked. `brokers`
 * are the readable ones, in the order of their names. With no queues or too many, no members or an
 * unknown strategy the reply has no list, and the client keeps what it has. */
void rj_assignment_encode(struct rj_builder *out, const struct rj_assignment_query *query,
                          const struct rj_mode_setting *setting, struct rj_standing standing,
                          const struct rj_route_queues *brokers, size_t broker_count);
