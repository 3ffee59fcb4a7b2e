#include "store/base/pool.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "codec/base/assert.h"
#include "store/base/poison.h"

/* Capacities are 64, 128, 192 and 256 bytes, and then four to each doubling. */
#define SMALLEST_STEP_BITS 6U
#define CLASSES_PER_DOUBLING 4U
#define LARGEST_BITS 31U
#define CLASS_COUNT ((LARGEST_BITS - SMALLEST_STEP_BITS - 1) * CLASSES_PER_DOUBLING)

struct rj_pool {
    uint64_t budget_bytes;
    uint64_t used_bytes;
    uint64_t cached_bytes;
    struct rj_block *cached[CLASS_COUNT]; /* Stacks, so the warmest block goes out next. */

    RJ_CACHE_ALIGNED _Atomic(const char *) owner; /* The `thread_mark` of the thread that takes. */
    _Atomic(struct rj_block *) returned;          /* By other threads; still counted as used. */
};

struct size_class {
    unsigned index;
    uint32_t capacity;
};

/* Its address tells threads apart. */
static _Thread_local char thread_mark;

static struct size_class class_of(size_t bytes)
{
    uint64_t last = rj_max(bytes, 1) - 1;
    unsigned top_bit = 63 - (unsigned)__builtin_clzll(last | 1);
    unsigned step_bits = rj_max(top_bit, SMALLEST_STEP_BITS + 2) - 2;
    uint32_t steps = (uint32_t)(last >> step_bits);
    return (struct size_class){
        .index = (step_bits - SMALLEST_STEP_BITS) * CLASSES_PER_DOUBLING + steps,
        .capacity = (steps + 1) << step_bits,
    };
}

static void take_back(struct rj_pool *pool, struct rj_block *block)
{
    bool overdrawn = pool->used_bytes + pool->cached_bytes > pool->budget_bytes;
    pool->used_bytes -= block->capacity;
    if (overdrawn) {
        free(block);
        return;
    }
    struct rj_block **stack = &pool->cached[class_of(block->capacity).index];
    block->next = *stack;
    *stack = block;
    pool->cached_bytes += block->capacity;
}

static void collect_returned(struct rj_pool *pool)
{
    if (atomic_load_explicit(&pool->returned, memory_order_relaxed) == NULL) {
        return;
    }
    /* Acquires what the compare-and-swap in rj_block_release released. */
    struct rj_block *block = atomic_exchange_explicit(&pool->returned, NULL, memory_order_acquire);
    while (block != NULL) {
        struct rj_block *next = block->next;
        take_back(pool, block);
        block = next;
    }
}

static struct rj_block *pop_cached(struct rj_pool *pool, unsigned index)
{
    struct rj_block *block = pool->cached[index];
    if (block != NULL) {
        pool->cached[index] = block->next;
        pool->cached_bytes -= block->capacity;
    }
    return block;
}

/* The largest go first, which makes room in the fewest calls. */
static void shrink_cache(struct rj_pool *pool, uint64_t keep_bytes)
{
    for (unsigned index = CLASS_COUNT - 1; pool->cached_bytes > keep_bytes;) {
        struct rj_block *block = pop_cached(pool, index);
        if (block == NULL) {
            index--;
        }
        free(block);
    }
}

static struct rj_block *take(struct rj_pool *pool, size_t bytes, uint64_t limit_bytes)
{
    if (bytes > UINT64_C(1) << LARGEST_BITS) {
        return NULL;
    }
    if (atomic_load_explicit(&pool->owner, memory_order_relaxed) != &thread_mark) {
        atomic_store_explicit(&pool->owner, &thread_mark, memory_order_relaxed);
    }
    collect_returned(pool);
    struct size_class size = class_of(bytes);
    uint64_t used_bytes = pool->used_bytes + size.capacity;
    if (used_bytes > limit_bytes) {
        return NULL;
    }
    struct rj_block *block = pop_cached(pool, size.index);
    if (block == NULL) {
        shrink_cache(pool, pool->budget_bytes - rj_min(used_bytes, pool->budget_bytes));
        block = malloc(sizeof *block + size.capacity);
        if (block == NULL) {
            return NULL;
        }
    }
    pool->used_bytes = used_bytes;
    *block = (struct rj_block){.pool = pool, .capacity = size.capacity};
    rj_unpoison(block->data, block->capacity);
    return block;
}

enum rj_err rj_pool_create(uint64_t budget_bytes, struct rj_pool **out)
{
    struct rj_pool *pool = aligned_alloc(RJ_CACHE_LINE_BYTES, sizeof *pool);
    if (pool == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    *pool = (struct rj_pool){.budget_bytes = budget_bytes};
    *out = pool;
    return RJ_OK;
}

void rj_pool_destroy(struct rj_pool *pool)
{
    if (pool == NULL) {
        return;
    }
    collect_returned(pool);
    RJ_ASSERT(pool->used_bytes == 0);
    shrink_cache(pool, 0);
    free(pool);
}

struct rj_block *rj_pool_take(struct rj_pool *pool, size_t bytes)
{
    return take(pool, bytes, pool->budget_bytes);
}

struct rj_block *rj_pool_overdraw(struct rj_pool *pool, size_t bytes)
{
    return take(pool, bytes, UINT64_MAX);
}

void rj_block_release(struct rj_block *block)
{
    if (block == NULL) {
        return;
    }
    struct rj_pool *pool = block->pool;
    RJ_ASSERT(pool != NULL); /* Catches a second release. */
    block->pool = NULL;
    rj_poison(block->data, block->capacity);
    if (atomic_load_explicit(&pool->owner, memory_order_relaxed) == &thread_mark) {
        take_back(pool, block);
        return;
    }
    struct rj_block *top = atomic_load_explicit(&pool->returned, memory_order_relaxed);
    do {
        block->next = top;
    } while (!atomic_compare_exchange_weak_explicit(&pool->returned, &top, block,
                                                    memory_order_release, memory_order_relaxed));
}

uint64_t rj_pool_used_bytes(struct rj_pool *pool)
{
    collect_returned(pool);
    return pool->used_bytes;
}

uint64_t rj_pool_overdraft_bytes(struct rj_pool *pool)
{
    return rj_max(rj_pool_used_bytes(pool), pool->budget_bytes) - pool->budget_bytes;
}
