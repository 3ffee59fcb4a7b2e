#include "tools/libramjet/balance.h"

#include <stdio.h>
#include <stdlib.h>

#include "codec/client/answers.h"
#include "codec/rocketmq/codes.h"
#include "tools/libramjet/client.h"
#include "tools/libramjet/failure.h"
#include "tools/libramjet/feed.h"

/* The queues of one route, by their numbers. */
enum claim {
    NOT_OURS,
    WANTED,
    HELD,
};

/* The first broker that lists us decides. One that has just restarted does not know us yet, and
 * then neither its list nor an empty share would be right: false keeps things as they are. */
static bool find_standing(struct rj_round *round, const struct rj_routing *routing,
                          struct rj_standing *out)
{
    const struct ramjet_consumer *consumer = round->consumer;
    const struct rj_request_field fields[] = {{"consumerGroup", .text = consumer->group}, {0}};
    struct rj_ask ask;
    rj_ask_init(&ask, RJ_REQUEST_GET_CONSUMER_LIST_BY_GROUP, fields);
    for (size_t i = 0; i < routing->broker_count; i++) {
        const char *address = routing->brokers[i].address;
        struct rj_command *reply = rj_round_ask(round, address, &ask, RJ_REPLY_SYSTEM_ERROR);
        if (reply == NULL) {
            continue;
        }
        enum rj_err err =
            rj_answer_standing(rj_command_body(reply), rj_slice_of_text(consumer->client->id), out);
        free(reply);
        if (err == RJ_OK && out->rank < out->count) {
            return true;
        }
        struct ramjet_error error;
        rj_fail(&error, RAMJET_ERR_REFUSED,
                "%s does not list us in group %s; does the group exist?", address, consumer->group);
        /* A heartbeat passes over a group that may not be created, in silence. */
        error.reply_code = round->announced ? RJ_REPLY_SUBSCRIPTION_GROUP_NOT_EXIST : 0;
        rj_round_note(round, &error);
    }
    return false;
}

/* The queue's number in the route, or SIZE_MAX. */
static size_t number_of(struct rj_routing *routing, const struct rj_routing_broker *broker,
                        int32_t queue_id)
{
    if (broker == NULL || queue_id >= broker->queues[RJ_READING]) {
        return SIZE_MAX;
    }
    size_t number = (size_t)queue_id;
    for (const struct rj_routing_broker *before = routing->brokers; before != broker; before++) {
        number += (size_t)before->queues[RJ_READING];
    }
    return number;
}

/* RJ_ERR_NOT_FOUND if a group has committed nothing. Other failures are noted. */
static enum rj_err ask_offset(struct rj_round *round, const char *address, const struct rj_ask *ask,
                              int64_t *out)
{
    bool may_lack = ask->code == RJ_REQUEST_QUERY_CONSUMER_OFFSET;
    struct rj_command *reply =
        rj_round_ask(round, address, ask, may_lack ? RJ_REPLY_QUERY_NOT_FOUND : RJ_REPLY_SUCCESS);
    enum rj_err err = reply == NULL                     ? RJ_ERR_IO
                      : reply->code != RJ_REPLY_SUCCESS ? RJ_ERR_NOT_FOUND
                                                        : RJ_OK;
    if (err == RJ_OK && rj_answer_offset(reply, out) != RJ_OK) {
        struct ramjet_error error;
        rj_fail_unreadable(&error, address, ask->code);
        rj_round_note(round, &error);
        err = RJ_ERR_MALFORMED;
    }
    free(reply);
    return err;
}

static bool ask_end(struct rj_round *round, const char *address, const struct rj_queue_name *queue,
                    int64_t *out)
{
    struct rj_ask ask;
    rj_ask_bound(&ask, queue, RJ_REQUEST_GET_MAX_OFFSET);
    return ask_offset(round, address, &ask, out) == RJ_OK;
}

/* All in a queue that was made after we opened is new, and all in a retry topic is owed. */
static enum ramjet_from start_of(const struct ramjet_consumer *consumer,
                                 const struct rj_interest *interest,
                                 const struct rj_queue_name *queue)
{
    struct rj_routing *first = interest->first_routing;
    bool old = first != NULL &&
               number_of(first, rj_routing_find(first, queue->broker), queue->id) != SIZE_MAX;
    return interest->retries || (consumer->from == RAMJET_FROM_END && !old) ? RAMJET_FROM_FIRST
                                                                            : consumer->from;
}

