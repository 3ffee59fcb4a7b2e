/* Remembers which timers are recalled until they fall due: one bit each, in words of 64 timers that
 * were set one after another. */
#include <stdlib.h>

#include "codec/base/siphash.h"
#include "store/shard/internal.h"

enum {
    WORD_BITS = 64,
    WORD_BYTES = 128, /* With the allocator's and the map's share. */
    MAX_RESTATED_IN_FLIGHT = 256,
};

struct word {
    struct rj_map_node node; /* Keyed by its first timer's id. */
    uint64_t bits;           /* The newest, which may not be committed yet. */
    uint64_t committed;
    uint64_t logged_at; /* RJ_NEVER before anything is committed. */
    uint64_t written_at;
};

static struct word *find(const struct rj_shard *shard, uint64_t id)
{
    return (struct word *)rj_map_find(&shard->clockwork.recalls, id - id % WORD_BITS);
}

static struct word *add(struct rj_shard *shard, uint64_t id)
{
    struct word *word = rj_map_obtain(&shard->clockwork.recalls, id - id % WORD_BITS, sizeof *word);
    if (word != NULL) {
        word->logged_at = RJ_NEVER;
        rj_counter_add(&shard->index_bytes, WORD_BYTES);
    }
    return word;
}

static void drop(struct rj_shard *shard, struct word *word)
{
    rj_map_remove(&shard->clockwork.recalls, &word->node);
    rj_counter_add(&shard->index_bytes, -(uint64_t)WORD_BYTES);
    free(word);
}

void rj_recalls_fini(struct rj_map *recalls)
{
    for (struct rj_map_node *node; (node = recalls->first) != NULL;) {
        rj_map_remove(recalls, node);
        free(node);
    }
}

static uint64_t bit_of(uint64_t id)
{
    return UINT64_C(1) << id % WORD_BITS;
}

bool rj_shard_is_recalled(const struct rj_shard *shard, uint64_t id)
{
    const struct word *word = find(shard, id);
    return word != NULL && (word->bits & bit_of(id)) != 0;
}

static struct rj_entry entry_of(const struct word *word, uint64_t bits, uint8_t payload[8])
{
    rj_store_le64(payload, bits);
    return (struct rj_entry){
        .kind = RJ_ENTRY_RECALLS,
        .position = word->logged_at,
        .key = rj_timer_id_key(word->node.key),
        .offset = word->node.key,
        .payload = rj_slice_of(payload, 8),
    };
}

static void write_word(struct rj_shard *shard, struct word *word)
{
    uint8_t payload[8];
    struct rj_entry entry = entry_of(word, word->bits, payload);
    rj_shard_write(shard, &entry);
    word->written_at = entry.position;
}

void rj_shard_forget_recall(struct rj_shard *shard, uint64_t id)
{
    struct word *word = find(shard, id);
    word->bits &= ~bit_of(id);
    write_word(shard, word);
    rj_counter_add(&shard->timers_pending, 1); /* It stopped counting when it was recalled. */
}

