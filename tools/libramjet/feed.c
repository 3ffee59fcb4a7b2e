#include "tools/libramjet/feed.h"

#include <stdio.h>
#include <stdlib.h>

#include "codec/client/answers.h"
#include "codec/rocketmq/codes.h"
#include "codec/rocketmq/tags.h"
#include "tools/libramjet/client.h"
#include "tools/libramjet/failure.h"
#include "tools/libramjet/server.h"

#define PULL_MAX_COUNT 1024
#define PULL_MAX_BYTES (256 * RJ_KIB)
#define BODY_ALIGNMENT _Alignof(max_align_t)

/* The records of one pull, all of which can be decoded. The first one's body is aligned like a
 * copy's, since its message may take the haul over. */
struct rj_haul {
    TAILQ_ENTRY(rj_haul) stocked;
    struct rj_feed *feed;
    struct rj_slice rest;
    size_t bytes;
    _Alignas(BODY_ALIGNMENT) uint8_t memory[];
};

static void release(struct rj_feed *feed)
{
    if (--feed->holders == 0) {
        feed->consumer->holders--;
        free(feed);
    }
}

/* A feed pulls again after a success, so this is also where it pauses and ends. */
static bool wants_pull(struct rj_feed *feed)
{
    struct ramjet_consumer *consumer = feed->consumer;
    if (feed->dropped || consumer->stopped) {
        feed->state = RJ_FEED_RESTING;
    } else if (feed->next_offset >= feed->end_offset) {
        feed->state = RJ_FEED_FINISHED;
        consumer->unfinished--;
        pthread_cond_broadcast(&consumer->stocked);
    } else if (consumer->haul_bytes >= consumer->prefetch_bytes) {
        feed->state = RJ_FEED_SATED;
        consumer->sated = true;
    } else {
        feed->state = RJ_FEED_PULLING;
    }
    return feed->state == RJ_FEED_PULLING;
}

static void pull_if_wanted(struct rj_feed *feed)
{
    if (wants_pull(feed)) {
        feed->holders++;
        rj_engine_post(&feed->consumer->client->engine, &feed->task, true);
    }
}

void rj_feed_resume(struct rj_feed *feed)
{
    if (feed->state == RJ_FEED_RESTING) {
        pull_if_wanted(feed);
    }
}

/* Sated feeds start again together, at half the limit, so that each gets its turn. */
static void unstock(struct rj_haul *haul)
{
    struct rj_feed *feed = haul->feed;
    struct ramjet_consumer *consumer = feed->consumer;
    TAILQ_REMOVE(&consumer->hauls, haul, stocked);
    consumer->haul_bytes -= haul->bytes;
    if (--feed->hauls == 0 && !feed->dropped) {
        feed->progress.position = feed->next_offset;
    }
    release(feed);
    if (consumer->sated && consumer->haul_bytes <= consumer->prefetch_bytes / 2) {
        consumer->sated = false;
        for (struct rj_feed *each = TAILQ_FIRST(&consumer->feeds); each != NULL;
             each = TAILQ_NEXT(each, listed)) {
            if (each->state == RJ_FEED_SATED) {
                pull_if_wanted(each);
            }
        }
    }
}

static void discard(struct rj_haul *haul)
{
    struct rj_spares *spares = &haul->feed->consumer->spares;
    unstock(haul);
    rj_spares_give(spares, haul);
}

static void discard_hauls(struct rj_feed *feed)
{
    struct rj_haul *haul = TAILQ_FIRST(&feed->consumer->hauls);
    while (haul != NULL && feed->hauls > 0) {
        struct rj_haul *next = TAILQ_NEXT(haul, stocked);
        if (haul->feed == feed) {
            discard(haul);
        }
        haul = next;
    }
}

/* Whether the records are whole, and lie in order between the offset asked for and the next. */
static bool is_sound(const struct rj_pull_answer *answer, int64_t from)
{
    uint64_t least = (uint64_t)from;
    for (struct rj_slice rest = answer->records; rest.len > 0;) {
        struct rj_record record;
        struct rj_placement placement;
        if (rj_record_decode(&rest, &record, &placement) != RJ_OK ||
            placement.queue_offset < least ||
            placement.queue_offset >= (uint64_t)answer->next_offset) {
            return false;
        }
        least = placement.queue_offset + 1;
    }
    return true;
}

/* For sound records. NULL if there are none, or without memory. */
static struct rj_haul *make_haul(struct rj_feed *feed, struct rj_slice records)
{
    struct rj_slice rest = records;
    struct rj_record first;
    size_t padding = 0;
    size_t bytes = 0;
    if (rj_record_decode(&rest, &first, NULL) == RJ_OK) {
        padding = -(size_t)(first.body.data - records.data) % BODY_ALIGNMENT;
        bytes = sizeof(struct rj_haul) + padding + records.len;
    }
    struct rj_haul *haul = rj_spares_take(&feed->consumer->spares, bytes);
    if (haul != NULL) {
        *haul = (struct rj_haul){.feed = feed, .bytes = records.len};
        haul->rest = rj_slice_of(haul->memory + padding, records.len);
        (void)rj_slice_copy(haul->memory + padding, records);
    }
    return haul;
}

