#include "dataplane/rocketmq/groups/locks.h"

#include <stdlib.h>

#define LEASE_NS (60 * RJ_NS_PER_S)

enum {
    KEY_BYTES = 1024
};

struct rj_lock {
    struct rj_listing listing;
    struct rj_lock *group; /* NULL in the group's own entry. */
    size_t count;          /* In the group's own entry. */
    struct rj_slice holder;
    uint64_t lapses_ns;
    TAILQ_ENTRY(rj_lock) age;
    uint8_t texts[];
};

void rj_locks_init(struct rj_locks *locks, struct rj_rcu *rcu, uint64_t seed, size_t max_bytes)
{
    *locks = (struct rj_locks){.max_bytes = max_bytes};
    rj_directory_init(&locks->directory, rcu, seed);
    TAILQ_INIT(&locks->oldest_first);
}

void rj_locks_fini(struct rj_locks *locks)
{
    (void)rj_locks_expire(locks, RJ_NEVER);
    rj_directory_fini(&locks->directory);
}

/* Empty when the names are too long for any real queue. `queue` is NULL for the group's entry. */
static struct rj_slice key_of(struct rj_slice group, const struct rj_message_queue *queue,
                              uint8_t memory[KEY_BYTES])
{
    struct rj_builder key = rj_builder_over(memory, KEY_BYTES);
    rj_builder_le32(&key, (uint32_t)group.len);
    rj_builder_put(&key, group);
    if (queue != NULL) {
        rj_builder_le32(&key, (uint32_t)queue->queue_id);
        rj_builder_le32(&key, (uint32_t)queue->topic.len);
        rj_builder_put(&key, queue->topic);
        rj_builder_put(&key, queue->broker_name);
    }
    return rj_slice_of(memory, key.failed ? 0 : key.len);
}

static struct rj_lock *find(const struct rj_locks *locks, struct rj_slice group,
                            const struct rj_message_queue *queue)
{
    uint8_t memory[KEY_BYTES];
    return (struct rj_lock *)rj_directory_find(&locks->directory, key_of(group, queue, memory));
}

static size_t bytes_of(struct rj_slice key, struct rj_slice holder)
{
    return sizeof(struct rj_lock) + key.len + holder.len;
}

static struct rj_lock *add(struct rj_locks *locks, struct rj_slice group,
                           const struct rj_message_queue *queue, struct rj_slice holder)
{
    uint8_t memory[KEY_BYTES];
    struct rj_slice key = key_of(group, queue, memory);
    size_t bytes = bytes_of(key, holder);
    struct rj_lock *lock =
        key.len > 0 && locks->bytes + bytes <= locks->max_bytes ? calloc(1, bytes) : NULL;
    if (lock == NULL) {
        return NULL;
    }
    struct rj_builder texts = rj_builder_over(lock->texts, key.len + holder.len);
    rj_builder_put(&texts, key);
    rj_builder_put(&texts, holder);
    lock->listing.key = rj_slice_of(lock->texts, key.len);
    lock->holder = rj_slice_of(lock->texts + key.len, holder.len);
    if (rj_directory_put(&locks->directory, &lock->listing) != RJ_OK) {
        free(lock);
        return NULL;
    }
    locks->bytes += bytes;
    return lock;
}

/* No other thread reads this directory, so an entry is freed at once. */
static void destroy(struct rj_locks *locks, struct rj_lock *lock)
{
    rj_directory_remove(&locks->directory, &lock->listing);
    locks->bytes -= bytes_of(lock->listing.key, lock->holder);
    free(lock);
}

static void release(struct rj_locks *locks, struct rj_lock *lock)
{
    TAILQ_REMOVE(&locks->oldest_first, lock, age);
    if (--lock->group->count == 0) {
        destroy(locks, lock->group);
    }
    destroy(locks, lock);
}

static struct rj_lock *create(struct rj_locks *locks, struct rj_slice group,
                              struct rj_slice client_id, const struct rj_message_queue *queue)
{
    struct rj_lock *of_group = find(locks, group, NULL);
    if (of_group == NULL && (of_group = add(locks, group, NULL, RJ_LITERAL(""))) == NULL) {
        return NULL;
    }
    struct rj_lock *lock = add(locks, group, queue, client_id);
    if (lock != NULL) {
        lock->group = of_group;
        of_group->count++;
    } else if (of_group->count == 0) {
        destroy(locks, of_group);
    }
    return lock;
}

bool rj_locks_take(struct rj_locks *locks, struct rj_slice group, struct rj_slice client_id,
                   const struct rj_message_queue *queue, uint64_t now_ns)
{
    (void)rj_locks_expire(locks, now_ns);
    struct rj_lock *lock = find(locks, group, queue);
    if (lock != NULL && rj_slice_equal(lock->holder, client_id)) {
        TAILQ_REMOVE(&locks->oldest_first, lock, age);
    } else if (lock != NULL || (lock = create(locks, group, client_id, queue)) == NULL) {
        return false;
    }
    lock->lapses_ns = now_ns + LEASE_NS;
    TAILQ_INSERT_TAIL(&locks->oldest_first, lock, age);
    return true;
}

void rj_locks_release(struct rj_locks *locks, struct rj_slice group, struct rj_slice client_id,
                      const struct rj_message_queue *queue)
{
    struct rj_lock *lock = find(locks, group, queue);
    if (lock != NULL && rj_slice_equal(lock->holder, client_id)) {
        release(locks, lock);
    }
}

bool rj_locks_any_held(const struct rj_locks *locks, struct rj_slice group)
{
    return find(locks, group, NULL) != NULL;
}

uint64_t rj_locks_expire(struct rj_locks *locks, uint64_t now_ns)
{
    struct rj_lock *lock = NULL;
    while ((lock = TAILQ_FIRST(&locks->oldest_first)) != NULL && lock->lapses_ns <= now_ns) {
        release(locks, lock);
    }
    return lock != NULL ? lock->lapses_ns : RJ_NEVER;
}