static bool find_start(struct rj_round *round, const struct rj_interest *interest,
                       const char *address, const struct rj_queue_name *queue, int64_t *out)
{
    int64_t position = round->consumer->position;
    struct rj_ask ask;
    switch (start_of(round->consumer, interest, queue)) {
    case RAMJET_FROM_OFFSET:
        *out = position;
        return true;
    case RAMJET_FROM_TIME:
        rj_ask_offset_at(&ask, queue, position);
        return ask_offset(round, address, &ask, out) == RJ_OK;
    case RAMJET_FROM_END:
        if (!ask_end(round, address, queue, out)) {
            return false;
        }
        *out = *out > position ? *out - position : 0;
        return true;
    default:
        /* The first pull is sent on to the oldest message. Apache's broker would want a right
         * beyond consuming before it told us where that is. */
        *out = 0;
        return true;
    }
}

static void add_feed(struct rj_round *round, const struct rj_interest *interest, size_t number)
{
    struct ramjet_consumer *consumer = round->consumer;
    struct rj_queue_name queue = {.topic = interest->topic};
    const struct rj_routing_broker *broker =
        rj_routing_queue(interest->routing, RJ_READING, number, &queue.id);
    queue.broker = broker->name;

    int64_t committed = -1;
    enum rj_err err = RJ_ERR_NOT_FOUND;
    if (consumer->member) {
        struct rj_ask ask;
        rj_ask_committed(&ask, &queue, consumer->group);
        err = ask_offset(round, broker->address, &ask, &committed);
    }
    int64_t offset = committed;
    int64_t end = INT64_MAX;
    if ((err != RJ_OK && (err != RJ_ERR_NOT_FOUND ||
                          !find_start(round, interest, broker->address, &queue, &offset))) ||
        (consumer->stops_at_end && !ask_end(round, broker->address, &queue, &end))) {
        return;
    }
    pthread_mutex_lock(&consumer->committing);
    pthread_mutex_lock(&consumer->lock);
    struct rj_feed *feed = rj_feed_add(consumer, interest, broker, queue.id, offset);
    if (feed != NULL) {
        feed->committed = committed;
        feed->end_offset = end;
    }
    pthread_mutex_unlock(&consumer->lock);
    pthread_mutex_unlock(&consumer->committing);
    if (feed == NULL) {
        struct ramjet_error error;
        rj_fail_memory(&error);
        rj_round_note(round, &error);
    }
}

/* Marks the queues that we hold, follows their brokers' addresses, and drops a member's others. A
 * reader keeps a queue that has left the route, since nobody else knows how far it has come. */
static bool review_feeds(struct ramjet_consumer *consumer, const struct rj_interest *interest,
                         uint8_t *claims)
{
    bool dropped = false;
    pthread_mutex_lock(&consumer->lock);
    for (struct rj_feed *feed = TAILQ_FIRST(&consumer->feeds); feed != NULL;
         feed = TAILQ_NEXT(feed, listed)) {
        if (feed->interest != interest) {
            continue;
        }
        const struct rj_routing_broker *broker = rj_routing_find(interest->routing, feed->broker);
        size_t number = number_of(interest->routing, broker, feed->queue.id);
        if (broker != NULL) {
            (void)snprintf(feed->address, sizeof feed->address, "%s", broker->address);
        }
        if (number != SIZE_MAX && claims[number] != NOT_OURS) {
            claims[number] = HELD;
        } else if (consumer->member) {
            rj_feed_drop(feed);
            dropped = true;
        }
    }
    pthread_mutex_unlock(&consumer->lock);
    return dropped;
}

void rj_balance(struct rj_round *round, const struct rj_interest *interest)
{
    struct ramjet_consumer *consumer = round->consumer;
    struct rj_routing *routing = interest->routing;
    struct rj_standing standing = {.rank = 0, .count = 1};
    if (routing == NULL || (consumer->member && !find_standing(round, routing, &standing))) {
        return;
    }
    size_t count = routing->queues[RJ_READING];
    size_t only =
        number_of(routing, rj_routing_find(routing, consumer->one_broker), consumer->one_queue_id);
    uint8_t *claims = calloc(count + 1, sizeof *claims);
    if (claims == NULL) {
        struct ramjet_error error;
        rj_fail_memory(&error);
        rj_round_note(round, &error);
        return;
    }
    for (size_t number = 0; number < count; number++) {
        bool ours =
            consumer->one_queue ? number == only : rj_standing_owns(standing, number, count);
        claims[number] = ours ? WANTED : NOT_OURS;
    }
    if (review_feeds(consumer, interest, claims)) {
        rj_round_commit(round);
    }
    /* A reader that stops at the end reads the queues that there were when it opened. */
    bool may_add = !consumer->stops_at_end || routing == interest->first_routing;
    for (size_t number = 0; may_add && number < count; number++) {
        if (claims[number] == WANTED) {
            add_feed(round, interest, number);
        }
    }
    free(claims);
}