static bool read_reply(struct rj_feed *feed, const struct rj_command *reply,
                       struct rj_pull_answer *answer, struct rj_haul **out,
                       struct ramjet_error *error)
{
    const char *address = feed->pull.server->address;
    if (reply->code != RJ_REPLY_SUCCESS && reply->code != RJ_REPLY_PULL_NOT_FOUND &&
        reply->code != RJ_REPLY_PULL_RETRY_IMMEDIATELY &&
        reply->code != RJ_REPLY_PULL_OFFSET_MOVED) {
        rj_fail_refused(error, address, RJ_REQUEST_PULL_MESSAGE, reply);
        return false;
    }
    if (rj_answer_pull(reply, answer) != RJ_OK || !is_sound(answer, feed->next_offset)) {
        rj_fail_unreadable(error, address, RJ_REQUEST_PULL_MESSAGE);
        return false;
    }
    *out = make_haul(feed, answer->records);
    if (*out == NULL && answer->records.len > 0) {
        rj_fail_memory(error);
        return false;
    }
    return true;
}

/* An offset moves because retention has passed it, which leaves what we hold as good as it was; or
 * because the group was reset, or the queue made anew. */
static void advance(struct rj_feed *feed, const struct rj_pull_answer *answer, bool moved,
                    struct rj_haul *haul)
{
    struct ramjet_consumer *consumer = feed->consumer;
    bool trimmed =
        answer->next_offset == answer->min_offset && answer->next_offset > feed->next_offset;
    feed->next_offset = answer->next_offset;
    if (moved && !trimmed) {
        feed->recommits = true;
        discard_hauls(feed);
        rj_progress_reset(&feed->progress, feed->next_offset);
    }
    if (haul != NULL) {
        feed->holders++;
        feed->hauls++;
        consumer->haul_bytes += haul->bytes;
        TAILQ_INSERT_TAIL(&consumer->hauls, haul, stocked);
        pthread_cond_broadcast(&consumer->stocked);
    } else if (feed->hauls == 0) {
        feed->progress.position = feed->next_offset;
    }
}

static void take_pulled(struct rj_exchange *exchange, const struct rj_command *reply,
                        const struct ramjet_error *failure)
{
    struct rj_feed *feed = RJ_CONTAINER_OF(exchange, struct rj_feed, pull);
    struct ramjet_consumer *consumer = feed->consumer;
    struct ramjet_error error;
    struct rj_pull_answer answer = {0};
    struct rj_haul *haul = NULL;
    if (failure == NULL && !read_reply(feed, reply, &answer, &haul, &error)) {
        failure = &error;
    }
    const struct rj_engine *engine = &consumer->client->engine;
    pthread_mutex_lock(&consumer->lock);
    bool matters = !feed->dropped;
    feed->state = RJ_FEED_RESTING;
    if (!matters) {
        free(haul);
    } else if (failure != NULL) {
        feed->recommits = true;
        rj_consumer_unsettle(consumer, failure);
    } else {
        /* A queue that has nothing before the end that it stated has lost it since. */
        bool dry = reply->code == RJ_REPLY_PULL_NOT_FOUND && consumer->stops_at_end;
        advance(feed, &answer, reply->code == RJ_REPLY_PULL_OFFSET_MOVED, haul);
        feed->end_offset = dry ? feed->next_offset : feed->end_offset;
        pull_if_wanted(feed);
    }
    release(feed);
    rj_consumer_unlock(consumer);
    if (matters && failure != NULL) {
        rj_engine_report(engine, failure);
    }
}

static void describe_pull(struct rj_exchange *exchange, struct rj_ask *ask)
{
    const struct rj_feed *feed = RJ_CONTAINER_OF(exchange, struct rj_feed, pull);
    struct rj_pull_terms terms = {
        .group = feed->consumer->group,
        .expression = feed->interest->expression,
        .sql = feed->interest->sql,
        .may_park = !feed->consumer->stops_at_end,
        .offset = feed->next_offset,
        .max_count = PULL_MAX_COUNT,
        .max_bytes = PULL_MAX_BYTES,
    };
    rj_ask_pull(ask, &feed->queue, &terms);
}

static void start_pull(struct rj_task *task)
{
    struct rj_feed *feed = RJ_CONTAINER_OF(task, struct rj_feed, task);
    struct ramjet_consumer *consumer = feed->consumer;
    struct rj_engine *engine = &consumer->client->engine;
    struct ramjet_error error;
    pthread_mutex_lock(&consumer->lock);
    struct rj_server *server = NULL;
    if (feed->dropped || *feed->address == '\0') {
        rj_fail(&error, RAMJET_ERR_NO_ROUTE, "broker %s has no master", feed->broker);
    } else {
        server = rj_engine_server(engine, feed->address, 0, &error);
    }
    pthread_mutex_unlock(&consumer->lock);
    if (server == NULL) {
        take_pulled(&feed->pull, NULL, &error);
        return;
    }
    uint64_t patience_ns = engine->timeout_ns + (consumer->stops_at_end ? 0 : RJ_PULL_PARKED_NS);
    rj_engine_call(engine, &feed->pull, server, engine->now.mono_ns + patience_ns);
}

