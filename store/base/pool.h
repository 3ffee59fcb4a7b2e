/* Blocks of memory of any size, within a budget. Released blocks are kept by size class, so a core
 * in a steady state never calls malloc. Thread: one owner takes; any thread releases. */
#pragma once
#include "codec/base/error.h"
#include "codec/base/slice.h"

struct rj_pool;

struct rj_block {
    struct rj_block *next; /* The holder's to use. */
    struct rj_pool *pool;
    uint32_t capacity;
    uint32_t start; /* The holder's bytes are data[start] up to data[end]. Both begin as 0. */
    uint32_t end;
    _Alignas(16) uint8_t data[];
};

/* The bytes of a block whose `start` is 0, or none for NULL. */
static inline struct rj_slice rj_block_bytes(const struct rj_block *block)
{
    return block != NULL ? rj_slice_of(block->data, block->end) : rj_slice_of(NULL, 0);
}

RJ_MUST_USE enum rj_err rj_pool_create(uint64_t budget_bytes, struct rj_pool **out);
/* Every block has been released. */
void rj_pool_destroy(struct rj_pool *pool);

/* A block of at least `bytes`, or NULL when that would pass the budget. */
struct rj_block *rj_pool_take(struct rj_pool *pool, size_t bytes);
/* The same past the budget too, for callers whose use is bounded by other means. NULL only when
 * the system has no memory. */
struct rj_block *rj_pool_overdraw(struct rj_pool *pool, size_t bytes);
/* Accepts NULL. */
void rj_block_release(struct rj_block *block);

/* The capacity of the blocks that are out. Thread: the owner. */
uint64_t rj_pool_used_bytes(struct rj_pool *pool);
/* How far that is past the budget, or 0. */
uint64_t rj_pool_overdraft_bytes(struct rj_pool *pool);
