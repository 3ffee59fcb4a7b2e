/* The processor table of Kafka's protocol. A new request is its structs in codec/kafka/messages.h,
 * a row here, and its processor. Every request but Produce runs RJ_ALONE. */
#pragma once
#include "dataplane/core/request.h"

/* API, processor, the versions served, the dispatcher to start on, lane, flags, permission. */
/* clang-format off */
#define RJ_KAFKA_ROWS(X) \
    X(PRODUCE,          produce,          3, 9,  anywhere,    FAST, 0,            RJ_NEEDS_INSIDE) \
    X(FETCH,            fetch,            4, 12, anywhere,    FAST, RJ_ROW_WAITS, RJ_NEEDS_INSIDE) \
    X(LIST_OFFSETS,     list_offsets,     1, 6,  anywhere,    FAST, 0,            RJ_NEEDS_INSIDE) \
    X(INIT_PRODUCER_ID, init_producer,    0, 4,  anywhere,    FAST, 0,            RJ_NEEDS_ACCOUNT) \
    X(FIND_COORDINATOR, find_coordinator, 0, 4,  anywhere,    FAST, 0,            RJ_NEEDS_ACCOUNT) \
    X(JOIN_GROUP,       join_group,       0, 9,  coordinator, FAST, RJ_ROW_WAITS, RJ_NEEDS_INSIDE) \
    X(SYNC_GROUP,       sync_group,       0, 5,  coordinator, FAST, RJ_ROW_WAITS | RJ_ROW_BULKY, RJ_NEEDS_INSIDE) \
    X(HEARTBEAT,        heartbeat,        0, 4,  coordinator, FAST, 0,            RJ_NEEDS_INSIDE) \
    X(LEAVE_GROUP,      leave_group,      0, 5,  coordinator, FAST, 0,            RJ_NEEDS_INSIDE) \
    X(DESCRIBE_GROUPS,  describe_groups,  0, 5,  coordinator, FAST, 0,            RJ_NEEDS_INSIDE) \
    X(LIST_GROUPS,      list_groups,      0, 4,  anywhere,    SLOW, 0,            RJ_NEEDS_ACCOUNT) \
    X(DELETE_GROUPS,    delete_groups,    0, 2,  anywhere,    SLOW, 0,            RJ_NEEDS_INSIDE) \
    X(OFFSET_COMMIT,    offset_commit,    2, 8,  coordinator, FAST, 0,            RJ_NEEDS_INSIDE) \
    X(OFFSET_FETCH,     offset_fetch,     1, 7,  anywhere,    SLOW, 0,            RJ_NEEDS_INSIDE) \
    X(OFFSET_DELETE,    offset_delete,    0, 0,  coordinator, FAST, 0,            RJ_NEEDS_INSIDE) \
    X(CREATE_TOPICS,    create_topics,    2, 4,  coordinator, FAST, 0,            RJ_NEEDS_INSIDE) \
    X(CREATE_PARTITIONS, create_partitions, 0, 3,  coordinator, FAST, 0,            RJ_NEEDS_INSIDE) \
    X(DELETE_TOPICS,    delete_topics,    0, 4,  anywhere,    SLOW, 0,            RJ_NEEDS_INSIDE) \
    X(DESCRIBE_CONFIGS, describe_configs, 1, 4,  anywhere,    SLOW, 0,            RJ_NEEDS_INSIDE) \
    X(ALTER_CONFIGS,    alter_configs,    0, 2,  anywhere,    SLOW, 0,            RJ_NEEDS_INSIDE) \
    X(INCREMENTAL_ALTER_CONFIGS, alter_configs,    0, 1,  anywhere,    SLOW, 0,            RJ_NEEDS_INSIDE) \
    X(SASL_HANDSHAKE,   sasl_handshake,   0, 1,  anywhere,    FAST, 0,            RJ_NEEDS_NOTHING) \
    X(SASL_AUTHENTICATE, sasl_authenticate, 0, 2,  anywhere,    FAST, RJ_ROW_WAITS, RJ_NEEDS_NOTHING) \
    X(API_VERSIONS,     api_versions,     0, 3,  anywhere,    FAST, 0,            RJ_NEEDS_NOTHING) \
    X(METADATA,         metadata,         0, 10, anywhere,    FAST, 0,            RJ_NEEDS_INSIDE)
/* clang-format on */

#define X(api, processor, ...) rj_step_fn rj_kafka_process_##processor;
RJ_KAFKA_ROWS(X)
#undef X

/* By index from 0; NULL after the last. */
const struct rj_row *rj_kafka_row(unsigned index);
/* A request that is not served gets a row that says so. */
const struct rj_row *rj_kafka_row_for(const struct rj_kafka_header *header);
