/* The application's side of a consumer. */
#include "tools/libramjet/consumer.h"

#include <stdlib.h>

#include "codec/base/assert.h"
#include "codec/rocketmq/codes.h"
#include "codec/rocketmq/tags.h"
#include "tools/libramjet/client.h"
#include "tools/libramjet/failure.h"
#include "tools/libramjet/feed.h"
#include "tools/libramjet/invoke.h"
#include "tools/libramjet/keeper.h"
#include "tools/libramjet/round.h"

#define DEFAULT_PREFETCH_BYTES (16 * RJ_MIB)
#define DEFAULT_COMMIT_INTERVAL_MS 1000
#define DEFAULT_MAX_RETRIES 16
#define MAX_DELAY_LEVEL 18
#define MAX_SUBSCRIPTIONS 1024
#define EXPRESSION_MAX_BYTES (32 * RJ_KIB)

static void destroy(struct ramjet_consumer *consumer)
{
    for (size_t i = 0; i < consumer->interest_count; i++) {
        struct rj_interest *interest = &consumer->interests[i];
        if (interest->routing != interest->first_routing) {
            free(interest->routing);
        }
        free(interest->first_routing);
        free(interest->topic);
        free(interest->expression);
    }
    rj_spares_fini(&consumer->spares);
    free(consumer->interests);
    free(consumer->group);
    free(consumer->one_broker);
    pthread_mutex_destroy(&consumer->committing);
    pthread_mutex_destroy(&consumer->lock);
    pthread_cond_destroy(&consumer->stocked);
    pthread_cond_destroy(&consumer->stirred);
    free(consumer);
}

void rj_consumer_unlock(struct ramjet_consumer *consumer)
{
    bool unheld = consumer->holders == 0;
    pthread_mutex_unlock(&consumer->lock);
    if (unheld) {
        destroy(consumer);
    }
}

bool rj_is_obstacle(const struct ramjet_error *error)
{
    return error->status == RAMJET_ERR_DENIED || error->status == RAMJET_ERR_TLS ||
           error->status == RAMJET_ERR_PROTOCOL ||
           error->reply_code == RJ_REPLY_SUBSCRIPTION_PARSE_FAILED ||
           error->reply_code == RJ_REPLY_SUBSCRIPTION_GROUP_NOT_EXIST;
}

void rj_consumer_unsettle(struct ramjet_consumer *consumer, const struct ramjet_error *error)
{
    consumer->unsettled = true;
    pthread_cond_signal(&consumer->stirred);
    /* A reader that is to end would otherwise wait for a dead broker for ever. */
    if (error != NULL && (rj_is_obstacle(error) || consumer->stops_at_end)) {
        consumer->obstacle = *error;
        pthread_cond_broadcast(&consumer->stocked);
    }
}

/* With no group, they have lost a connection. */
static void tell_consumers(struct ramjet_client *client, const struct rj_slice *group)
{
    pthread_mutex_lock(&client->lock);
    for (struct ramjet_consumer *each = LIST_FIRST(&client->consumers); each != NULL;
         each = LIST_NEXT(each, listed)) {
        pthread_mutex_lock(&each->lock);
        if (group == NULL) {
            rj_consumer_unsettle(each, NULL);
        } else if (each->member && rj_slice_equal(*group, rj_slice_of_text(each->group))) {
            each->regrouped = true;
            pthread_cond_signal(&each->stirred);
        }
        pthread_mutex_unlock(&each->lock);
    }
    pthread_mutex_unlock(&client->lock);
}

void rj_consumers_regroup(struct ramjet_client *client, struct rj_slice group)
{
    tell_consumers(client, &group);
}

void rj_consumers_unsettle(struct ramjet_client *client)
{
    tell_consumers(client, NULL);
}

static bool is_given(const char *text)
{
    return text != NULL && *text != '\0';
}

static enum ramjet_status check(const char *group, const struct ramjet_subscription *subscriptions,
                                size_t count, struct ramjet_error *error)
{
    if (subscriptions == NULL || count == 0 || count > MAX_SUBSCRIPTIONS) {
        return rj_fail(error, RAMJET_ERR_INVALID, "a consumer has from 1 to %d subscriptions",
                       MAX_SUBSCRIPTIONS);
    }
    enum ramjet_status status = rj_check_group(group, error);
    for (size_t i = 0; i < count && status == RAMJET_OK; i++) {
        const struct ramjet_subscription *each = &subscriptions[i];
        const char *expression = is_given(each->sql) ? each->sql : each->tags;
        status = rj_check_topic(each->topic, error);
        for (size_t j = 0; j < i && status == RAMJET_OK; j++) {
            if (strcmp(subscriptions[j].topic, each->topic) == 0) {
                status = rj_fail(error, RAMJET_ERR_INVALID, "topic %s is subscribed to twice",
                                 each->topic);
            }
        }
        if ((is_given(each->sql) && is_given(each->tags)) ||
            (expression != NULL && strlen(expression) > EXPRESSION_MAX_BYTES)) {
            status = rj_fail(error, RAMJET_ERR_INVALID,
                             "a subscription has tags or SQL but not both, of 32 KiB at most");
        }
    }
    return status;
}

