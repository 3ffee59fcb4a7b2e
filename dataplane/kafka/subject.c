/* The topics in a Kafka request, under the names that they have in every other protocol. */
#include "codec/kafka/mapping.h"
#include "dataplane/kafka/kafka.h"

static void add_topic(struct rj_subject *subject, struct rj_slice name)
{
    uint8_t memory[RJ_TOPIC_NAME_MAX_BYTES];
    struct rj_slice stored = rj_kafka_topic_to_stored(name, memory);
    subject->add(subject, RJ_SUBJECT_TOPIC, stored.len > 0 ? stored : name);
}

/* API, its request, and the struct of each element of its `topics`. */
#define TOPIC_LISTS(X)                                        \
    X(PRODUCE, produce_request, produce_topic)                \
    X(FETCH, fetch_request, fetch_topic)                      \
    X(LIST_OFFSETS, list_offsets_request, list_offsets_topic) \
    X(METADATA, metadata_request, named)

#define X(api, request_name, topic_name)                                                          \
    static void describe_##request_name(struct rj_kafka_dialect dialect,                          \
                                        struct rj_subject *subject)                               \
    {                                                                                             \
        struct rj_kafka_##request_name request;                                                   \
        struct rj_kafka_##topic_name topic;                                                       \
        if (rj_kafka_read(subject->body, dialect, &rj_kafka_##request_name##_layout, &request) == \
            RJ_OK) {                                                                              \
            while (RJ_KAFKA_NEXT(&request.topics, topic_name, &topic)) {                          \
                add_topic(subject, topic.name);                                                   \
            }                                                                                     \
        }                                                                                         \
    }
TOPIC_LISTS(X)
#undef X

void rj_kafka_describe(const struct rj_request *req, struct rj_subject *subject)
{
    subject->body = rj_slice_after(rj_slice_of(req->frame, req->frame_bytes), req->kafka.body_at);
    switch (req->kafka.key) {
#define X(api, request_name, topic_name)                      \
    case RJ_KAFKA_##api:                                      \
        describe_##request_name(req->kafka.dialect, subject); \
        break;
        TOPIC_LISTS(X)
#undef X
    default:
        break;
    }
}