struct rj_feed *rj_feed_add(struct ramjet_consumer *consumer, const struct rj_interest *interest,
                            const struct rj_routing_broker *broker, int32_t queue_id,
                            int64_t offset)
{
    struct rj_feed *feed = malloc(sizeof *feed);
    if (feed == NULL) {
        return NULL;
    }
    *feed = (struct rj_feed){
        .consumer = consumer,
        .interest = interest,
        .queue = {feed->broker, interest->topic, queue_id},
        .end_offset = INT64_MAX,
        .holders = 1,
        .committed = -1,
        .next_offset = offset,
        .task.run = start_pull,
        .pull = {describe_pull, .done = take_pulled},
    };
    (void)snprintf(feed->broker, sizeof feed->broker, "%s", broker->name);
    (void)snprintf(feed->address, sizeof feed->address, "%s", broker->address);
    rj_progress_init(&feed->progress, offset);
    consumer->holders++;
    consumer->unfinished++;
    TAILQ_INSERT_TAIL(&consumer->feeds, feed, listed);
    return feed;
}

void rj_feed_drop(struct rj_feed *feed)
{
    feed->dropped = true;
    discard_hauls(feed);
}

void rj_feed_remove(struct rj_feed *feed)
{
    TAILQ_REMOVE(&feed->consumer->feeds, feed, listed);
    release(feed);
}

static bool is_wanted(const struct rj_feed *feed, const struct rj_record *record, int64_t offset)
{
    if (offset >= feed->end_offset || !feed->interest->checks_tags) {
        return offset < feed->end_offset;
    }
    struct rj_slice tag = rj_properties_find(record->properties, RJ_LITERAL("TAGS"));
    struct rj_slice expression = rj_slice_of_text(feed->interest->expression);
    while (tag.len > 0 && expression.len > 0) {
        if (rj_slice_equal(rj_tags_take(&expression), tag)) {
            return true;
        }
    }
    return false;
}

/* The next record for the application, which is still in stock. */
struct next {
    struct rj_haul *haul;
    struct rj_record record;
    struct rj_placement placement;
    struct rj_slice rest; /* Of the haul, after it. */
};

/* Discards all that precedes it. False if there is none. */
static bool find_next(struct ramjet_consumer *consumer, struct next *next)
{
    for (struct rj_haul *haul = TAILQ_FIRST(&consumer->hauls), *later = NULL; haul != NULL;
         haul = later) {
        later = TAILQ_NEXT(haul, stocked);
        next->haul = haul;
        next->rest = haul->rest;
        while (rj_record_decode(&next->rest, &next->record, &next->placement) == RJ_OK) {
            if (is_wanted(haul->feed, &next->record, (int64_t)next->placement.queue_offset)) {
                return true;
            }
            haul->rest = next->rest;
        }
        discard(haul);
    }
    return false;
}

static void pass(const struct next *next)
{
    next->haul->rest = next->rest;
    if (next->rest.len == 0) {
        discard(next->haul);
    }
}

enum rj_err rj_feeds_take(struct ramjet_consumer *consumer, struct rj_received **out)
{
    struct next next;
    if (!find_next(consumer, &next)) {
        return RJ_ERR_WAIT;
    }
    struct rj_haul *haul = next.haul;
    struct rj_feed *feed = haul->feed;
    /* A large record that came alone is not copied again. */
    bool lends = next.record.body.len >= RJ_SPARE_MIN_BYTES && next.rest.len == 0 &&
                 haul->rest.len == haul->bytes;
    struct rj_received_terms terms = {feed->broker, feed->interest->retries, lends ? haul : NULL};
    struct rj_received *received = *out = rj_received_make(&next.record, &next.placement, &terms);
    if (received == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    if (consumer->member) {
        rj_progress_open(&feed->progress, &received->mark, (int64_t)next.placement.queue_offset);
    }
    if (consumer->member || lends) {
        received->feed = feed;
        feed->holders++;
    }
    if (lends) {
        unstock(haul);
    } else {
        pass(&next);
    }
    return RJ_OK;
}

void rj_feeds_skim(struct ramjet_consumer *reader, rj_body_fn *take, void *context)
{
    struct next next;
    while (find_next(reader, &next) && (next.record.sys_flag & RJ_SYS_FLAG_COMPRESSED) == 0 &&
           take(context, next.record.body)) {
        pass(&next);
    }
}

void rj_feed_settle(struct rj_received *received, bool done)
{
    struct rj_feed *feed = received->feed;
    struct ramjet_consumer *consumer = feed->consumer;
    if (received->haul != NULL) {
        rj_spares_give(&consumer->spares, received->haul);
    }
    pthread_mutex_lock(&consumer->lock);
    rj_progress_close(&feed->progress, &received->mark, done);
    release(feed);
    rj_consumer_unlock(consumer);
}
