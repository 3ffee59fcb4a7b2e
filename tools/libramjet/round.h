/* A run of requests to brokers, in which one that does not answer is waited for only once.
 * Thread: one that may wait. */
#pragma once
#include "codec/client/request.h"
#include "tools/libramjet/consumer.h"

struct rj_round {
    struct ramjet_consumer *consumer;
    bool announced;            /* Its heartbeats have been sent, and none failed. */
    struct rj_builder silent;  /* Their addresses, each ended by a zero. */
    struct ramjet_error error; /* The first, or the first obstacle; its status is 0 for none. */
};

static inline struct rj_round rj_round_begin(struct ramjet_consumer *consumer)
{
    return (struct rj_round){consumer, .silent = rj_builder_growing()};
}

/* Returns the status of the round's error. */
enum ramjet_status rj_round_end(struct rj_round *round, struct ramjet_error *error);

void rj_round_note(struct rj_round *round, const struct ramjet_error *error);

/* Returns the reply, to be released with free(), if its code is 0 or `tolerated`. Otherwise it
 * notes the failure and returns NULL. */
struct rj_command *rj_round_ask(struct rj_round *round, const char *address,
                                const struct rj_ask *ask, int32_t tolerated);
/* The same, when only success matters. */
bool rj_round_tell(struct rj_round *round, const char *address, const struct rj_ask *ask);

/* Commits the progress of all the consumer's feeds, and removes those that are dropped. */
void rj_round_commit(struct rj_round *round);
