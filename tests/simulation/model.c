#include "tests/simulation/model.h"

#include <stdio.h>

#include "tests/support/test_jobs.h"

#define QUEUE_FORMAT "%s/%d"
#define QUEUE_ARGS(queue) (queue)->topic->name, (queue)->number

struct model model;

struct topic *model_add_topic(unsigned slot)
{
    struct topic *topic = allocate(sizeof *topic);
    (void)snprintf(topic->name, sizeof topic->name, "T%c", 'a' + (int)slot);
    topic->slot = slot;
    topic->held = !one_in(4);
    topic->popped = topic->held && one_in(2);
    topic->queue_count = 1 + (int)below(MAX_QUEUES);
    for (int i = 0; i < topic->queue_count; i++) {
        topic->queues[i] = (struct queue){.topic = topic, .number = i};
    }
    return model.topics[slot] = topic;
}

struct queue *model_any_queue(void)
{
    struct topic *topic = model.topics[below(TOPIC_SLOTS)];
    return topic != NULL && topic->open ? &topic->queues[below((unsigned)topic->queue_count)]
                                        : NULL;
}

struct queue *model_tour(struct tour *tour)
{
    if (tour->pass != world.pass) {
        *tour = (struct tour){.pass = world.pass};
    }
    for (; tour->at < TOPIC_SLOTS * MAX_QUEUES; tour->at++) {
        struct topic *topic = model.topics[tour->at / MAX_QUEUES];
        if (topic != NULL && topic->open && (int)(tour->at % MAX_QUEUES) < topic->queue_count) {
            return &topic->queues[tour->at % MAX_QUEUES];
        }
    }
    return NULL;
}

struct message *model_add_message(struct queue *queue, uint64_t most_body_bytes)
{
    struct message *message = allocate(sizeof *message);
    *message = (struct message){
        .id = (uint32_t)model.messages.count,
        .body_bytes = (uint32_t)(MIN_BODY_BYTES + any_size(most_body_bytes)),
        .queue = queue,
        .sent = moment_now(),
        .offset = RJ_NEVER,
        .least_offset = queue->known.end,
        .after_log_failure = world.log_failed,
        .batch_count = 1,
    };
    PUSH(&model.messages, message);
    return message;
}

void model_send_again(struct message *message)
{
    message->sent.run = world.now.run;
    message->after_log_failure = world.log_failed;
}

struct rj_slice model_body(const struct message *message)
{
    static uint8_t body[128 * RJ_KIB];
    RJ_ASSERT(message->body_bytes <= sizeof body);
    rj_test_payload_fill(body, message->body_bytes, message->id);
    return rj_slice_of(body, message->body_bytes);
}

struct message *model_identify(struct rj_slice body)
{
    uint64_t id = body.len >= MIN_BODY_BYTES ? rj_load_le64(body.data) >> 32 : RJ_NEVER;
    expect(id < model.messages.count && rj_slice_equal(body, model_body(model.messages.items[id])),
           "a body is served that nobody sent");
    return model.messages.items[id];
}

static void place_one(struct message *message, uint64_t offset)
{
    struct queue *queue = message->queue;
    expect(message->fate != BARRED,
           "message %u is delivered, though refused, recalled or not committed", message->id);
    expect(message->offset == RJ_NEVER, "message %u is at both %" PRIu64 " and %" PRIu64,
           message->id, message->offset, offset);
    size_t at = RJ_ARRAY_RANK(&queue->places, offset);
    expect(at == queue->places.count || queue->places.items[at].offset != offset,
           "messages %u and %u share offset %" PRIu64 " of " QUEUE_FORMAT,
           queue->places.items[at].message->id, message->id, offset, QUEUE_ARGS(queue));
    expect(offset >= message->least_offset, "message %u is before one that was there first",
           message->id);
    expect(message->deferred || message->sent.run >= queue->bounded_in || offset < queue->bound,
           "message %u comes back after a recovery had dropped it", message->id);
    const struct message *before = message->follows;
    expect(before == NULL || before->offset == RJ_NEVER || before->offset < offset,
           "message %u overtakes message %u", message->id, before->id);
    MAKE_ROOM(&queue->places);
    *(struct place *)RJ_ARRAY_OPEN(&queue->places, at) = (struct place){offset, message};
    message->offset = offset;
    message->fate = OWED;
    queue->known.end = rj_max(queue->known.end, offset + 1);
}

/* A batch is stored whole or not at all, so one message places the others. */
static void place(const struct message *message, uint64_t offset)
{
    for (uint32_t i = 0; i < message->batch_count && message->offset != offset; i++) {
        uint32_t index = (message->batch_index + 1 + i) % message->batch_count;
        place_one(model.messages.items[message->id - message->batch_index + index],
                  offset - message->batch_index + index);
    }
}

void model_acknowledge(struct message *message, uint64_t offset)
{
    expect(!message->after_log_failure, "message %u is acknowledged after a failed write",
           message->id);
    tally.acknowledged += message->batch_count;
    if (!message->deferred && message->queue->topic->open) {
        place(message, offset);
    }
}

