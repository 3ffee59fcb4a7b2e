#include "perf/load/kafka/fetcher.h"

#include <inttypes.h>
#include <stdlib.h>

#include "codec/base/assert.h"
#include "codec/kafka/batch.h"
#include "perf/load/kafka/admin.h"

/* The Java consumer's default. */
#define PARTITION_BYTES ((int32_t)RJ_MIB)

static const struct rj_kafka_header fetch = {.key = RJ_KAFKA_FETCH, .dialect = {12, true}};

struct place {
    STAILQ_ENTRY(place) next_ready;
    uint64_t offset;
    uint64_t start_ns;
};

STAILQ_HEAD(place_list, place);

struct fetcher {
    struct rj_flow flow;
    size_t active; /* Partitions that have more to read. */
    struct rj_queue_range *ranges;
    struct place *places;
    struct place_list *ready; /* For each link. */
};

static struct fetcher *fetcher_of(struct rj_flow *flow)
{
    return RJ_CONTAINER_OF(flow, struct fetcher, flow);
}

static void enqueue(struct fetcher *fetcher, struct place *place)
{
    RJ_ASSERT(fetcher->flow.link_count > 0);
    size_t link = (size_t)(place - fetcher->places) % fetcher->flow.link_count;
    STAILQ_INSERT_TAIL(&fetcher->ready[link], place, next_ready);
    rj_flow_offer(&fetcher->flow.links[link]);
}

static bool wants(struct rj_flow *flow, struct rj_flow_link *on)
{
    return !STAILQ_EMPTY(&fetcher_of(flow)->ready[on - flow->links]);
}

static void request(struct rj_flow *flow, struct rj_flow_link *on, uint64_t start_ns)
{
    struct fetcher *fetcher = fetcher_of(flow);
    struct place_list *ready = &fetcher->ready[on - flow->links];
    struct place *place = STAILQ_FIRST(ready);
    STAILQ_REMOVE_HEAD(ready, next_ready);
    place->start_ns = start_ns;

    struct rj_kafka_header header = fetch;
    header.correlation_id = rj_flow_call(flow, on, (union rj_call_context){.pointer = place});
    size_t frame_at = on->link.heads.len;
    struct rj_kafka_writer writer;
    rj_load_kafka_begin(&writer, &on->link.heads, &header);
    RJ_KAFKA_PUT(&writer, fetch_request, .replica_id = -1, .max_wait_ms = 500, .min_bytes = 1,
                 .max_bytes = PARTITION_BYTES, .session_epoch = -1, .topics.count = 1,
                 .rack = RJ_LITERAL(""));
    RJ_KAFKA_PUT(&writer, fetch_topic, .name = rj_slice_of_text(flow->session->options->topic),
                 .partitions.count = 1);
    RJ_KAFKA_PUT(&writer, fetch_partition, .index = (int32_t)(place - fetcher->places),
                 .leader_epoch = -1, .offset = (int64_t)place->offset, .last_epoch = -1,
                 .start_offset = -1, .max_bytes = PARTITION_BYTES);
    enum rj_err err = rj_kafka_end_frame(&writer, frame_at, 0);
    RJ_ASSERT(err == RJ_OK);
    rj_link_end_request(&on->link, rj_slice_of(NULL, 0));
}

/* Returns what is wrong with the batches, or NULL. The last may be cut short. */
static const char *take_batches(struct rj_flow *flow, struct place *place, struct rj_slice rest)
{
    uint64_t first = place->offset;
    uint64_t bytes = 0;
    for (struct rj_kafka_batch batch; rj_kafka_batch_read(rest, &batch);) {
        uint64_t base = (uint64_t)batch.base_offset;
        if (batch.count < 1 || base > place->offset ||
            base + (uint64_t)batch.count <= place->offset) {
            return "a batch from another offset";
        }
        place->offset = base + (uint64_t)batch.count;
        bytes += batch.packed.len;
        rest = rj_slice_after(rest, rj_kafka_batch_bytes(rest.data));
    }
    if (place->offset == first) {
        return "no whole batch";
    }
    rj_tally_success(&flow->tally, place->start_ns, flow->now.mono_ns, place->offset - first,
                     bytes);
    return NULL;
}

