#include "tools/libramjet/round.h"

#include <stdlib.h>

#include "codec/rocketmq/codes.h"
#include "tools/libramjet/failure.h"
#include "tools/libramjet/feed.h"
#include "tools/libramjet/invoke.h"

enum ramjet_status rj_round_end(struct rj_round *round, struct ramjet_error *error)
{
    rj_builder_fini(&round->silent);
    return round->error.status != RAMJET_OK ? rj_fail_like(error, &round->error) : RAMJET_OK;
}

void rj_round_note(struct rj_round *round, const struct ramjet_error *error)
{
    if (round->error.status == RAMJET_OK ||
        (rj_is_obstacle(error) && !rj_is_obstacle(&round->error))) {
        round->error = *error;
    }
}

struct rj_command *rj_round_ask(struct rj_round *round, const char *address,
                                const struct rj_ask *ask, int32_t tolerated)
{
    struct ramjet_error error;
    struct rj_command *reply = NULL;
    if (*address == '\0') {
        rj_fail(&error, RAMJET_ERR_NO_ROUTE, "one of the topic's brokers has no master");
    } else if (rj_slice_lists(rj_builder_slice(&round->silent), '\0', rj_slice_of_text(address))) {
        return NULL;
    } else if (rj_invoke_ask(round->consumer->client, address, ask, &reply, &error) != RAMJET_OK) {
        rj_builder_put(&round->silent, rj_slice_of(address, strlen(address) + 1));
    } else if (reply->code == RJ_REPLY_SUCCESS || reply->code == tolerated) {
        return reply;
    } else {
        rj_fail_refused(&error, address, ask->code, reply);
        free(reply);
    }
    rj_round_note(round, &error);
    return NULL;
}

bool rj_round_tell(struct rj_round *round, const char *address, const struct rj_ask *ask)
{
    struct rj_command *reply = rj_round_ask(round, address, ask, RJ_REPLY_SUCCESS);
    bool told = reply != NULL;
    free(reply);
    return told;
}

void rj_round_commit(struct rj_round *round)
{
    struct ramjet_consumer *consumer = round->consumer;
    pthread_mutex_lock(&consumer->committing);
    pthread_mutex_lock(&consumer->lock);
    for (struct rj_feed *feed = TAILQ_FIRST(&consumer->feeds), *next = NULL; feed != NULL;
         feed = next) {
        int64_t offset = rj_progress_committable(&feed->progress);
        bool dropped = feed->dropped;
        if (feed->recommits) {
            feed->recommits = false;
            feed->committed = -1;
        }
        if (consumer->member && offset != feed->committed) {
            char address[RJ_ADDRESS_BYTES];
            memcpy(address, feed->address, sizeof address);
            pthread_mutex_unlock(&consumer->lock);
            struct rj_ask ask;
            rj_ask_commit(&ask, &feed->queue, consumer->group, offset);
            if (rj_round_tell(round, address, &ask)) {
                feed->committed = offset;
            }
            pthread_mutex_lock(&consumer->lock);
        }
        next = TAILQ_NEXT(feed, listed);
        if (dropped) {
            rj_feed_remove(feed);
        }
    }
    pthread_mutex_unlock(&consumer->lock);
    pthread_mutex_unlock(&consumer->committing);
}