void model_bar(struct message *message, const char *why)
{
    expect(message->offset == RJ_NEVER, "message %u is %s, but was delivered", message->id, why);
    message->fate = BARRED;
}

static void expect_not_early(const struct message *message, uint64_t stored_ms)
{
    struct moment now = moment_now();
    const struct moment *sent = &message->sent;
    /* Only the wall clock tells how long an outage was, so its steps may shorten a delay. */
    uint64_t waited_ms = now.clock_steps == sent->clock_steps
                             ? stored_ms - sent->wall_ms
                             : now.ms - sent->ms + now.stepped_ahead_ms - sent->stepped_ahead_ms;
    expect(waited_ms >= message->delay_ms,
           "message %u is delivered after %" PRIu64 " ms of its %" PRIu64, message->id, waited_ms,
           message->delay_ms);
}

struct message *model_see(struct queue *queue, uint64_t offset, struct rj_slice body,
                          uint64_t stored_ms)
{
    struct message *message = model_identify(body);
    expect(message->queue == queue, "message %u is in " QUEUE_FORMAT ", where it was not sent",
           message->id, QUEUE_ARGS(queue));
    tally.seen++;
    if (queue->topic->open) {
        expect_not_early(message, stored_ms);
        place(message, offset);
    }
    return message;
}

void model_pass_over(struct queue *queue, struct bounds range)
{
    if (range.first == range.end || !queue->topic->open) {
        return;
    }
    /* After damage the broker may leave offsets unused, rather than risk using one twice. */
    expect(world.flips.count > 0 && range.first < range.end,
           "a consumer of " QUEUE_FORMAT " is led from %" PRIu64 " to %" PRIu64, QUEUE_ARGS(queue),
           range.first, range.end);
    for (size_t at = RJ_ARRAY_RANK(&queue->places, range.first);
         at < queue->places.count && queue->places.items[at].offset < range.end; at++) {
        const struct message *message = queue->places.items[at].message;
        expect(message->damaged, "the intact message %u is passed over", message->id);
        expect(message->reported, "message %u is passed over in silence", message->id);
        tally.skipped++;
    }
}

void model_report_loss(struct queue *queue, struct bounds range)
{
    for (size_t at = RJ_ARRAY_RANK(&queue->places, range.first);
         at < queue->places.count && queue->places.items[at].offset < range.end; at++) {
        queue->places.items[at].message->reported = true;
    }
}

static void expect_expired(const struct queue *queue, uint64_t first)
{
    const struct rj_store_settings *settings = &world.broker->store_settings;
    size_t at = RJ_ARRAY_RANK(&queue->places, first);
    while (at > 0 && queue->places.items[at - 1].message->damaged) {
        at--;
    }
    if (at == 0 || settings->when_full == RJ_FULL_DROP_OLDEST) {
        return;
    }
    const struct message *last = queue->places.items[at - 1].message;
    expect(!queue->topic->held ||
               (world.flips.count > 0 ? last->offset + 1 : first) <= queue->released,
           QUEUE_FORMAT " starts at %" PRIu64 ", though a group waits for %" PRIu64,
           QUEUE_ARGS(queue), first, queue->released);
    expect(settings->max_bytes > 0 || moment_now().ms - last->sent.ms >= settings->retention_ms,
           "message %u is gone before its time", last->id);
}

void model_learn_bounds(struct queue *queue, struct bounds known, struct bounds told)
{
    if (!queue->topic->open) {
        return;
    }
    expect(told.end >= known.end, QUEUE_FORMAT " ends at %" PRIu64 ", but had reached %" PRIu64,
           QUEUE_ARGS(queue), told.end, known.end);
    expect(told.first >= known.first, QUEUE_FORMAT " starts at %" PRIu64 " again, not at %" PRIu64,
           QUEUE_ARGS(queue), told.first, known.first);
    if (told.first > queue->known.first) {
        expect_expired(queue, told.first);
        queue->known.first = told.first;
    }
    queue->known.end = rj_max(queue->known.end, told.end);
    if (queue->bounded_in != world.now.run) {
        queue->bounded_in = world.now.run;
        queue->bound = told.end;
    }
}

const struct message *model_find_missing(void)
{
    uint64_t missing[TOPIC_SLOTS][MAX_QUEUES] = {0};
    for (size_t id = 0; id < model.messages.count; id++) {
        const struct message *message = model.messages.items[id];
        const struct queue *queue = message->queue;
        /* Unless a group holds the queue, it may have expired before anybody read it. */
        bool holds = queue->topic->held && world.broker->store_settings.when_full == RJ_FULL_REFUSE;
        uint64_t unread =
            holds ? 0 : queue->known.first - RJ_ARRAY_RANK(&queue->places, queue->known.first);
        if (message->fate == OWED && message->offset == RJ_NEVER && queue->topic->open &&
            ++missing[queue->topic->slot][queue->number] > unread) {
            return message;
        }
    }
    return NULL;
}
