#include "dataplane/core/request.h"

#include "dataplane/core/plant.h"

/* A station's text gives its memory back after a frame larger than this. */
#define KEPT_TEXT_BYTES (256 * RJ_KIB)
/* A peer with this much unsent gets no more bulk replies for now. The last half of a pool is kept
 * for peers that are nearly up to date, so that slow readers cannot take it all. */
#define BACKLOG_BYTES (4 * RJ_MIB)
#define SCARCE_BACKLOG_BYTES (64 * RJ_KIB)
/* Past this overdraft, a station makes only small replies. */
#define MAX_OVERDRAFT_BYTES (8 * RJ_MIB)
#define SMALL_REPLY_BYTES (4 * RJ_KIB)

enum rj_err rj_station_init(struct rj_station *at, struct rj_plant *plant, unsigned number,
                            uint64_t pool_bytes)
{
    *at = (struct rj_station){
        .plant = plant,
        .broker = &plant->settings.broker,
        .catalog = rj_store_catalog(plant->store),
        .dispatcher_count = plant->dispatcher_count,
        .number = number,
        .text = rj_builder_growing(),
    };
    return rj_pool_create(pool_bytes, &at->pool);
}

void rj_station_fini(struct rj_station *at)
{
    rj_builder_fini(&at->text);
    if (at->pool != NULL) {
        rj_pool_destroy(at->pool);
    }
}

struct rj_builder *rj_station_text(struct rj_station *at)
{
    if (at->text.capacity > KEPT_TEXT_BYTES) {
        rj_builder_fini(&at->text);
    }
    return rj_builder_reset(&at->text);
}

bool rj_station_is_stopping(const struct rj_station *at)
{
    return atomic_load_explicit(&at->plant->stopping, memory_order_relaxed);
}

unsigned rj_route_coordinator(const struct rj_station *at, const struct rj_request *req)
{
    (void)at;
    (void)req;
    return RJ_COORDINATOR;
}

unsigned rj_route_anywhere(const struct rj_station *at, const struct rj_request *req)
{
    return (unsigned)(req->peer->id / RJ_MAX_CORES % at->dispatcher_count);
}

bool rj_request_keep_frame(struct rj_request *req, struct rj_pool *pool)
{
    if (req->frame_copy != NULL || req->frame == NULL) {
        return true;
    }
    if ((req->frame_copy = rj_pool_overdraw(pool, req->frame_bytes)) == NULL) {
        return false;
    }
    req->frame = memcpy(req->frame_copy->data, req->frame, req->frame_bytes);
    if (req->peer->protocol->rebase != NULL) {
        req->peer->protocol->rebase(req);
    }
    return true;
}

static uint64_t reply_bytes(const struct rj_request *req)
{
    uint64_t bytes = 0;
    for (const struct rj_block *block = req->reply; block != NULL; block = block->next) {
        bytes += block->end - block->start;
    }
    return bytes;
}

static void release_reply(struct rj_request *req)
{
    for (struct rj_block *block; (block = req->reply) != NULL;) {
        req->reply = block->next;
        rj_block_release(block);
    }
}

void rj_request_drop_reply(struct rj_request *req)
{
    if (req->bulk) {
        req->bulk = false;
        atomic_fetch_sub_explicit(&req->peer->unsent_bytes, reply_bytes(req), memory_order_relaxed);
    }
    release_reply(req);
    req->encode = NULL;
}

void rj_request_set_reply(struct rj_station *at, struct rj_request *req, struct rj_slice frame)
{
    rj_request_drop_reply(req);
    if (!req->oneway && (req->reply = rj_pool_overdraw(at->pool, frame.len)) != NULL) {
        memcpy(req->reply->data, frame.data, frame.len);
        req->reply->end = (uint32_t)frame.len;
    }
}

bool rj_station_can_reply(struct rj_station *at, size_t bytes)
{
    if (bytes <= SMALL_REPLY_BYTES || rj_pool_overdraft_bytes(at->pool) <= MAX_OVERDRAFT_BYTES) {
        return true;
    }
    rj_plant_note_hunger(at->plant, at->now);
    return false;
}

struct rj_block *rj_request_take_bulk(struct rj_station *at, struct rj_request *req, size_t bytes,
                                      enum rj_verdict *verdict)
{
    bool scarce = rj_pool_used_bytes(at->pool) > rj_plant_reply_bytes(at->plant) / 2;
    uint64_t backlog_bytes = scarce ? SCARCE_BACKLOG_BYTES : BACKLOG_BYTES;
    if (atomic_load_explicit(&req->peer->unsent_bytes, memory_order_relaxed) >= backlog_bytes) {
        req->hold_above_bytes = backlog_bytes / 2;
        *verdict = RJ_HOLD;
        return NULL;
    }
    struct rj_block *block = rj_pool_take(at->pool, bytes);
    if (block == NULL) {
        rj_plant_note_hunger(at->plant, at->now);
        *verdict = RJ_RETRY;
    }
    return block;
}

void rj_request_set_bulk_reply(struct rj_request *req, struct rj_block *block)
{
    rj_request_drop_reply(req);
    req->reply = block;
    req->bulk = true;
    atomic_fetch_add_explicit(&req->peer->unsent_bytes, reply_bytes(req), memory_order_relaxed);
}

void rj_request_clear(struct rj_request *req)
{
    if (RJ_UNLIKELY(req->cleanup != NULL)) {
        req->cleanup(req);
        req->cleanup = NULL;
    }
    if (RJ_UNLIKELY(req->reply != NULL || req->frame_copy != NULL || req->scratch != NULL)) {
        release_reply(req);
        rj_block_release(req->frame_copy);
        rj_block_release(req->scratch);
        req->frame_copy = req->scratch = NULL;
    }
}
