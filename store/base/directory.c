#include "store/base/directory.h"

#include <stdlib.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

typedef struct rj_listing *_Atomic slot;

/* Open addressing. At most half of the slots are ever used, so every search ends. */
struct rj_directory_slots {
    struct rj_retired retired;
    size_t mask;
    slot at[];
};

/* Marks a slot whose listing was removed, so that searches go on past it. */
static struct rj_listing removed;

void rj_directory_init(struct rj_directory *directory, struct rj_rcu *rcu, uint64_t seed)
{
    *directory = (struct rj_directory){.rcu = rcu, .seed = seed};
}

void rj_directory_fini(struct rj_directory *directory)
{
    free(atomic_load(&directory->slots));
}

uint64_t rj_directory_hash(const struct rj_directory *directory, struct rj_slice key)
{
    return XXH3_64bits_withSeed(key.len > 0 ? key.data : (const void *)"", key.len,
                                directory->seed);
}

/* The slot that holds the key, or the empty one where it would go. */
static inline slot *search(struct rj_directory_slots *slots, struct rj_slice key, uint64_t hash,
                           struct rj_listing **found)
{
    for (size_t i = hash;; i++) {
        slot *at = &slots->at[i & slots->mask];
        /* Acquires the store in rj_directory_put, and so the whole object. */
        struct rj_listing *listing = atomic_load_explicit(at, memory_order_acquire);
        if (listing == NULL ||
            (listing->hash == hash && listing != &removed && rj_slice_equal(listing->key, key))) {
            *found = listing;
            return at;
        }
    }
}

struct rj_listing *rj_directory_find(const struct rj_directory *directory, struct rj_slice key)
{
    /* Acquires the store in `rebuild`. */
    struct rj_directory_slots *slots =
        atomic_load_explicit(&directory->slots, memory_order_acquire);
    struct rj_listing *listing = NULL;
    if (slots != NULL) {
        (void)search(slots, key, rj_directory_hash(directory, key), &listing);
    }
    return listing;
}

static enum rj_err rebuild(struct rj_directory *directory)
{
    size_t capacity = 16;
    while (capacity < 4 * (directory->count + 1)) {
        capacity *= 2;
    }
    struct rj_directory_slots *slots = calloc(1, sizeof *slots + capacity * sizeof(slot));
    if (slots == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    slots->mask = capacity - 1;
    struct rj_directory_walk walk = {0};
    for (struct rj_listing *listing; (listing = rj_directory_next(directory, &walk)) != NULL;) {
        struct rj_listing *none = NULL;
        atomic_store_explicit(search(slots, listing->key, listing->hash, &none), listing,
                              memory_order_relaxed);
    }
    directory->used = directory->count;
    struct rj_directory_slots *old = atomic_exchange(&directory->slots, slots);
    if (old != NULL) {
        rj_rcu_retire(directory->rcu, &old->retired);
    }
    return RJ_OK;
}

enum rj_err rj_directory_put(struct rj_directory *directory, struct rj_listing *listing)
{
    listing->hash = rj_directory_hash(directory, listing->key);
    struct rj_listing *old = rj_directory_find(directory, listing->key);
    if (old == NULL) {
        struct rj_directory_slots *slots = atomic_load(&directory->slots);
        if ((slots == NULL || directory->used > slots->mask / 2) && rebuild(directory) != RJ_OK) {
            return RJ_ERR_NO_MEMORY;
        }
        directory->count++;
        directory->used++;
    }
    atomic_store(search(atomic_load(&directory->slots), listing->key, listing->hash, &old),
                 listing);
    return RJ_OK;
}

void rj_directory_remove(struct rj_directory *directory, const struct rj_listing *listing)
{
    struct rj_listing *found = NULL;
    struct rj_directory_slots *slots = atomic_load(&directory->slots);
    slot *at = slots != NULL ? search(slots, listing->key, listing->hash, &found) : NULL;
    if (found == listing) {
        atomic_store(at, &removed);
        directory->count--;
    }
}

struct rj_listing *rj_directory_next(const struct rj_directory *directory,
                                     struct rj_directory_walk *walk)
{
    if (walk->slots == NULL) {
        walk->slots = atomic_load(&directory->slots);
    }
    while (walk->slots != NULL && walk->at <= walk->slots->mask) {
        struct rj_listing *listing = atomic_load(&walk->slots->at[walk->at++]);
        if (listing != NULL && listing != &removed) {
            return listing;
        }
    }
    return NULL;
}

static uint64_t reversed(uint64_t word)
{
    word = __builtin_bswap64(word);
    word = (word & UINT64_C(0x0f0f0f0f0f0f0f0f)) << 4 | (word >> 4 & UINT64_C(0x0f0f0f0f0f0f0f0f));
    word = (word & UINT64_C(0x3333333333333333)) << 2 | (word >> 2 & UINT64_C(0x3333333333333333));
    return (word & UINT64_C(0x5555555555555555)) << 1 | (word >> 1 & UINT64_C(0x5555555555555555));
}

/* The keys whose search starts at one slot are one range of reversed hashes, in a table of any
 * size. So the mark keeps its meaning when the table is rebuilt. */
void rj_directory_sweep(const struct rj_directory *directory, struct rj_directory_sweep *sweep,
                        void (*visit)(void *context, struct rj_listing *listing), void *context)
{
    struct rj_directory_slots *slots = atomic_load(&directory->slots);
    if (slots == NULL) {
        sweep->over = true;
        return;
    }
    uint64_t last = sweep->mark | reversed(~(uint64_t)slots->mask);
    struct rj_listing *listing = NULL;
    for (size_t i = reversed(last); (listing = atomic_load(&slots->at[i & slots->mask])) != NULL;
         i++) {
        uint64_t place = reversed(listing->hash);
        if (listing != &removed && place >= sweep->mark && place <= last) {
            visit(context, listing);
        }
    }
    *sweep = (struct rj_directory_sweep){last + 1, last == UINT64_MAX};
}
