/* The topics and groups in a Kafka request, under the names that they have in every other protocol.
 */
#include "codec/kafka/group_name.h"
#include "codec/kafka/mapping.h"
#include "dataplane/kafka/kafka.h"

static void add_topic(struct rj_subject *subject, struct rj_slice name)
{
    uint8_t memory[RJ_TOPIC_NAME_MAX_BYTES];
    struct rj_slice stored = rj_kafka_topic_to_stored(name, memory);
    subject->add(subject, RJ_SUBJECT_TOPIC, stored.len > 0 ? stored : name);
}

static void add_group(struct rj_subject *subject, struct rj_slice id)
{
    uint8_t memory[RJ_KAFKA_GROUP_NAME_BYTES];
    subject->add(subject, RJ_SUBJECT_GROUP, rj_kafka_group_to_stored(id, memory));
}

static void add_resource(struct rj_subject *subject, int8_t type, struct rj_slice name)
{
    if (type == RJ_KAFKA_TOPIC_RESOURCE) {
        add_topic(subject, name);
    }
}

/* What a request names: its `group`, or each `item` of a list. */
#define GROUP add_group(subject, request.group);
#define EACH(list, element, add)                                                          \
    for (struct rj_kafka_##element item; RJ_KAFKA_NEXT(&request.list, element, &item);) { \
        add;                                                                              \
    }
#define TOPICS(element) EACH(topics, element, add_topic(subject, item.name))
#define GROUPS EACH(groups, string, add_group(subject, item.value))
#define RESOURCES(element) EACH(resources, element, add_resource(subject, item.type, item.name))

/* API, its request, and what that names. */
/* clang-format off */
#define SUBJECTS(X) \
    X(PRODUCE, produce_request, TOPICS(produce_topic)) \
    X(FETCH, fetch_request, TOPICS(fetch_topic)) \
    X(LIST_OFFSETS, list_offsets_request, TOPICS(list_offsets_topic)) \
    X(METADATA, metadata_request, TOPICS(named)) \
    X(JOIN_GROUP, join_request, GROUP) \
    X(SYNC_GROUP, sync_request, GROUP) \
    X(HEARTBEAT, heartbeat_request, GROUP) \
    X(LEAVE_GROUP, leave_request, GROUP) \
    X(DESCRIBE_GROUPS, describe_groups_request, GROUPS) \
    X(DELETE_GROUPS, delete_groups_request, GROUPS) \
    X(OFFSET_COMMIT, commit_request, GROUP TOPICS(commit_topic)) \
    X(OFFSET_FETCH, offset_fetch_request, GROUP TOPICS(topic_partitions)) \
    X(OFFSET_DELETE, offset_delete_request, GROUP TOPICS(topic_partitions)) \
    X(CREATE_TOPICS, create_topics_request, TOPICS(new_topic)) \
    X(CREATE_PARTITIONS, create_partitions_request, TOPICS(grown_topic)) \
    X(DELETE_TOPICS, delete_topics_request, EACH(topics, string, add_topic(subject, item.value))) \
    X(DESCRIBE_CONFIGS, describe_configs_request, RESOURCES(asked_resource)) \
    X(ALTER_CONFIGS, alter_configs_request, RESOURCES(altered_resource)) \
    X(INCREMENTAL_ALTER_CONFIGS, amend_configs_request, RESOURCES(amended_resource))
/* clang-format on */

#define X(api, name, adds)                                                                         \
    static void describe_##name(struct rj_kafka_dialect dialect, struct rj_subject *subject)       \
    {                                                                                              \
        struct rj_kafka_##name request;                                                            \
        if (rj_kafka_read(subject->body, dialect, &rj_kafka_##name##_layout, &request) == RJ_OK) { \
            adds                                                                                   \
        }                                                                                          \
    }
SUBJECTS(X)
#undef X

void rj_kafka_describe(const struct rj_request *req, struct rj_subject *subject)
{
    if (req->kafka.key == RJ_KAFKA_SASL_AUTHENTICATE) {
        subject->body = rj_slice_of(NULL, 0); /* It may hold a secret. */
        return;
    }
    subject->body = rj_slice_after(rj_request_frame(req), req->kafka.body_at);
    switch (req->kafka.key) {
#define X(api, name, adds)                            \
    case RJ_KAFKA_##api:                              \
        describe_##name(req->kafka.dialect, subject); \
        break;
        SUBJECTS(X)
#undef X
    default:
        break;
    }
}