static bool add_interest(struct ramjet_consumer *consumer, const struct ramjet_subscription *wanted,
                         bool retries)
{
    struct rj_interest *interest = &consumer->interests[consumer->interest_count++];
    const char *tags = wanted->tags != NULL ? wanted->tags : "";
    struct rj_tag_filter filter = rj_tag_filter_compile(rj_slice_of_text(tags));
    interest->sql = is_given(wanted->sql);
    interest->checks_tags = !rj_tag_filter_matches_all(&filter);
    interest->retries = retries;
    interest->topic = strdup(wanted->topic);
    interest->expression = strdup(interest->sql ? wanted->sql : interest->checks_tags ? tags : "*");
    return interest->topic != NULL && interest->expression != NULL;
}

/* Copies what `pattern` borrows. */
static struct ramjet_consumer *create(const struct ramjet_consumer *pattern,
                                      const struct ramjet_subscription *subscriptions, size_t count)
{
    struct ramjet_consumer *consumer = malloc(sizeof *consumer);
    if (consumer == NULL) {
        return NULL;
    }
    *consumer = *pattern;
    consumer->holders = 1;
    consumer->prefetch_bytes =
        pattern->prefetch_bytes ? pattern->prefetch_bytes : DEFAULT_PREFETCH_BYTES;
    pthread_mutex_init(&consumer->committing, NULL);
    pthread_mutex_init(&consumer->lock, NULL);
    pthread_cond_init(&consumer->stocked, NULL);
    pthread_cond_init(&consumer->stirred, NULL);
    TAILQ_INIT(&consumer->feeds);
    TAILQ_INIT(&consumer->hauls);
    rj_spares_init(&consumer->spares, consumer->prefetch_bytes);
    consumer->group = strdup(pattern->group);
    consumer->one_broker = pattern->one_broker != NULL ? strdup(pattern->one_broker) : NULL;
    consumer->interests = calloc(count + 1, sizeof *consumer->interests);
    bool made = consumer->group != NULL && consumer->interests != NULL &&
                (consumer->one_broker != NULL || pattern->one_broker == NULL);
    for (size_t i = 0; made && i < count; i++) {
        made = add_interest(consumer, &subscriptions[i], false);
    }
    if (made && consumer->member) {
        uint8_t topic[RJ_GROUP_TOPIC_NAME_MAX_BYTES + 1] = {0};
        (void)rj_topic_retry_of(rj_slice_of_text(consumer->group), topic);
        made = add_interest(consumer, &(struct ramjet_subscription){.topic = (char *)topic}, true);
    }
    if (!made) {
        destroy(consumer);
        return NULL;
    }
    return consumer;
}

/* A broker knows a member by its connection, which a client's consumers share. */
static bool enlist(struct ramjet_consumer *consumer)
{
    struct ramjet_client *client = consumer->client;
    pthread_mutex_lock(&client->lock);
    struct ramjet_consumer *twin = consumer->member ? LIST_FIRST(&client->consumers) : NULL;
    while (twin != NULL && !(twin->member && strcmp(twin->group, consumer->group) == 0)) {
        twin = LIST_NEXT(twin, listed);
    }
    if (twin == NULL) {
        LIST_INSERT_HEAD(&client->consumers, consumer, listed);
    }
    pthread_mutex_unlock(&client->lock);
    return twin == NULL;
}

static enum ramjet_status dismiss(struct ramjet_consumer *consumer, bool started,
                                  struct ramjet_error *error)
{
    struct ramjet_client *client = consumer->client;
    ramjet_consumer_stop(consumer);
    enum ramjet_status status = rj_keeper_stop(consumer, started, error);
    pthread_mutex_lock(&client->lock);
    LIST_REMOVE(consumer, listed);
    pthread_mutex_unlock(&client->lock);
    pthread_mutex_lock(&consumer->lock);
    consumer->holders--;
    rj_consumer_unlock(consumer);
    return status;
}