static void go_on(struct fetcher *fetcher, struct place *place)
{
    struct rj_flow *flow = &fetcher->flow;
    const struct rj_load_options *options = flow->session->options;
    const struct rj_queue_range *range = &fetcher->ranges[place - fetcher->places];
    bool ended = place->offset >= range->max;
    if (ended && options->duration_ns == 0 && options->count == 0) {
        fetcher->active--;
    } else {
        place->offset = ended ? range->min : place->offset;
        enqueue(fetcher, place);
    }
    if (fetcher->active == 0 || (options->count != 0 && flow->tally.messages >= options->count)) {
        rj_pacer_stop(&flow->pacer);
    }
}

static void response(struct rj_flow *flow, struct rj_slice frame, union rj_call_context context)
{
    struct place *place = context.pointer;
    int32_t index = (int32_t)(place - fetcher_of(flow)->places);
    struct rj_kafka_fetch_response whole;
    struct rj_kafka_fetched_topic topic;
    struct rj_kafka_fetched_partition partition;
    const char *wrong = NULL;
    if (!RJ_LOAD_KAFKA_READ(frame, fetch, fetch_response, &whole) ||
        !RJ_KAFKA_NEXT(&whole.topics, fetched_topic, &topic) ||
        !RJ_KAFKA_NEXT(&topic.partitions, fetched_partition, &partition) ||
        partition.index != index) {
        wrong = "a malformed response";
    } else if (partition.error != RJ_KAFKA_OK) {
        rj_tally_error(&flow->tally, place->start_ns, flow->now.mono_ns, partition.error,
                       RJ_LITERAL(""));
        rj_problem_set(&flow->session->problem,
                       "a fetch of partition %d at %" PRIu64 " got error %d", index, place->offset,
                       partition.error);
    } else if ((wrong = take_batches(flow, place, partition.records)) == NULL) {
        go_on(fetcher_of(flow), place);
    }
    if (wrong != NULL) {
        rj_tally_fault(&flow->tally, RJ_FAULT_BAD_REPLY, 1);
        rj_problem_set(&flow->session->problem, "a fetch of partition %d at %" PRIu64 " got %s",
                       index, place->offset, wrong);
    }
}

static void destroy(struct rj_flow *flow)
{
    struct fetcher *fetcher = fetcher_of(flow);
    free(fetcher->ranges);
    free(fetcher->places);
    free(fetcher->ready);
    free(fetcher);
}

static const struct rj_workload fetching = {
    .wants = wants, .request = request, .response = response, .destroy = destroy};

static bool begin(struct fetcher *fetcher, struct rj_session *session)
{
    for (size_t link = 0; link < fetcher->flow.link_count; link++) {
        STAILQ_INIT(&fetcher->ready[link]);
    }
    for (size_t i = 0; i < session->options->queues; i++) {
        fetcher->places[i].offset = fetcher->ranges[i].min;
        if (fetcher->ranges[i].min < fetcher->ranges[i].max) {
            fetcher->active++;
            enqueue(fetcher, &fetcher->places[i]);
        }
    }
    return fetcher->active > 0 ||
           rj_problem_set(&session->problem, "topic %s has no records; `send` fills it",
                          session->options->topic);
}

struct rj_flow *rj_load_fetcher_create(struct rj_session *session)
{
    const struct rj_load_options *options = session->options;
    struct fetcher *fetcher = calloc(1, sizeof *fetcher);
    if (fetcher == NULL) {
        rj_problem_set(&session->problem, "out of memory");
        return NULL;
    }
    fetcher->flow.workload = &fetching;
    size_t window = (options->queues + options->connections - 1) / options->connections;
    fetcher->ranges = calloc(options->queues, sizeof *fetcher->ranges);
    fetcher->places = calloc(options->queues, sizeof *fetcher->places);
    fetcher->ready = calloc(options->connections, sizeof *fetcher->ready);
    if (!fetcher->ranges || !fetcher->places || !fetcher->ready) {
        rj_problem_set(&session->problem, "out of memory");
    } else if (rj_load_kafka_prepare(session, fetcher->ranges) &&
               rj_flow_open(&fetcher->flow, &fetching, session, options->connections, window,
                            RJ_LOAD_KAFKA_HEAD_BYTES) &&
               begin(fetcher, session)) {
        return &fetcher->flow;
    }
    rj_flow_destroy(&fetcher->flow);
    return NULL;
}
