/* Kafka's requests about groups, topics, configs and logins, for test_kafka.h's client. Each gives
 * the first error in the response, or RJ_TEST_CLOSED if the connection ends instead. */
#pragma once
#include "tests/support/test_kafka.h"

#define RJ_TEST_CLOSED INT16_MIN
/* A version above those that are served stands for the newest. */
#define RJ_TEST_NEWEST 99

/* Requests use this version, or the nearest that is served. It starts as RJ_TEST_NEWEST. */
extern int16_t rj_test_kafka_version;

struct rj_kafka_writer *rj_test_kafka_ask(struct rj_test_kafka *client, enum rj_kafka_key key);

struct rj_test_member {
    struct rj_test_kafka *client;
    const char *group;
    const char *instance; /* Or NULL. */
    char id[160];
    int32_t generation;
    struct rj_kafka_join_response joined; /* Good until the client's next response. */
};

/* It subscribes to "Orders". The first does not wait, and the second joins again if it is told its
 * id. The third does both. */
void rj_test_post_join(struct rj_test_member *member);
int rj_test_await_join(struct rj_test_member *member);
int rj_test_join(struct rj_test_member *member);
/* Assigns each of `members` its own id. */
void rj_test_post_sync(struct rj_test_member *member, const struct rj_test_member *members,
                       int32_t count);
/* On success the assignment must be its id, unless it is static. */
int rj_test_await_sync(struct rj_test_member *member);
int rj_test_heartbeat(struct rj_test_member *member);
int rj_test_leave(struct rj_test_member *member);

/* Of each partition from 0 to `count`: `offset` plus its number. */
int rj_test_commit_offsets(struct rj_test_member *member, const char *topic, int32_t count,
                           int64_t offset, struct rj_slice metadata);
int rj_test_fetch_offset(struct rj_test_member *member, const char *topic, int32_t index,
                         struct rj_kafka_partition_offset *out);
int rj_test_delete_offset(struct rj_test_member *member, const char *topic, int32_t index);
int rj_test_describe_group(struct rj_test_member *member, struct rj_kafka_described_group *out);
int rj_test_delete_group(struct rj_test_member *member);
/* These two give a count instead, and a node's id or its error negated. */
int rj_test_list_groups(struct rj_test_kafka *client, const char *state, const char *id);
int rj_test_find_coordinator(struct rj_test_kafka *client, int8_t key_type);

/* `config` is "name=value", "name" to unset it, or NULL. */
int rj_test_create_topic(struct rj_test_kafka *client, struct rj_kafka_new_topic topic,
                         const char *config, bool only_validates);
int rj_test_grow_topic(struct rj_test_kafka *client, const char *topic, int32_t partitions);
int rj_test_delete_topic(struct rj_test_kafka *client, const char *topic);
/* A `name` of digits is a broker's, and any other a topic's. */
int rj_test_alter_config(struct rj_test_kafka *client, enum rj_kafka_key key, const char *name,
                         const char *config);
/* `out` stays zeroed if there is no such key. */
int rj_test_describe_config(struct rj_test_kafka *client, const char *name, const char *key,
                            struct rj_kafka_described_config *out);

int rj_test_handshake(struct rj_test_kafka *client, int16_t version, const char *mechanism);
int rj_test_authenticate(struct rj_test_kafka *client, struct rj_slice token,
                         struct rj_slice *answer);
/* Both of those, with PLAIN. */
int rj_test_log_in(struct rj_test_kafka *client, const char *account, const char *secret);
