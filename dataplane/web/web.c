/* The web transport's life and its step. */
#include <stdlib.h>

#include "dataplane/web/internal.h"

enum {
    BURST = 256
};

#define INSPECT_EVERY_NS (250 * RJ_NS_PER_MS)
/* Up to this size a block is had whatever the budget, so that large ones cannot stall it. */
#define SMALL_BYTES (64 * RJ_KIB)
/* Past this overdraft, that holds only for an ordinary request's head. */
#define MAX_OVERDRAFT_BYTES (16 * RJ_MIB)
#define SCARCE_SMALL_BYTES (2 * RJ_KIB)

size_t rj_web_window_bytes(struct rj_web *web)
{
    return rj_pool_overdraft_bytes(web->host.pool) == 0 ? RJ_WEB_WINDOW_BYTES : 1;
}

bool rj_web_gather(struct rj_web *web, struct rj_block **block, struct rj_slice bytes)
{
    struct rj_slice held = rj_block_bytes(*block);
    if (*block == NULL || (*block)->capacity - held.len < bytes.len) {
        size_t room = rj_max(held.len + bytes.len, 2 * held.len);
        bool scarce = rj_pool_overdraft_bytes(web->host.pool) > MAX_OVERDRAFT_BYTES;
        struct rj_block *larger = room <= (scarce ? SCARCE_SMALL_BYTES : SMALL_BYTES)
                                      ? rj_pool_overdraw(web->host.pool, room)
                                      : rj_pool_take(web->host.pool, room);
        if (larger == NULL) {
            return false;
        }
        (void)rj_slice_copy(larger->data, held);
        rj_block_release(*block);
        *block = larger;
    }
    (void)rj_slice_copy((*block)->data + held.len, bytes);
    (*block)->end = (uint32_t)(held.len + bytes.len);
    return true;
}

bool rj_web_post(struct rj_web *web, unsigned to, struct rj_web_note note)
{
    struct rj_web_note *copy = malloc(sizeof *copy);
    if (copy == NULL) {
        rj_block_release(note.text);
        return false;
    }
    *copy = note;
    copy->from = web->host.number;
    rj_inbox_post(&web->host.webs[to]->inbox, &copy->letter);
    return true;
}

void rj_web_note_destroy(struct rj_web_note *note)
{
    rj_block_release(note->text);
    free(note);
}

static void take_note(struct rj_web *web, struct rj_web_note *note)
{
    if (note->kind != RJ_WEB_NOTE_ANSWER) {
        rj_sessions_take(web, note);
        return;
    }
    struct rj_web_line *line = (struct rj_web_line *)rj_map_find(&web->lines, note->line_id);
    if (line != NULL && line->stage == RJ_LINE_WAITING) {
        rj_web_exchange_answer(line, note);
    }
    rj_web_note_destroy(note);
}

static void inspect(struct rj_web *web)
{
    for (struct rj_map_node *node = web->lines.first; node != NULL; node = rj_map_next(node)) {
        rj_web_line_inspect((struct rj_web_line *)node);
    }
    rj_sessions_inspect(web);
    web->inspect_at_ns = web->now_ns + INSPECT_EVERY_NS;
}

static unsigned step(struct rj_transport *transport, uint64_t now_ns)
{
    struct rj_web *web = RJ_CONTAINER_OF(transport, struct rj_web, transport);
    unsigned work = 0;
    web->now_ns = now_ns;
    for (struct rj_letter *letter = rj_inbox_take(&web->inbox); letter != NULL; work++) {
        struct rj_web_note *note = RJ_CONTAINER_OF(letter, struct rj_web_note, letter);
        letter = letter->next;
        take_note(web, note);
    }
    for (struct rj_web_channel *channel;
         work < BURST && (channel = TAILQ_FIRST(&web->stirred)) != NULL; work++) {
        TAILQ_REMOVE(&web->stirred, channel, link);
        channel->stirred = false;
        channel->serve(channel);
    }
    if (now_ns >= web->inspect_at_ns) {
        inspect(web);
    }
    return work;
}

static uint64_t prepare_sleep(struct rj_transport *transport, uint64_t now_ns)
{
    const struct rj_web *web = RJ_CONTAINER_OF(transport, struct rj_web, transport);
    if (!TAILQ_EMPTY(&web->stirred)) {
        return now_ns;
    }
    return rj_web_is_empty(web) ? RJ_NEVER : web->inspect_at_ns;
}

enum rj_err rj_web_create(const struct rj_web_host *host, struct rj_web **out)
{
    struct rj_web *web = aligned_alloc(RJ_CACHE_LINE_BYTES, sizeof *web);
    if (web == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    *web = (struct rj_web){
        .inbox.bell = host->bell,
        .transport = rj_web_channel_calls,
        .host = *host,
        .frame = rj_builder_growing(),
        .mended = rj_builder_growing(),
        .text = rj_builder_growing(),
    };
    web->transport.step = step;
    web->transport.prepare_sleep = prepare_sleep;
    TAILQ_INIT(&web->stirred);
    *out = web;
    return RJ_OK;
}

void rj_web_abandon(struct rj_web *web)
{
    for (struct rj_letter *letter = web != NULL ? rj_inbox_take(&web->inbox) : NULL;
         letter != NULL;) {
        struct rj_web_note *note = RJ_CONTAINER_OF(letter, struct rj_web_note, letter);
        letter = letter->next;
        rj_web_note_destroy(note);
    }
}

void rj_web_destroy(struct rj_web *web)
{
    if (web != NULL) {
        rj_builder_fini(&web->frame);
        rj_builder_fini(&web->mended);
        rj_builder_fini(&web->text);
        free(web);
    }
}

struct rj_transport *rj_web_transport(struct rj_web *web)
{
    return &web->transport;
}

void rj_web_stop(struct rj_web *web)
{
    web->stopping = true;
    web->inspect_at_ns = 0;
}

void rj_web_cut(struct rj_web *web)
{
    for (struct rj_map_node *node = web->lines.first; node != NULL; node = rj_map_next(node)) {
        rj_web_line_close((struct rj_web_line *)node);
    }
    web->inspect_at_ns = 0;
}

bool rj_web_is_empty(const struct rj_web *web)
{
    return web->lines.first == NULL && web->sessions.first == NULL;
}
