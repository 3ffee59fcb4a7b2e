/* Keeps a follower's catalog up to date: its mirror passes on the OBJECT entries, and shard 0
 * applies them. */
#pragma once
#include <pthread.h>
#include <stdatomic.h>

#include "store/log/entry.h"

struct rj_commons;

struct rj_hearsay {
    pthread_mutex_t lock;
    _Atomic bool has_news;
    struct rj_builder entries;
};

void rj_hearsay_init(struct rj_hearsay *hearsay);
void rj_hearsay_fini(struct rj_hearsay *hearsay);

/* Any thread. It copies the entry. */
RJ_MUST_USE enum rj_err rj_hearsay_tell(struct rj_commons *commons, const struct rj_entry *entry);
/* Shard 0. Returns how many it applied. */
unsigned rj_hearsay_apply(struct rj_commons *commons);
