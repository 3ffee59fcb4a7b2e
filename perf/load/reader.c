#include "perf/load/reader.h"

#include <inttypes.h>
#include <stdlib.h>

#include "codec/base/assert.h"
#include "codec/client/answers.h"
#include "codec/rocketmq/codes.h"
#include "codec/rocketmq/pull.h"
#include "perf/load/admin.h"
#include "perf/load/filter.h"
#include "perf/load/stamp.h"

#define MAX_REFUSALS_IN_A_ROW 100

/* A stretch of one queue for one group, with at most one pull in flight. */
struct stretch {
    STAILQ_ENTRY(stretch) next_ready;
    size_t queue;
    size_t group;
    uint64_t offset;
    uint64_t end;
    uint64_t asked;
    uint64_t start_ns;
    unsigned refusals;
};

STAILQ_HEAD(stretch_list, stretch);

struct reader {
    struct rj_flow flow;
    bool follows;
    struct rj_filter_expression filter;
    struct rj_session_name *groups;
    struct rj_queue_range *ranges;
    uint64_t *unclaimed; /* For each queue and group, the first offset that no stretch has taken. */
    struct stretch *stretches;
    size_t stretch_count;
    size_t active;              /* Stretches that have not finished this pass. */
    struct stretch_list *ready; /* For each link. */
    uint64_t wanted;            /* Messages to measure, or RJ_NEVER. */
    uint64_t taken;             /* Messages so far, measured or not. */
};

static struct reader *reader_of(struct rj_flow *flow)
{
    return RJ_CONTAINER_OF(flow, struct reader, flow);
}

/* Queues the stretch's next pull, or retires it at the end of its queue. A lone stretch takes its
 * whole queue, as a real consumer does; several take a batch each in turn. */
static void advance(struct reader *reader, struct stretch *stretch)
{
    const struct rj_load_options *options = reader->flow.session->options;
    size_t place = stretch->group * options->queues + stretch->queue;
    if (stretch->offset >= stretch->end) {
        uint64_t *unclaimed = &reader->unclaimed[place];
        uint64_t max = reader->ranges[stretch->queue].max;
        stretch->offset = rj_max(*unclaimed, stretch->offset);
        if (stretch->offset >= max) {
            reader->active--;
            return;
        }
        bool alone = reader->stretch_count == rj_load_readers(options);
        stretch->end = alone ? max : rj_min(stretch->offset + options->batch, max);
        *unclaimed = stretch->end;
    }
    /* With enough groups, each has one connection for all its queues, as a consumer does. */
    size_t links = reader->flow.link_count;
    size_t link = (options->groups >= links ? stretch->group : place) % links;
    STAILQ_INSERT_TAIL(&reader->ready[link], stretch, next_ready);
    rj_flow_offer(&reader->flow.links[link]);
}

static void begin_pass(struct reader *reader)
{
    size_t queues = reader->flow.session->options->queues;
    size_t places = rj_load_readers(reader->flow.session->options);
    RJ_ASSERT(queues > 0 && places > 0);
    for (size_t place = 0; place < places; place++) {
        reader->unclaimed[place] = reader->ranges[place % queues].min;
    }
    reader->active = reader->stretch_count;
    for (size_t i = 0; i < reader->stretch_count; i++) {
        reader->stretches[i] = (struct stretch){.queue = i % queues, .group = i % places / queues};
        advance(reader, &reader->stretches[i]);
    }
}

static bool wants(struct rj_flow *flow, struct rj_flow_link *on)
{
    return !STAILQ_EMPTY(&reader_of(flow)->ready[on - flow->links]);
}

static void request(struct rj_flow *flow, struct rj_flow_link *on, uint64_t start_ns)
{
    struct reader *reader = reader_of(flow);
    struct stretch_list *ready = &reader->ready[on - flow->links];
    struct stretch *stretch = STAILQ_FIRST(ready);
    STAILQ_REMOVE_HEAD(ready, next_ready);
    stretch->start_ns = start_ns;
    stretch->asked = rj_min(flow->session->options->batch, stretch->end - stretch->offset);

    struct rj_request_target target = rj_session_target(flow->session);
    struct rj_queue_name queue = rj_request_queue(&target, stretch->queue);
    struct rj_pull_terms terms = {
        .group = reader->groups[stretch->group].text,
        .expression = reader->filter.text,
        .sql = flow->session->options->sql,
        .may_park = reader->follows,
        .offset = (int64_t)stretch->offset,
        .max_count = (int32_t)stretch->asked,
        .max_bytes = INT32_MAX,
    };
    struct rj_ask ask;
    rj_ask_pull(&ask, &queue, &terms);
    if (flow->session->options->groups > 0) {
        rj_ask_field(&ask, "sysFlag")->number |= RJ_PULL_COMMIT;
        rj_ask_field(&ask, "commitOffset")->number = terms.offset;
    }
    int32_t opaque = rj_flow_call(flow, on, (union rj_call_context){.pointer = stretch});
    rj_request_encode(&on->link.heads, &target, &ask, opaque);
    rj_link_end_request(&on->link, rj_slice_of(NULL, 0));
}

