#include "store/replica/relay.h"

#include <inttypes.h>

#include "store/internal.h"
#include "store/os/region.h"
#include "store/os/report.h"
#include "store/replica/convoy.h"
#include "store/replica/shipment.h"
#include "store/upkeep/checkpoint.h"

#define MEMOS_PER_STEP 16

struct rj_relay {
    const struct rj_membership *membership;
    struct rj_store *store;
    struct rj_log *log;
    struct rj_quorum *quorum;
    struct rj_tap *tap;
    struct rj_wire wire;
    enum {
        AWAITING_HELLO,
        STREAMING,
        SHIPPING,
        DISMISSED, /* The follower has been told to come back for a copy. */
    } phase;
    uint64_t id;
    uint64_t next; /* The first flush that is not yet posted. */

    /* The body that is being sent ends at `bulk_end`: in the log buffer, or else in `memory`. */
    uint64_t bulk_end;
    uint64_t memory_start; /* The position that `memory` starts with, or RJ_NEVER. */
    uint8_t *memory;       /* RJ_MAX_WINDOW_BYTES, of which little is usually touched. */

    struct rj_decree decrees[RJ_DECREE_KINDS];
    enum rj_decree_kind decree_kind; /* It is being sent while it has contents. */
    size_t decree_at;
    bool decree_has_turn;
    struct rj_shipment shipment;
};

