/* Pulls every queue in order and now and then from further back, and commits and checks offsets. */
#include "codec/rocketmq/pull.h"
#include "tests/simulation/history.h"
#include "tests/simulation/rocketmq/session.h"

/* What it knows of one queue. */
struct reading {
    struct queue *queue;
    uint64_t read_to; /* It has met all before this. */
    struct history offsets;
};

static struct {
    struct session session;
    struct reading *readings[TOPIC_SLOTS][MAX_QUEUES];
    unsigned sloth; /* One action in this many may commit. */
    struct tour tour;
    /* In the queue that the tour is at. */
    enum {
        ARRIVING,
        QUERYING,
        PULLING,
        COMMITTING,
        THROUGH
    } stage;
    uint64_t offset;
} reader;

static void begin(void)
{
    memset(&reader, 0, sizeof reader);
    session_begin(&reader.session);
    reader.sloth = 1 + (unsigned)any_size(8);
}

static struct reading *reading_of(struct queue *queue)
{
    struct reading **slot = &reader.readings[queue->topic->slot][queue->number];
    if (*slot == NULL || (*slot)->queue != queue) {
        *slot = allocate(sizeof **slot);
        (*slot)->queue = queue;
        history_begin(&(*slot)->offsets, 0);
    }
    return *slot;
}

static void on_pulled(const struct call *call, const struct rj_command *reply)
{
    struct reading *reading = call->subject;
    struct queue *queue = reading->queue;
    if (reply == NULL || rj_command_find(reply, RJ_LITERAL("nextBeginOffset")).len == 0) {
        expect_usual(reply, queue->topic);
        return;
    }
    struct bounds told = {(uint64_t)rj_test_number(reply, "minOffset"),
                          (uint64_t)rj_test_number(reply, "maxOffset")};
    uint64_t next = (uint64_t)rj_test_number(reply, "nextBeginOffset");
    uint64_t offset = rj_max(call->number, told.first);
    model_learn_bounds(queue, call->known, told);
    for (struct rj_slice rest = rj_command_body(reply); rest.len > 0;) {
        struct rj_placement place;
        struct rj_slice body = take_record(&rest, &place).body;
        model_pass_over(queue, (struct bounds){offset, place.queue_offset});
        model_see(queue, place.queue_offset, body, place.store_ms)->position = place.log_offset;
        offset = place.queue_offset + 1;
    }
    model_pass_over(queue, (struct bounds){offset, next});
    reading->read_to = rj_max(reading->read_to, next);
    reader.offset = next;
    reader.stage += reader.stage == PULLING && next >= told.end;
}

static void pull(struct reading *reading, uint64_t offset, struct rj_test_request request)
{
    session_ask(&reader.session, request,
                (struct call){.answered = on_pulled,
                              .subject = reading,
                              .number = offset,
                              .known = reading->queue->known});
}

static struct rj_test_request pull_request(const struct queue *queue, uint64_t offset, int park_ms)
{
    return rj_test_with(rj_java_pull(queue->topic->held ? HOLDING_GROUP : PASSING_GROUP,
                                     queue->topic->name, queue->number, (int64_t)offset, park_ms),
                        "maxMsgNums=%d", one_in(4) ? 1 + (int)below(8) : 256);
}

static size_t try_offset(struct reading *reading, uint64_t offset)
{
    reading->queue->released = rj_max(reading->queue->released, offset);
    return history_try(&reading->offsets, offset);
}

static void on_committed(const struct call *call, const struct rj_command *reply)
{
    struct reading *reading = call->subject;
    expect_usual(reply, reading->queue->topic);
    if (succeeded(reply)) {
        history_acknowledge(&reading->offsets, call->number);
        tally.commits++;
        reader.stage += reader.stage == COMMITTING;
    } else if (reply != NULL) {
        history_refuse(&reading->offsets, call->number);
        tally.refused_commits++;
    }
}

static void commit(struct reading *reading, uint64_t offset)
{
    const struct queue *queue = reading->queue;
    session_ask(&reader.session,
                rj_java_commit(HOLDING_GROUP, queue->topic->name, queue->number, (int64_t)offset),
                (struct call){.answered = on_committed,
                              .subject = reading,
                              .number = try_offset(reading, offset)});
}

static void on_queried(const struct call *call, const struct rj_command *reply)
{
    const struct reading *reading = call->subject;
    expect_usual(reply, reading->queue->topic);
    if (succeeded(reply) && reading->queue->topic->open) {
        uint64_t offset = (uint64_t)rj_test_number(reply, "offset");
        expect(history_allows(&reading->offsets, offset, call->began),
               "request #%d finds offset %" PRIu64 ", which was refused or overwritten",
               call->opaque, offset);
        reader.stage += reader.stage == QUERYING;
    }
}

static void query(struct reading *reading)
{
    const struct queue *queue = reading->queue;
    session_ask(&reader.session,
                rj_test_with(rj_java_query_offset(HOLDING_GROUP, queue->topic->name, queue->number),
                             "setZeroIfNotFound=false"),
                (struct call){.answered = on_queried, .subject = reading});
}

static void act(void)
{
    struct queue *queue = model_any_queue();
    if (queue == NULL || session_is_full(&reader.session)) {
        return;
    }
    struct reading *reading = reading_of(queue);
    uint64_t offset = reading->read_to - (one_in(4) ? any_size(reading->read_to + 1) : 0);
    bool commits = queue->topic->held && one_in(reader.sloth);
    if (commits && one_in(2)) {
        commit(reading, offset);
    } else if (queue->topic->held && one_in(4)) {
        query(reading);
    } else {
        struct rj_test_request request = pull_request(queue, offset, 0);
        if (commits && one_in(4)) {
            (void)try_offset(reading, offset); /* Nothing acknowledges this kind. */
            request = rj_test_with(request, "sysFlag=%d commitOffset=%" PRIu64,
                                   RJ_PULL_HAS_SUBSCRIPTION | RJ_PULL_COMMIT, offset);
        } else if (one_in(4)) {
            request = pull_request(queue, offset, 1 + (int)below(500));
        }
        pull(reading, offset, request);
    }
}

/* Has each queue's offset checked, and reads it to its end: from its start, or else from where the
 * reader is, and then it commits. */
static bool tour(bool finishing)
{
    if (reader.tour.pass != world.pass) {
        reader.stage = ARRIVING;
    }
    for (struct queue *queue; (queue = model_tour(&reader.tour)) != NULL; reader.tour.at++) {
        if (!session_is_idle(&reader.session)) {
            return false;
        }
        struct reading *reading = reading_of(queue);
        if (reader.stage == ARRIVING) {
            reader.stage = queue->topic->held ? QUERYING : PULLING;
            reader.offset = finishing ? reading->read_to : 0;
        }
        if (reader.stage == QUERYING) {
            query(reading);
        } else if (reader.stage == PULLING) {
            pull(reading, reader.offset, pull_request(queue, reader.offset, 0));
        } else if (reader.stage == COMMITTING && finishing && queue->topic->held) {
            commit(reading, reading->read_to);
        } else {
            reader.stage = ARRIVING;
            continue;
        }
        return false;
    }
    return true;
}

static bool audit(void)
{
    return tour(false);
}

static bool finish(void)
{
    return tour(true);
}

const struct client rocketmq_reader = {"the reader", begin, act, audit, finish};