static struct ramjet_consumer *open_like(const struct ramjet_consumer *pattern,
                                         const struct ramjet_subscription *subscriptions,
                                         size_t count, struct ramjet_error *error)
{
    enum ramjet_from last = pattern->member ? RAMJET_FROM_TIME : RAMJET_FROM_OFFSET;
    if ((unsigned)pattern->from > last || pattern->position < 0 || pattern->one_queue_id < 0) {
        rj_fail(error, RAMJET_ERR_INVALID,
                "a position or queue id cannot be negative, and only a reader starts at an offset");
        return NULL;
    }
    if (rj_engine_may_wait(&pattern->client->engine, error) != RAMJET_OK ||
        check(pattern->group, subscriptions, count, error) != RAMJET_OK) {
        return NULL;
    }
    struct ramjet_consumer *consumer = create(pattern, subscriptions, count);
    if (consumer == NULL) {
        rj_fail_memory(error);
    } else if (!enlist(consumer)) {
        rj_fail(error, RAMJET_ERR_INVALID, "this client is in group %s already", consumer->group);
        destroy(consumer);
    } else if (rj_keeper_start(consumer, error) != RAMJET_OK) {
        (void)dismiss(consumer, false, NULL);
    } else {
        return consumer;
    }
    return NULL;
}

struct ramjet_consumer *ramjet_consumer_open(struct ramjet_client *client,
                                             const struct ramjet_consumer_options *options,
                                             struct ramjet_error *error)
{
    if (options->commit_interval_ms < 0 || options->max_retries < 0) {
        rj_fail(error, RAMJET_ERR_INVALID, "commit_interval_ms and max_retries cannot be negative");
        return NULL;
    }
    int interval_ms =
        options->commit_interval_ms != 0 ? options->commit_interval_ms : DEFAULT_COMMIT_INTERVAL_MS;
    struct ramjet_consumer pattern = {
        .client = client,
        .group = (char *)options->group,
        .member = true,
        .from = options->from,
        .position = options->position,
        .max_retries = options->max_retries != 0 ? options->max_retries : DEFAULT_MAX_RETRIES,
        .prefetch_bytes = options->prefetch_bytes,
        .commit_interval_ns = (uint64_t)interval_ms * RJ_NS_PER_MS,
    };
    return open_like(&pattern, options->subscriptions, options->subscription_count, error);
}

struct ramjet_consumer *ramjet_reader_open(struct ramjet_client *client,
                                           const struct ramjet_reader_options *options,
                                           struct ramjet_error *error)
{
    struct ramjet_consumer pattern = {
        .client = client,
        .group = (char *)(options->group != NULL ? options->group : RJ_TOOLS_GROUP),
        .from = options->from,
        .position = options->position,
        .stops_at_end = options->stop_at_end,
        .one_queue = options->queue != NULL,
        .one_broker = options->queue != NULL ? (char *)options->queue->broker : NULL,
        .one_queue_id = options->queue != NULL ? options->queue->id : 0,
        .prefetch_bytes = options->prefetch_bytes,
    };
    return open_like(&pattern, &options->subscription, 1, error);
}

/* With the lock held. The deadline is worked out only when there is a need to wait. */
static enum ramjet_status await_message(struct ramjet_consumer *consumer, int timeout_ms,
                                        struct rj_received **received, struct ramjet_error *error)
{
    uint64_t deadline_ns = 0;
    for (bool patient = timeout_ms != 0;;
         patient = rj_wait_until(&consumer->stocked, &consumer->lock, deadline_ns)) {
        if (consumer->stopped) {
            return rj_fail(error, RAMJET_ERR_CLOSED, "the consumer was stopped");
        }
        if (consumer->obstacle.status != RAMJET_OK) {
            enum ramjet_status status = rj_fail_like(error, &consumer->obstacle);
            consumer->obstacle.status = RAMJET_OK;
            return status;
        }
        enum rj_err err = rj_feeds_take(consumer, received);
        if (err != RJ_ERR_WAIT) {
            return err == RJ_OK ? RAMJET_OK : rj_fail_memory(error);
        }
        if (consumer->stops_at_end && consumer->unfinished == 0) {
            return rj_fail(error, RAMJET_END, "the reader has reached the end");
        }
        if (!patient) {
            return rj_fail(error, RAMJET_ERR_TIMEOUT, "no message came in %d ms", timeout_ms);
        }
        if (rj_engine_may_wait(&consumer->client->engine, error) != RAMJET_OK) {
            return RAMJET_ERR_INVALID;
        }
        deadline_ns = deadline_ns != 0 ? deadline_ns : rj_deadline_in(timeout_ms);
    }
}