/* Returns what is wrong with a successful reply, or NULL. */
static const char *take_records(struct reader *reader, struct stretch *stretch,
                                struct rj_slice records, uint64_t next_offset)
{
    struct rj_flow *flow = &reader->flow;
    uint64_t now_ns = flow->now.mono_ns;
    uint64_t count = 0;
    uint64_t body_bytes = 0;
    uint64_t expected = stretch->offset;
    bool skips = rj_filter_is_on(flow->session->options);
    for (; records.len != 0; count++) {
        struct rj_record record;
        struct rj_placement placement;
        if (rj_record_decode(&records, &record, &placement) != RJ_OK) {
            return "a malformed record";
        }
        if ((size_t)record.queue_id != stretch->queue || placement.queue_offset < expected ||
            (placement.queue_offset > expected && !skips)) {
            return "a record from another queue or offset";
        }
        if (skips && !rj_filter_passes(flow->session->options, &record)) {
            return "a record that the filter excludes";
        }
        expected = placement.queue_offset + 1;
        body_bytes += record.body.len;
        uint64_t start_ns = 0;
        if (reader->follows && rj_stamp_read(record.body, flow->session->run_id, &start_ns)) {
            if (flow->session->options->together && flow->tally.messages == 0) {
                flow->tally.from_ns = now_ns;
            }
            if (flow->session->options->delay_ns > 0) {
                /* Apache's broker delivers timers early, which counts as on time. */
                start_ns = rj_max(rj_min(start_ns, now_ns),
                                  flow->session->options->together ? flow->tally.from_ns : 0);
            }
            if (record.body.len != flow->session->options->body_bytes || start_ns > now_ns) {
                return "a body that is not the one sent";
            }
            rj_tally_success(&flow->tally, start_ns, now_ns, 1, record.body.len);
        }
    }
    if (count == 0 || count > stretch->asked) {
        return "no records, or more than were asked for";
    }
    if (next_offset < expected || (next_offset > expected && !skips)) {
        return "a next offset that does not follow its records";
    }
    if (!reader->follows) {
        rj_tally_success(&flow->tally, stretch->start_ns, now_ns, count, body_bytes);
        rj_tally_pass_over(&flow->tally, stretch->start_ns, now_ns,
                           next_offset - stretch->offset - count);
    }
    reader->taken += count;
    stretch->offset = next_offset;
    stretch->refusals = 0;
    return NULL;
}

static void take_refusal(struct reader *reader, struct stretch *stretch,
                         const struct rj_command *reply, uint64_t next_offset)
{
    struct rj_flow *flow = &reader->flow;
    bool nothing_yet =
        reply->code == RJ_REPLY_PULL_NOT_FOUND || reply->code == RJ_REPLY_PULL_RETRY_IMMEDIATELY;
    if (reader->follows && nothing_yet) {
        return;
    }
    if (rj_filter_is_on(flow->session->options) && nothing_yet && next_offset > stretch->offset) {
        rj_tally_pass_over(&flow->tally, stretch->start_ns, flow->now.mono_ns,
                           next_offset - stretch->offset);
        stretch->offset = next_offset;
        return;
    }
    /* A long poll may have begun during the warm-up, yet it fails now. */
    uint64_t start_ns = reader->follows ? flow->now.mono_ns : stretch->start_ns;
    rj_tally_refusal(&flow->tally, start_ns, flow->now.mono_ns, reply);
    if (reply->code == RJ_REPLY_PULL_OFFSET_MOVED) {
        stretch->offset = rj_max(stretch->offset, next_offset);
    }
    if (++stretch->refusals == MAX_REFUSALS_IN_A_ROW) {
        rj_problem_set(&flow->session->problem,
                       "pulls from queue %zu keep failing with code %d: %.*s", stretch->queue,
                       reply->code, RJ_SLICE_ARGS(rj_command_remark(reply)));
    }
}

static void reply(struct rj_flow *flow, const struct rj_command *reply,
                  union rj_call_context context)
{
    struct reader *reader = reader_of(flow);
    struct stretch *stretch = context.pointer;
    struct rj_pull_answer answer;
    uint64_t next_offset =
        rj_answer_pull(reply, &answer) == RJ_OK ? (uint64_t)answer.next_offset : 0;

