/* A hash table from byte strings to immutable objects, which any RCU reader searches without a
 * lock. A change costs the same whatever the size. Thread: the RCU writer makes all changes. */
#pragma once
#include <stdatomic.h>

#include "codec/base/slice.h"
#include "store/base/rcu.h"

/* Embedded in an object, which owns the key's bytes. */
struct rj_listing {
    struct rj_slice key;
    uint64_t hash; /* The directory's own. */
};

struct rj_directory {
    struct rj_rcu *rcu;
    struct rj_directory_slots *_Atomic slots;
    uint64_t seed;
    size_t count;
    size_t used; /* Slots that are taken or once were. */
};

/* `seed` is random, so that peers cannot choose keys that collide. */
void rj_directory_init(struct rj_directory *directory, struct rj_rcu *rcu, uint64_t seed);
/* The objects are the caller's to free. */
void rj_directory_fini(struct rj_directory *directory);

uint64_t rj_directory_hash(const struct rj_directory *directory, struct rj_slice key);
struct rj_listing *rj_directory_find(const struct rj_directory *directory, struct rj_slice key);

/* Adds the listing, or puts it in place of one with the same key, which cannot fail. */
RJ_MUST_USE enum rj_err rj_directory_put(struct rj_directory *directory,
                                         struct rj_listing *listing);
/* Does nothing if another listing has taken its place. */
void rj_directory_remove(struct rj_directory *directory, const struct rj_listing *listing);

/* A walk in no particular order, which starts zeroed and ends before the reader's next quiet point.
 * It meets each key that is there throughout exactly once. */
struct rj_directory_walk {
    struct rj_directory_slots *slots;
    size_t at;
};
struct rj_listing *rj_directory_next(const struct rj_directory *directory,
                                     struct rj_directory_walk *walk);

/* A walk that may outlast quiet points, and starts zeroed. It too meets each key that is there
 * throughout exactly once. */
struct rj_directory_sweep {
    uint64_t mark; /* The hashes are done that lie below it with their bits reversed. */
    bool over;
};

/* Visits the next keys, of which there is less than one on average. */
void rj_directory_sweep(const struct rj_directory *directory, struct rj_directory_sweep *sweep,
                        void (*visit)(void *context, struct rj_listing *listing), void *context);
