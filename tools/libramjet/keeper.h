/* A consumer's own thread. It follows routes, keeps up the membership, rebalances and commits. */
#pragma once
#include "tools/libramjet/consumer.h"

/* Makes the first round on the caller's thread, and then starts the keeper's. */
enum ramjet_status rj_keeper_start(struct ramjet_consumer *consumer, struct ramjet_error *error);

/* Ends the thread, if it was `started`. Then it commits, removes every feed, and leaves the group.
 */
enum ramjet_status rj_keeper_stop(struct ramjet_consumer *consumer, bool started,
                                  struct ramjet_error *error);
