/* The locks by which orderly consumers keep each other off a queue. They are advice among clients:
 * no pull checks them, so they need not live with their queues. Thread: the coordinator. */
#pragma once
#include <sys/queue.h>

#include "codec/rocketmq/lock.h"
#include "store/base/directory.h"

struct rj_locks {
    /* By group and queue. A group's own entry counts its locks. */
    struct rj_directory directory;
    TAILQ_HEAD(, rj_lock) oldest_first;
    size_t bytes;
    size_t max_bytes;
};

void rj_locks_init(struct rj_locks *locks, struct rj_rcu *rcu, uint64_t seed, size_t max_bytes);
void rj_locks_fini(struct rj_locks *locks);

/* Takes or renews a lock. False when another client holds it, or there is no room for it. */
bool rj_locks_take(struct rj_locks *locks, struct rj_slice group, struct rj_slice client_id,
                   const struct rj_message_queue *queue, uint64_t now_ns);
/* Does nothing unless the client holds it. */
void rj_locks_release(struct rj_locks *locks, struct rj_slice group, struct rj_slice client_id,
                      const struct rj_message_queue *queue);
bool rj_locks_any_held(const struct rj_locks *locks, struct rj_slice group);

/* Drops the locks that were not renewed. Returns when the next one lapses. */
uint64_t rj_locks_expire(struct rj_locks *locks, uint64_t now_ns);
