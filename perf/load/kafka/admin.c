#include "perf/load/kafka/admin.h"

#include "codec/base/assert.h"

#define RETRY_NS (50 * RJ_NS_PER_MS)
#define PARTITION_BYTES 16

enum {
    LATEST = -1,
    EARLIEST = -2
};

struct caller {
    struct rj_session *session;
    struct rj_link link;
    struct rj_slice topic;
    struct rj_kafka_header header;
    struct rj_kafka_writer writer;
    int16_t error; /* The latest that the broker gave. */
};

void rj_load_kafka_begin(struct rj_kafka_writer *writer, struct rj_builder *out,
                         const struct rj_kafka_header *header)
{
    rj_kafka_begin_request(writer, out, header, RJ_LITERAL("ramjet-perf"));
}

bool rj_load_kafka_read(struct rj_slice frame, struct rj_kafka_header header,
                        const struct rj_kafka_layout *layout, void *out)
{
    struct rj_slice body;
    header.correlation_id = rj_link_correlation_id(frame);
    return rj_kafka_response_body(frame, &header, &body) == RJ_OK &&
           rj_kafka_read(body, header.dialect, layout, out) == RJ_OK;
}

static struct rj_kafka_writer *begin(struct caller *caller, int16_t key, int16_t version)
{
    caller->header.correlation_id++;
    caller->header.key = key;
    caller->header.dialect = rj_kafka_dialect_of(key, version);
    rj_load_kafka_begin(&caller->writer, &caller->link.heads, &caller->header);
    return &caller->writer;
}

static bool report_bad_response(struct caller *caller)
{
    return rj_problem_set(&caller->session->problem, "the response to %s is malformed",
                          rj_kafka_api_name(caller->header.key));
}

#define CALL(caller, name, out) call(caller, &rj_kafka_##name##_layout, RJ_KAFKA_AS(name, out))

static bool call(struct caller *caller, const struct rj_kafka_layout *layout, void *out)
{
    struct rj_session *session = caller->session;
    struct rj_link *link = &caller->link;
    enum rj_err err = rj_kafka_end_frame(&caller->writer, 0, 0);
    RJ_ASSERT(err == RJ_OK);
    rj_link_end_request(link, rj_slice_of(NULL, 0));

    uint64_t deadline_ns = rj_session_now(session).mono_ns + session->options->timeout_ns;
    struct rj_slice frame;
    while (!rj_link_next_response(link, &frame, &session->problem)) {
        if (!rj_link_await(link, deadline_ns, &session->problem)) {
            return rj_problem_set(&session->problem, "%s got no response in time",
                                  rj_kafka_api_name(caller->header.key));
        }
    }
    return (link->room > 0 && rj_link_correlation_id(frame) == caller->header.correlation_id &&
            rj_load_kafka_read(frame, caller->header, layout, out)) ||
           report_bad_response(caller);
}

static bool create_topic(struct caller *caller)
{
    const struct rj_load_options *options = caller->session->options;
    struct rj_kafka_writer *writer = begin(caller, RJ_KAFKA_CREATE_TOPICS, 4);
    RJ_KAFKA_PUT(writer, create_topics_request, .topics.count = 1,
                 .timeout_ms = (int32_t)(options->timeout_ns / RJ_NS_PER_MS));
    RJ_KAFKA_PUT(writer, new_topic, .name = caller->topic, .partitions = (int32_t)options->queues,
                 .replicas = -1);
    struct rj_kafka_topic_results response;
    struct rj_kafka_topic_result result;
    if (!CALL(caller, topic_results, &response) ||
        !RJ_KAFKA_NEXT(&response.topics, topic_result, &result)) {
        return report_bad_response(caller);
    }
    return result.error == RJ_KAFKA_OK || result.error == RJ_KAFKA_TOPIC_ALREADY_EXISTS ||
           rj_problem_set(&caller->session->problem, "cannot create topic %s: error %d: %.*s",
                          options->topic, result.error, RJ_SLICE_ARGS(result.message));
}