    if (reply->code != RJ_REPLY_SUCCESS) {
        take_refusal(reader, stretch, reply, next_offset);
    } else {
        const char *wrong = take_records(reader, stretch, answer.records, next_offset);
        if (wrong != NULL) {
            rj_tally_fault(&flow->tally, RJ_FAULT_BAD_REPLY, 1);
            rj_problem_set(&flow->session->problem, "a pull of queue %zu at %" PRIu64 " got %s",
                           stretch->queue, stretch->offset, wrong);
        }
    }
    advance(reader, stretch);

    const struct rj_load_options *options = flow->session->options;
    bool once = options->duration_ns == 0 && options->count == 0 && options->warmup_ns == 0;
    bool stuck = flow->tally.errors > 0; /* Another pass might never reach the count. */
    if (flow->tally.messages >= reader->wanted || (reader->active == 0 && (once || stuck))) {
        rj_pacer_stop(&flow->pacer);
    } else if (reader->active == 0 && rj_filter_is_on(options) && reader->taken == 0) {
        rj_problem_set(&flow->session->problem,
                       "no message passes the filter; `send` with the same one adds some");
    } else if (reader->active == 0) {
        begin_pass(reader);
    }
}

static void destroy(struct rj_flow *flow)
{
    struct reader *reader = reader_of(flow);
    free(reader->groups);
    free(reader->ranges);
    free(reader->unclaimed);
    free(reader->stretches);
    free(reader->ready);
    free(reader);
}

static const struct rj_workload reading = {
    .wants = wants, .request = request, .reply = reply, .destroy = destroy};

/* Decides which offsets to read, and how many messages to measure. */
static bool plan(struct reader *reader, struct rj_session *session)
{
    const struct rj_load_options *options = session->options;
    if (!rj_admin_read_ranges(session, reader->ranges)) {
        return false;
    }
    uint64_t backlog = 0;
    for (size_t queue = 0; queue < options->queues; queue++) {
        struct rj_queue_range *range = &reader->ranges[queue];
        backlog += range->max - rj_min(range->min, range->max);
        if (reader->follows) {
            *range = (struct rj_queue_range){range->max, RJ_NEVER};
        }
    }
    reader->wanted = RJ_NEVER;
    if (reader->follows) {
        return true;
    }
    if (options->count != 0 || options->duration_ns == 0) {
        reader->wanted =
            options->count != 0 ? options->count : backlog * rj_max(options->groups, 1);
    }
    return backlog > 0 ||
           rj_problem_set(&session->problem, "topic %s has no messages; `send` fills it",
                          options->topic);
}

struct rj_flow *rj_reader_create(struct rj_session *session)
{
    const struct rj_load_options *options = session->options;
    struct reader *reader = calloc(1, sizeof *reader);
    if (reader == NULL) {
        rj_problem_set(&session->problem, "out of memory");
        return NULL;
    }
    reader->flow.workload = &reading;
    reader->follows = options->mode == RJ_LOAD_E2E;
    size_t window = reader->follows ? 1 : options->window;
    reader->filter = rj_filter_expression(options);
    size_t groups = rj_max(options->groups, 1);
    size_t places = rj_load_readers(options);
    size_t links = rj_min(options->connections, places);
    size_t places_per_link = groups >= links ? (groups + links - 1) / links * options->queues
                                             : (places + links - 1) / links;
    reader->stretch_count = places * window;
    reader->groups = calloc(groups, sizeof *reader->groups);
    reader->ranges = calloc(options->queues, sizeof *reader->ranges);
    reader->unclaimed = calloc(places, sizeof *reader->unclaimed);
    reader->stretches = calloc(reader->stretch_count, sizeof *reader->stretches);
    reader->ready = calloc(links, sizeof *reader->ready);
    if (!reader->groups || !reader->ranges || !reader->unclaimed || !reader->stretches ||
        !reader->ready) {
        rj_problem_set(&session->problem, "out of memory");
    } else if (plan(reader, session) &&
               rj_flow_open(&reader->flow, &reading, session, links, places_per_link * window,
                            RJ_SESSION_HEADER_BYTES)) {
        reader->flow.patience_ns += reader->follows ? RJ_PULL_PARKED_NS : 0;
        for (size_t link = 0; link < links; link++) {
            STAILQ_INIT(&reader->ready[link]);
        }
        for (size_t i = 0; i < groups; i++) {
            reader->groups[i] = rj_session_name(options->group, options->groups, i);
        }
        begin_pass(reader);
        return &reader->flow;
    }
    rj_flow_destroy(&reader->flow);
    return NULL;
}