enum rj_err rj_relay_create(const struct rj_replica *replica, struct rj_store *store,
                            struct rj_quorum *quorum, struct rj_pipe *pipe, uint64_t now_ns,
                            struct rj_relay **out)
{
    struct rj_relay *relay = calloc(1, sizeof *relay);
    if (relay == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    relay->membership = &replica->membership;
    relay->store = store;
    relay->log = &store->commons.log;
    relay->quorum = quorum;
    relay->tap = rj_quorum_take_tap(quorum);
    relay->memory = rj_region_map(RJ_MAX_WINDOW_BYTES, false);
    rj_wire_init(&relay->wire, pipe, quorum->patience_ns, now_ns);
    if (relay->tap == NULL || relay->memory == NULL) {
        enum rj_err err = relay->tap == NULL ? RJ_ERR_FULL : RJ_ERR_NO_MEMORY;
        rj_relay_destroy(relay);
        return err;
    }
    *out = relay;
    return RJ_OK;
}

void rj_relay_destroy(struct rj_relay *relay)
{
    if (relay->tap != NULL) {
        rj_quorum_return_tap(relay->quorum, relay->tap);
    }
    for (size_t kind = 0; kind < RJ_DECREE_KINDS; kind++) {
        rj_builder_fini(&relay->decrees[kind].contents);
    }
    rj_shipment_fini(&relay->shipment);
    rj_region_unmap(relay->memory, RJ_MAX_WINDOW_BYTES);
    rj_wire_fini(&relay->wire);
    free(relay);
}

struct rj_doorbell *rj_relay_bell(const struct rj_relay *relay)
{
    return relay->tap->user->bell;
}

const struct rj_wire *rj_relay_wire(const struct rj_relay *relay)
{
    return &relay->wire;
}

static void post_with_lineage(struct rj_relay *relay, struct rj_memo memo)
{
    uint8_t bytes[RJ_MAX_LINEAGE_BYTES];
    struct rj_builder body = rj_builder_over(bytes, sizeof bytes);
    rj_lineage_put(&relay->membership->lineage, &body);
    rj_wire_post(&relay->wire, memo, rj_builder_slice(&body));
}

static void post_copy(struct rj_relay *relay)
{
    post_with_lineage(relay, (struct rj_memo){.kind = RJ_MEMO_COPY,
                                              .a = relay->membership->group_id,
                                              .b = relay->log->segment_bytes});
}

static enum rj_err greet(struct rj_relay *relay, const struct rj_memo *hello, struct rj_slice body)
{
    const struct rj_membership *own = relay->membership;
    struct rj_lineage theirs;
    struct rj_cursor cur = rj_cursor_over(body);
    rj_lineage_take(&cur, &theirs);
    if (rj_cursor_finish(&cur) != RJ_OK || hello->a == 0 || hello->b % RJ_BLOCK_BYTES != 0) {
        return RJ_ERR_MALFORMED;
    }
    if (hello->c != own->group_id && (hello->c != 0 || hello->b > 0)) {
        return RJ_ERR_DENIED;
    }
    if (rj_lineage_epoch(&theirs) > rj_lineage_epoch(&own->lineage)) {
        return RJ_ERR_NOT_LEADER;
    }
    relay->id = hello->a;
    relay->next = rj_min(hello->b, rj_lineage_fork(&own->lineage, &theirs));
    if (relay->next > atomic_load(&relay->log->submitted)) {
        return RJ_ERR_MALFORMED;
    }
    if (relay->next > 0 && relay->next >= atomic_load(&relay->store->reclaimed)) {
        relay->phase = STREAMING;
        post_with_lineage(relay, (struct rj_memo){.kind = RJ_MEMO_WELCOME, .a = relay->next});
        return RJ_OK;
    }
    post_copy(relay);
    relay->phase = hello->b == 0 ? SHIPPING : DISMISSED;
    return hello->b == 0 ? rj_shipment_init(&relay->shipment, relay->store) : RJ_OK;
}

static enum rj_err listen(struct rj_relay *relay, uint64_t now_ns)
{
    const struct rj_memo *memo = &relay->wire.memo;
    enum rj_err err = RJ_OK;
    for (struct rj_slice body; err == RJ_OK;) {
        if ((err = rj_wire_receive_header(&relay->wire, now_ns)) != RJ_OK ||
            (err = rj_wire_receive_body(&relay->wire, &body, now_ns)) != RJ_OK) {
            break;
        }
        if (memo->kind != (relay->phase == AWAITING_HELLO ? RJ_MEMO_HELLO : RJ_MEMO_ACK)) {
            err = RJ_ERR_MALFORMED;
        } else if (relay->phase == AWAITING_HELLO) {
            err = greet(relay, memo, body);
        } else if (relay->phase == STREAMING && memo->a > relay->next) {
            err = RJ_ERR_INVALID;
        } else if (relay->phase == STREAMING) {
            rj_quorum_hear(relay->quorum, relay->tap, relay->id, memo->a, now_ns);
        }
    }
    return err == RJ_ERR_WAIT ? RJ_OK : err;
}

/* Posts the flushes that lie end to end at `at`, within `bytes`. False if there is none. */
static bool post_flushes(struct rj_relay *relay, const uint8_t *at, uint64_t bytes, bool checks)
{
    uint64_t start = relay->next;
    uint64_t taken = 0;
    struct rj_flush flush;
    while (relay->next == start + taken && taken < bytes &&
           rj_convoy_read_flush(relay->log, at + taken, relay->next, &flush) &&
           taken + rj_flush_bytes(&flush) <=
               (taken == 0 ? bytes : rj_min(bytes, rj_convoy_bytes(relay->log))) &&
           (!checks || rj_convoy_is_whole(at + taken, &flush))) {
        taken += rj_flush_bytes(&flush);
        relay->next = flush.next;
    }
    if (taken > 0) {
        relay->bulk_end = start + taken;
        rj_wire_post_bulk(&relay->wire, (struct rj_memo){.kind = RJ_MEMO_FLUSHES,
                                                         .bytes = (uint32_t)taken,
                                                         .a = start,
                                                         .b = rj_quorum_committed(relay->quorum)});
    }
    return taken > 0;
}

static enum rj_err read_log(struct rj_relay *relay, uint64_t start, uint64_t bytes)
{
    relay->memory_start = start;
    return rj_segment_read(relay->log->disk, relay->log->segment_bytes, start, relay->memory,
                           bytes);
}

static enum rj_err post_from_disk(struct rj_relay *relay)
{
    const struct rj_log *log = relay->log;
    uint64_t start = relay->next;
    uint64_t end = rj_min(atomic_load(&log->durable), rj_align_up(start + 1, log->segment_bytes));
    uint64_t bytes = rj_min(end - start, rj_convoy_bytes(log));
    struct rj_flush first;
    enum rj_err err = read_log(relay, start, bytes);
    if (err == RJ_OK && rj_convoy_read_flush(log, relay->memory, start, &first) &&
        rj_flush_bytes(&first) > bytes) {
        bytes = rj_flush_bytes(&first);
        err = read_log(relay, start, bytes);
    }
    if (err != RJ_OK && err != RJ_ERR_NOT_FOUND) {
        return err;
    }
    if (err != RJ_OK || !post_flushes(relay, relay->memory, bytes, true)) {
        if (start >= atomic_load(&relay->store->reclaimed)) {
            rj_report(RJ_ERROR,
                      "the log is damaged in the flush at position %" PRIu64
                      ", so a follower that lacks it must copy the store as it is",
                      start);
        }
        relay->phase = DISMISSED;
        post_copy(relay);
    }
    return RJ_OK;
}

static enum rj_err post_log(struct rj_relay *relay, uint64_t submitted)
{
    struct rj_log *log = relay->log;
    uint64_t start = relay->next;
    enum rj_err err = RJ_OK;
    bool buffered = start >= rj_log_pin(log, relay->tap->user);
    if (buffered) {
        uint64_t end = rj_min(submitted, rj_align_up(start + 1, log->lap_bytes));
        relay->memory_start = RJ_NEVER;
        /* The first position is the follower's word, and no flush need start there. */
        bool posted = post_flushes(relay, rj_log_at(log, start), end - start, false);
        err = posted ? RJ_OK : RJ_ERR_MALFORMED;
    }
    rj_log_unpin(relay->tap->user);
    return buffered ? err : post_from_disk(relay);
}

static void post_beat(struct rj_relay *relay)
{
    struct rj_lags lags;
    uint8_t bytes[sizeof lags.items];
    struct rj_builder body = rj_builder_over(bytes, sizeof bytes);
    bool stalls = rj_quorum_list_lags(relay->quorum, &lags) != RJ_FOOTING_FIRM;
    for (size_t i = 0; i < lags.count; i++) {
        rj_builder_le64(&body, lags.items[i].id);
        rj_builder_le64(&body, lags.items[i].bytes);
    }
    struct rj_memo memo = {
        .kind = RJ_MEMO_BEAT, .a = stalls, .b = rj_quorum_committed(relay->quorum)};
    rj_wire_post(&relay->wire, memo, rj_builder_slice(&body));
}

/* A decree that cannot be had is skipped: a follower only starts slower, or frees space later. */
static bool has_decree(struct rj_relay *relay)
{
    for (unsigned kind = 0;
         kind < RJ_DECREE_KINDS && relay->decrees[relay->decree_kind].contents.len == 0; kind++) {
        struct rj_decree *decree = &relay->decrees[kind];
        if (!rj_decrees_read(&relay->store->decrees, kind, relay->next, decree)) {
            continue;
        }
        relay->decree_kind = kind;
        if (kind == RJ_DECREE_CHECKPOINT) {
            if (rj_checkpoint_fetch(relay->log->disk, &decree->contents) != RJ_OK) {
                rj_builder_fini(&decree->contents);
            }
            decree->needs = atomic_load(&relay->log->durable); /* The file may be a newer one. */
        }
    }
    return relay->decrees[relay->decree_kind].contents.len > 0;
}

/* RJ_ERR_WAIT when there is nothing to say. */
static enum rj_err post_next(struct rj_relay *relay, uint64_t now_ns)
{
    bool beats = rj_wire_take_beat(&relay->wire, now_ns);
    if (relay->phase == AWAITING_HELLO || relay->phase == DISMISSED) {
        return RJ_ERR_WAIT;
    }
    if (beats) {
        post_beat(relay);
        return RJ_OK;
    }
    if (relay->phase == SHIPPING) {
        return rj_shipment_post_next(&relay->shipment, &relay->wire);
    }
    uint64_t submitted = atomic_load(&relay->log->submitted);
    relay->decree_has_turn = !relay->decree_has_turn || relay->next == submitted;
    if (relay->decree_has_turn && has_decree(relay)) {
        rj_decree_post_part(&relay->decrees[relay->decree_kind], relay->decree_kind,
                            &relay->decree_at, &relay->wire);
        return RJ_OK;
    }
    return relay->next < submitted ? post_log(relay, submitted) : RJ_ERR_WAIT;
}

/* The buffer is pinned only for the call, so a slow follower never holds it. */
static enum rj_err send_posted(struct rj_relay *relay)
{
    struct rj_wire *wire = &relay->wire;
    if (wire->bulk_bytes == 0) {
        return rj_wire_send(wire, NULL);
    }
    if (relay->phase == SHIPPING) {
        return rj_wire_send(wire, relay->shipment.piece_end - wire->bulk_bytes);
    }
    uint64_t from = relay->bulk_end - wire->bulk_bytes;
    if (relay->memory_start == RJ_NEVER) {
        bool buffered = from >= rj_log_pin(relay->log, relay->tap->user);
        enum rj_err err = buffered ? rj_wire_send(wire, rj_log_at(relay->log, from)) : RJ_OK;
        rj_log_unpin(relay->tap->user);
        uint64_t start = rj_align_down(from, RJ_BLOCK_BYTES);
        if (buffered || (err = read_log(relay, start, relay->bulk_end - start)) != RJ_OK) {
            return err;
        }
    }
    return rj_wire_send(wire, relay->memory + (from - relay->memory_start));
}

enum rj_err rj_relay_step(struct rj_relay *relay, uint64_t now_ns)
{
    enum rj_err err = atomic_load(&relay->log->failed) ? RJ_ERR_NOT_LEADER : listen(relay, now_ns);
    for (unsigned i = 0; err == RJ_OK && i < MEMOS_PER_STEP; i++) {
        if (rj_wire_is_sending(&relay->wire) || (err = post_next(relay, now_ns)) == RJ_OK) {
            err = send_posted(relay);
        }
    }
    return err;
}