enum rj_err rj_shard_apply_recalls(struct rj_shard *shard, const struct rj_entry *entry)
{
    if (entry->payload.len != 8) {
        return RJ_ERR_MALFORMED;
    }
    struct word *word = find(shard, entry->offset);
    if (word == NULL && (word = add(shard, entry->offset)) == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    word->committed = rj_load_le64(entry->payload.data);
    word->logged_at = entry->position;
    if (word->written_at <= entry->position) {
        word->bits = word->committed;
        if (word->bits == 0) {
            drop(shard, word);
            return RJ_OK;
        }
    }
    rj_map_remove(&shard->clockwork.recalls, &word->node);
    enum rj_err err = rj_map_add(&shard->clockwork.recalls, &word->node);
    if (err != RJ_OK) {
        free(word);
    }
    return err;
}

void rj_shard_save_recalls(struct rj_shard *shard)
{
    for (const struct rj_map_node *node = shard->clockwork.recalls.first; node != NULL;
         node = rj_map_next(node)) {
        const struct word *word = (const struct word *)node;
        if (word->committed != 0) {
            uint8_t payload[8];
            struct rj_entry entry = entry_of(word, word->committed, payload);
            rj_entry_put(&shard->checkpoint, &entry, shard->log->salt);
        }
    }
}

static int compare_ages(const struct rj_map_node *a, const struct rj_map_node *b)
{
    uint64_t left = ((const struct word *)a)->logged_at;
    uint64_t right = ((const struct word *)b)->logged_at;
    return (left > right) - (left < right);
}

uint64_t rj_shard_resume_recalls(struct rj_shard *shard)
{
    /* A checkpoint may hold the recalls of more shards than there are now. */
    HASH_SORT(shard->clockwork.recalls.first, compare_ages);
    uint64_t count = 0;
    struct rj_map_node *next = NULL;
    for (struct rj_map_node *node = shard->clockwork.recalls.first; node != NULL; node = next) {
        struct word *word = (struct word *)node;
        next = rj_map_next(node);
        if (word->logged_at < shard->commons->trimmed) {
            drop(shard, word); /* A remnant in a thinned segment. */
        } else {
            count += (uint64_t)__builtin_popcountll(word->bits);
        }
    }
    return count;
}

bool rj_shard_restate_recalls(struct rj_shard *shard)
{
    uint64_t cut = shard->commons->order.cut;
    unsigned count = 0;
    for (struct word *word = (struct word *)shard->clockwork.recalls.first;
         word != NULL && word->logged_at < cut && count++ < MAX_RESTATED_IN_FLIGHT;
         word = (struct word *)rj_map_next(&word->node)) {
        if (word->written_at < cut) {
            enum rj_err err = rj_shard_reserve(shard, RJ_TIER_UPKEEP, RJ_RECALLS_SPAN);
            if (err != RJ_OK) {
                rj_shard_retry_later(shard, err);
                break;
            }
            write_word(shard, word);
            rj_shard_finish(shard);
        }
    }
    return count == 0;
}

/* Its low 16 bits tell in which run the timer was set. */
static uint64_t seal(const struct rj_shard *shard, const struct rj_ticket *ticket,
                     uint64_t topic_id, uint64_t deliver_at_ms, uint16_t run)
{
    const uint64_t words[] = {ticket->id, ticket->due_ms, topic_id, deliver_at_ms, run};
    return rj_siphash(shard->log->salt, ~shard->log->salt, words, RJ_COUNT_OF(words)) << 16 | run;
}

uint64_t rj_shard_due_ms(const struct rj_shard *shard, const struct rj_draft *draft)
{
    return rj_shard_running_ms(shard) + draft->delay_ms -
           rj_min(draft->delay_ms, shard->now.wall_ms);
}

struct rj_ticket rj_shard_ticket(const struct rj_shard *shard, const struct rj_draft *draft,
                                 uint64_t timer_key, uint64_t offset, uint64_t due_ms)
{
    struct rj_ticket ticket = {.id = rj_timer_id(timer_key, offset), .due_ms = due_ms};
    ticket.seal = seal(shard, &ticket, rj_key_topic(draft->queue_key), draft->delay_ms,
                       (uint16_t)shard->log->run);
    return ticket;
}

uint64_t rj_ticket_key(const struct rj_ticket *ticket)
{
    return rj_timer_id_key(ticket->id);
}

enum rj_err rj_shard_recall(struct rj_shard *shard, const struct rj_ticket *ticket,
                            uint64_t topic_id, uint64_t deliver_at_ms)
{
    uint16_t run = (uint16_t)ticket->seal;
    if (ticket->seal != seal(shard, ticket, topic_id, deliver_at_ms, run)) {
        return RJ_ERR_INVALID;
    }
    uint64_t due_ms = rj_shard_earliest_due_ms(shard, rj_key_lane(rj_ticket_key(ticket)), run,
                                               ticket->due_ms, deliver_at_ms);
    /* Either clock may have made it due. */
    if (shard->now.wall_ms >= deliver_at_ms || rj_shard_running_ms(shard) >= due_ms) {
        return RJ_ERR_TIMEOUT;
    }
    if (rj_shard_is_recalled(shard, ticket->id)) {
        return RJ_OK;
    }
    struct word *word = find(shard, ticket->id);
    bool is_new = word == NULL;
    if (is_new && rj_map_count(&shard->clockwork.recalls) * WORD_BYTES >=
                      shard->commons->settings.index_bytes / 2) {
        return RJ_ERR_FULL;
    }
    if (is_new && (word = add(shard, ticket->id)) == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    enum rj_err err = rj_shard_reserve(shard, RJ_TIER_STATE, RJ_RECALLS_SPAN);
    if (err == RJ_OK) {
        word->bits |= bit_of(ticket->id);
        write_word(shard, word);
        rj_shard_finish(shard);
        rj_counter_add(&shard->timers_pending, -UINT64_C(1));
        rj_counter_add(&shard->timers_recalled, 1);
    } else if (is_new) {
        drop(shard, word);
    }
    return rj_shard_answer_caller(shard, err);
}