enum ramjet_status ramjet_poll(struct ramjet_consumer *consumer, int timeout_ms,
                               struct ramjet_received **message, struct ramjet_error *error)
{
    *message = NULL;
    struct rj_received *received = NULL;
    pthread_mutex_lock(&consumer->lock);
    enum ramjet_status status = await_message(consumer, timeout_ms, &received, error);
    pthread_mutex_unlock(&consumer->lock);
    if (status != RAMJET_OK) {
        return status;
    }
    if (!rj_received_inflate(received)) {
        ramjet_received_free(&received->message);
        return rj_fail_memory(error);
    }
    const struct ramjet_hooks *hooks = &consumer->client->engine.hooks;
    if (hooks->on_receive != NULL) {
        hooks->on_receive(hooks->context, &received->message);
    }
    *message = &received->message;
    return RAMJET_OK;
}

void rj_reader_skim(struct ramjet_consumer *reader, rj_body_fn *take, void *context)
{
    RJ_ASSERT(!reader->member);
    pthread_mutex_lock(&reader->lock);
    rj_feeds_skim(reader, take, context);
    pthread_mutex_unlock(&reader->lock);
}

enum ramjet_status ramjet_retry(struct ramjet_received *message, int delay_level,
                                struct ramjet_error *error)
{
    struct rj_received *received = rj_received_of(message);
    const struct rj_feed *feed = received->feed;
    if (feed == NULL || !feed->consumer->member || delay_level < -1 ||
        delay_level > MAX_DELAY_LEVEL) {
        return rj_fail(error, RAMJET_ERR_INVALID,
                       "only a group's message can be retried, at a level from -1 to 18");
    }
    struct ramjet_consumer *consumer = feed->consumer;
    char address[RJ_ADDRESS_BYTES];
    pthread_mutex_lock(&consumer->lock);
    memcpy(address, feed->address, sizeof address);
    bool closing = consumer->closing;
    pthread_mutex_unlock(&consumer->lock);
    if (closing) {
        return rj_fail(error, RAMJET_ERR_CLOSED, "the message's consumer was closed");
    }
    const struct rj_request_field fields[] = {
        {"offset", .number = (int64_t)received->log_offset},
        {"group", .text = consumer->group},
        {"delayLevel", .number = delay_level},
        {"maxReconsumeTimes", .number = consumer->max_retries},
        {"originMsgId", .text = message->id},
        {"originTopic", .text = message->topic},
        {"bname", .text = feed->broker},
        {0},
    };
    struct rj_invocation invocation = {address, RJ_REQUEST_CONSUMER_SEND_MSG_BACK,
                                       .fields = fields};
    enum ramjet_status status = rj_invoke_ok(consumer->client, &invocation, NULL, error);
    if (status == RAMJET_OK) {
        ramjet_ack(message);
    }
    return status;
}

enum ramjet_status ramjet_commit(struct ramjet_consumer *consumer, struct ramjet_error *error)
{
    enum ramjet_status status = rj_engine_may_wait(&consumer->client->engine, error);
    if (status != RAMJET_OK) {
        return status;
    }
    struct rj_round round = rj_round_begin(consumer);
    rj_round_commit(&round);
    return rj_round_end(&round, error);
}

size_t ramjet_consumer_queue_count(struct ramjet_consumer *consumer, const char *topic)
{
    size_t count = 0;
    pthread_mutex_lock(&consumer->lock);
    for (const struct rj_feed *feed = TAILQ_FIRST(&consumer->feeds); feed != NULL;
         feed = TAILQ_NEXT(feed, listed)) {
        count += !feed->dropped && strcmp(feed->queue.topic, topic) == 0;
    }
    pthread_mutex_unlock(&consumer->lock);
    return count;
}

void ramjet_consumer_stop(struct ramjet_consumer *consumer)
{
    pthread_mutex_lock(&consumer->lock);
    consumer->stopped = true;
    pthread_cond_broadcast(&consumer->stocked);
    pthread_mutex_unlock(&consumer->lock);
}

enum ramjet_status ramjet_consumer_close(struct ramjet_consumer *consumer,
                                         struct ramjet_error *error)
{
    if (consumer == NULL) {
        return RAMJET_OK;
    }
    RJ_ASSERT(rj_engine_may_wait(&consumer->client->engine, NULL) == RAMJET_OK);
    return dismiss(consumer, true, error);
}
