#include "tools/libramjet/keeper.h"

#include <stdlib.h>

#include "codec/rocketmq/codes.h"
#include "codec/rocketmq/heartbeat.h"
#include "store/os/clock.h"
#include "tools/libramjet/balance.h"
#include "tools/libramjet/client.h"
#include "tools/libramjet/failure.h"
#include "tools/libramjet/feed.h"
#include "tools/libramjet/invoke.h"

/* A full round comes at least this often, which also spaces the heartbeats; after trouble, or while
 * a topic is missing, it comes sooner. */
#define ROUND_NS (20 * RJ_NS_PER_S)
#define RECOVERY_NS RJ_NS_PER_S

/* False if the name servers gave no answer. An old route is better than none. */
static bool refresh_route(struct rj_round *round, struct rj_interest *interest, bool opening)
{
    struct ramjet_error error;
    struct rj_routing *routing = NULL;
    const struct ramjet_consumer *consumer = round->consumer;
    enum ramjet_status status = rj_route_fetch(consumer->client, interest->topic, &routing, &error);
    if (routing != NULL) {
        if (interest->routing != interest->first_routing) {
            free(interest->routing);
        }
        interest->routing = routing;
        interest->first_routing = opening ? routing : interest->first_routing;
        return true;
    }
    bool awaited = status == RAMJET_ERR_NO_ROUTE && !consumer->stops_at_end && !consumer->one_queue;
    if (!awaited) {
        rj_round_note(round, &error);
    }
    return awaited;
}

/* Makes the request of every broker that has any of the topics, once. */
static void tell_brokers(struct rj_round *round, const struct rj_ask *ask)
{
    const struct ramjet_consumer *consumer = round->consumer;
    for (size_t i = 0; i < consumer->interest_count; i++) {
        const struct rj_routing *routing = consumer->interests[i].routing;
        for (size_t j = 0; routing != NULL && j < routing->broker_count; j++) {
            bool told = false;
            for (size_t earlier = 0; earlier < i && !told; earlier++) {
                struct rj_routing *other = consumer->interests[earlier].routing;
                told = other != NULL && rj_routing_find(other, routing->brokers[j].name) != NULL;
            }
            if (!told) {
                (void)rj_round_tell(round, routing->brokers[j].address, ask);
            }
        }
    }
}

/* A broker keeps one subscription for a group, that with the highest version, and Apache's filters
 * for Java's members by hashes that ours lacks. With version 0 ours never displaces theirs, and our
 * own pulls do not depend on it. */
static struct rj_heartbeat_subscription subscription_of(const struct rj_interest *interest)
{
    return (struct rj_heartbeat_subscription){rj_slice_of_text(interest->topic),
                                              rj_slice_of_text(interest->expression), 0,
                                              interest->sql};
}

static void send_heartbeats(struct rj_round *round)
{
    static const enum rj_consume_from starts[] = {
        [RAMJET_FROM_FIRST] = RJ_CONSUME_FROM_FIRST_OFFSET,
        [RAMJET_FROM_END] = RJ_CONSUME_FROM_LAST_OFFSET,
        [RAMJET_FROM_TIME] = RJ_CONSUME_FROM_TIMESTAMP,
    };
    const struct ramjet_consumer *consumer = round->consumer;
    struct rj_builder body = rj_builder_growing();
    struct rj_heartbeat_subscription *subscriptions =
        calloc(consumer->interest_count, sizeof *subscriptions);
    if (subscriptions != NULL) {
        for (size_t i = 0; i < consumer->interest_count; i++) {
            subscriptions[i] = subscription_of(&consumer->interests[i]);
        }
        struct rj_heartbeat_consumer member = {rj_slice_of_text(consumer->group),
                                               RJ_CONSUME_PASSIVELY,
                                               RJ_MODEL_CLUSTERING,
                                               starts[consumer->from],
                                               subscriptions,
                                               consumer->interest_count};
        rj_heartbeat_encode(
            &body, &(struct rj_heartbeat){.client_id = rj_slice_of_text(consumer->client->id),
                                          .consumers = &member,
                                          .consumer_count = 1});
    }
    if (subscriptions == NULL || body.failed) {
        struct ramjet_error error;
        rj_fail_memory(&error);
        rj_round_note(round, &error);
    } else {
        struct rj_ask ask;
        rj_ask_init(&ask, RJ_REQUEST_HEART_BEAT, NULL);
        ask.body = rj_builder_slice(&body);
        tell_brokers(round, &ask);
    }
    free(subscriptions);
    rj_builder_fini(&body);
}