/* Each of the next two is false with a problem, or with an error that may pass. */
static bool find_partitions(struct caller *caller)
{
    struct rj_kafka_writer *writer = begin(caller, RJ_KAFKA_METADATA, 4);
    RJ_KAFKA_PUT(writer, metadata_request, .topics.count = 1);
    RJ_KAFKA_PUT(writer, named, .name = caller->topic);
    struct rj_kafka_metadata_response response;
    struct rj_kafka_metadata_topic topic;
    if (!CALL(caller, metadata_response, &response) ||
        !RJ_KAFKA_NEXT(&response.topics, metadata_topic, &topic)) {
        return report_bad_response(caller);
    }
    caller->error = topic.error;
    return topic.error == RJ_KAFKA_OK &&
           ((uint64_t)topic.partitions.count >= caller->session->options->queues ||
            rj_problem_set(&caller->session->problem,
                           "topic %.*s has only %d partitions; set --queues",
                           RJ_SLICE_ARGS(caller->topic), topic.partitions.count));
}

static bool list_offsets(struct caller *caller, int64_t bound, struct rj_queue_range *out)
{
    int32_t count = (int32_t)caller->session->options->queues;
    struct rj_kafka_writer *writer = begin(caller, RJ_KAFKA_LIST_OFFSETS, 2);
    RJ_KAFKA_PUT(writer, list_offsets_request, .replica_id = -1, .topics.count = 1);
    RJ_KAFKA_PUT(writer, list_offsets_topic, .name = caller->topic, .partitions.count = count);
    for (int32_t index = 0; index < count; index++) {
        RJ_KAFKA_PUT(writer, list_offsets_partition, .index = index, .time_ms = bound);
    }
    struct rj_kafka_list_offsets_response response;
    struct rj_kafka_listed_topic topic;
    if (!CALL(caller, list_offsets_response, &response) ||
        !RJ_KAFKA_NEXT(&response.topics, listed_topic, &topic) || topic.partitions.count != count) {
        return report_bad_response(caller);
    }
    for (struct rj_kafka_listed_partition each;
         RJ_KAFKA_NEXT(&topic.partitions, listed_partition, &each);) {
        if (each.index < 0 || each.index >= count) {
            return report_bad_response(caller);
        }
        if ((caller->error = each.error) != RJ_KAFKA_OK) {
            return false;
        }
        if (out != NULL) {
            *(bound == EARLIEST ? &out[each.index].min : &out[each.index].max) =
                (uint64_t)each.offset;
        }
    }
    return true;
}

/* Apache Kafka has a new topic's partitions ready some time after it has made the topic. */
static bool may_pass(int16_t error, bool creating)
{
    return error == RJ_KAFKA_LEADER_NOT_AVAILABLE || error == RJ_KAFKA_NOT_LEADER_OR_FOLLOWER ||
           (error == RJ_KAFKA_UNKNOWN_TOPIC_OR_PARTITION && creating);
}

static void survey(struct caller *caller, struct rj_queue_range *out)
{
    struct rj_session *session = caller->session;
    const struct rj_load_options *options = session->options;
    bool creating = options->mode == RJ_LOAD_SEND && !options->no_create;
    if (creating && !create_topic(caller)) {
        return;
    }
    uint64_t deadline_ns = rj_session_now(session).mono_ns + options->timeout_ns;
    while (!(find_partitions(caller) && list_offsets(caller, EARLIEST, out) &&
             list_offsets(caller, LATEST, out))) {
        if (rj_problem_found(&session->problem) || !may_pass(caller->error, creating) ||
            rj_session_now(session).mono_ns >= deadline_ns) {
            rj_problem_set(&session->problem, "cannot use topic %s: error %d%s", options->topic,
                           caller->error,
                           caller->error == RJ_KAFKA_UNKNOWN_TOPIC_OR_PARTITION
                               ? ", it does not exist; `send` creates it"
                               : "");
            return;
        }
        struct rj_net_socket *ready = NULL;
        session->net->wait(session->net, RETRY_NS, &ready, 1);
    }
}

bool rj_load_kafka_prepare(struct rj_session *session, struct rj_queue_range *out)
{
    const struct rj_load_options *options = session->options;
    struct caller caller = {.session = session, .topic = rj_slice_of_text(options->topic)};
    if (rj_link_open(&caller.link, session->net, session->broker_address, 1,
                     RJ_LOAD_KAFKA_HEAD_BYTES + options->queues * PARTITION_BYTES,
                     options->timeout_ns, &session->problem)) {
        survey(&caller, out);
    }
    rj_link_close(&caller.link);
    return !rj_problem_found(&session->problem);
}