/* Apache's broker delivers everything to a pull whose SQL it cannot parse, so nothing is pulled
 * before some broker has accepted it. */
static bool check_sql(struct rj_round *round, struct rj_interest *interest)
{
    if (!interest->sql || interest->checked || interest->routing == NULL) {
        return true;
    }
    struct rj_builder body = rj_builder_growing();
    struct rj_json_writer json = rj_json_writer_over(&body);
    rj_json_open_object(&json, NULL);
    rj_json_text(&json, "clientId", rj_slice_of_text(round->consumer->client->id));
    rj_json_text(&json, "group", rj_slice_of_text(round->consumer->group));
    rj_json_open_object(&json, "subscriptionData");
    rj_json_text(&json, "topic", rj_slice_of_text(interest->topic));
    rj_json_text(&json, "subString", rj_slice_of_text(interest->expression));
    rj_json_text(&json, "expressionType", RJ_LITERAL("SQL92"));
    rj_json_close_object(&json);
    rj_json_close_object(&json);
    struct rj_ask ask;
    rj_ask_init(&ask, RJ_REQUEST_CHECK_CLIENT_CONFIG, NULL);
    ask.body = rj_builder_slice(&body);
    for (size_t i = 0; i < interest->routing->broker_count && !interest->checked; i++) {
        interest->checked = rj_round_tell(round, interest->routing->brokers[i].address, &ask);
    }
    rj_builder_fini(&body);
    return interest->checked;
}

/* A heartbeat creates the retry topic, which is the last interest, so its route is asked after. */
static bool refresh(struct rj_round *round, bool opening)
{
    struct ramjet_consumer *consumer = round->consumer;
    size_t own_count = consumer->interest_count - consumer->member;
    bool answered = true;
    for (size_t i = 0; i < own_count && answered; i++) {
        answered = refresh_route(round, &consumer->interests[i], opening);
    }
    if (consumer->member) {
        send_heartbeats(round);
        round->announced = round->error.status == RAMJET_OK;
        answered = answered && refresh_route(round, &consumer->interests[own_count], opening);
    }
    return answered;
}

/* Starting offsets are committed at once, or the next owner of a queue would choose its own. */
static void rebalance(struct rj_round *round)
{
    struct ramjet_consumer *consumer = round->consumer;
    for (size_t i = 0; i < consumer->interest_count; i++) {
        if (check_sql(round, &consumer->interests[i])) {
            rj_balance(round, &consumer->interests[i]);
        }
    }
    pthread_mutex_lock(&consumer->lock);
    for (struct rj_feed *feed = TAILQ_FIRST(&consumer->feeds); feed != NULL;
         feed = TAILQ_NEXT(feed, listed)) {
        rj_feed_resume(feed);
    }
    pthread_mutex_unlock(&consumer->lock);
    rj_round_commit(round);
}

static void conclude(struct rj_round *round)
{
    struct ramjet_consumer *consumer = round->consumer;
    struct ramjet_error error;
    if (rj_round_end(round, &error) != RAMJET_OK) {
        rj_engine_report(&consumer->client->engine, &error);
        pthread_mutex_lock(&consumer->lock);
        rj_consumer_unsettle(consumer, &error);
        pthread_mutex_unlock(&consumer->lock);
    }
}

static uint64_t pause_between_rounds_ns(const struct ramjet_consumer *consumer)
{
    bool soon = consumer->unsettled;
    for (size_t i = 0; i < consumer->interest_count; i++) {
        soon |= consumer->interests[i].routing == NULL;
    }
    return rj_min(soon ? RECOVERY_NS : ROUND_NS, consumer->client->route_refresh_ns);
}

static void *keep(void *argument)
{
    struct ramjet_consumer *consumer = argument;
    uint64_t refreshed_ns = rj_clock_mono_ns();
    uint64_t committed_ns = refreshed_ns;
    pthread_mutex_lock(&consumer->lock);
    while (!consumer->closing) {
        uint64_t now_ns = rj_clock_mono_ns();
        uint64_t refresh_ns = refreshed_ns + pause_between_rounds_ns(consumer);
        uint64_t commit_ns =
            consumer->member ? committed_ns + consumer->commit_interval_ns : RJ_NEVER;
        bool full = now_ns >= refresh_ns;
        bool balances = full || consumer->regrouped;
        if (!balances && now_ns < commit_ns) {
            (void)rj_wait_until(&consumer->stirred, &consumer->lock, rj_min(refresh_ns, commit_ns));
            continue;
        }
        consumer->regrouped = false;
        consumer->unsettled &= !full;
        pthread_mutex_unlock(&consumer->lock);

        struct rj_round round = rj_round_begin(consumer);
        if (full) {
            (void)refresh(&round, false);
        }
        if (balances) {
            rebalance(&round);
        } else {
            rj_round_commit(&round);
        }
        conclude(&round);
        committed_ns = rj_clock_mono_ns();
        refreshed_ns = full ? committed_ns : refreshed_ns;
        pthread_mutex_lock(&consumer->lock);
    }
    pthread_mutex_unlock(&consumer->lock);
    return NULL;
}

/* A broker that is down may come back, so that alone does not keep a consumer from opening. */
enum ramjet_status rj_keeper_start(struct ramjet_consumer *consumer, struct ramjet_error *error)
{
    struct rj_round round = rj_round_begin(consumer);
    bool answered = refresh(&round, true);
    if (answered && !rj_is_obstacle(&round.error)) {
        rebalance(&round);
    }
    bool failed = round.error.status != RAMJET_OK;
    const struct rj_interest *first = consumer->interests;
    if (!answered || rj_is_obstacle(&round.error) ||
        (failed &&
         (consumer->stops_at_end || consumer->one_queue || (first->sql && !first->checked)))) {
        return rj_round_end(&round, error);
    }
    conclude(&round);
    if (consumer->one_queue && ramjet_consumer_queue_count(consumer, first->topic) == 0) {
        return rj_fail(error, RAMJET_ERR_NO_ROUTE, "topic %s has no readable queue %d on %s",
                       first->topic, consumer->one_queue_id,
                       consumer->one_broker != NULL ? consumer->one_broker : "its first broker");
    }
    int cause = rj_thread_start(&consumer->keeper, "ramjet-consumer", keep, consumer);
    return cause == 0 ? RAMJET_OK
                      : rj_fail_errno(error, RAMJET_ERR_SYSTEM, "cannot start", "a thread", cause);
}

enum ramjet_status rj_keeper_stop(struct ramjet_consumer *consumer, bool started,
                                  struct ramjet_error *error)
{
    pthread_mutex_lock(&consumer->lock);
    consumer->closing = true;
    pthread_cond_signal(&consumer->stirred);
    pthread_mutex_unlock(&consumer->lock);
    if (started) {
        pthread_join(consumer->keeper, NULL);
    }
    pthread_mutex_lock(&consumer->lock);
    for (struct rj_feed *feed = TAILQ_FIRST(&consumer->feeds); feed != NULL;
         feed = TAILQ_NEXT(feed, listed)) {
        rj_feed_drop(feed);
    }
    pthread_mutex_unlock(&consumer->lock);

    struct rj_round round = rj_round_begin(consumer);
    rj_round_commit(&round);
    struct ramjet_error commit_error = round.error;
    if (consumer->member) {
        const struct rj_request_field fields[] = {
            {"clientID", .text = consumer->client->id},
            {"consumerGroup", .text = consumer->group},
            {0},
        };
        struct rj_ask ask;
        rj_ask_init(&ask, RJ_REQUEST_UNREGISTER_CLIENT, fields);
        tell_brokers(&round, &ask);
    }
    round.error = commit_error;
    return rj_round_end(&round, error);
}
