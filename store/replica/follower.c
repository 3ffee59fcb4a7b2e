#include "store/replica/follower.h"

#include "store/replica/decrees.h"

#define MEMOS_PER_STEP 16
/* Housekeeping does not announce a new segment. */
#define RETRY_AFTER_NS RJ_NS_PER_MS

void rj_follower_destroy(struct rj_follower *follower)
{
    follower->ways->destroy(follower);
}

void rj_follower_link(struct rj_follower *follower, struct rj_pipe *pipe, uint64_t patience_ns,
                      uint64_t now_ns)
{
    rj_wire_init(&follower->wire, pipe, patience_ns, now_ns);
    follower->parts = rj_builder_growing();
    follower->told_ack = 0;
    follower->said_hello = follower->is_backed_up = false;
}

void rj_follower_unlink(struct rj_follower *follower)
{
    rj_wire_fini(&follower->wire);
    rj_builder_fini(&follower->parts);
    follower->wire.pipe = NULL;
    follower->is_welcome = follower->leader_stalls = false;
    follower->lags.count = 0;
}

enum rj_err rj_follower_read_lineage(const struct rj_follower *follower, struct rj_slice body,
                                     struct rj_lineage *out)
{
    struct rj_cursor cur = rj_cursor_over(body);
    rj_lineage_take(&cur, out);
    if (rj_cursor_finish(&cur) != RJ_OK || out->count == 0) {
        return RJ_ERR_MALFORMED;
    }
    bool is_stale =
        rj_lineage_epoch(out) < rj_lineage_epoch(&follower->replica->membership.lineage);
    return is_stale ? RJ_ERR_NOT_LEADER : RJ_OK;
}

static enum rj_err take_beat(struct rj_follower *follower, const struct rj_memo *memo,
                             struct rj_slice body)
{
    struct rj_lags *lags = &follower->lags;
    struct rj_cursor cur = rj_cursor_over(body);
    for (lags->count = 0; cur.rest.len > 0 && lags->count < RJ_MAX_REPLICAS; lags->count++) {
        lags->items[lags->count].id = rj_cursor_le64(&cur);
        lags->items[lags->count].bytes = rj_cursor_le64(&cur);
    }
    follower->leader_stalls = memo->a != 0;
    follower->replica->committed = rj_max(follower->replica->committed, memo->b);
    return rj_cursor_finish(&cur);
}

static enum rj_err receive_memo(struct rj_follower *follower, uint64_t now_ns)
{
    struct rj_wire *wire = &follower->wire;
    const struct rj_memo *memo = &wire->memo;
    enum rj_err err = rj_wire_receive_header(wire, now_ns);
    if (err != RJ_OK) {
        return err;
    }
    if (!follower->is_welcome && memo->kind != RJ_MEMO_WELCOME && memo->kind != RJ_MEMO_COPY) {
        return RJ_ERR_MALFORMED;
    }
    if (memo->kind == RJ_MEMO_FLUSHES || memo->kind == RJ_MEMO_PIECE) {
        uint8_t *place = NULL;
        err = follower->ways->place(follower, &place);
        follower->is_backed_up = err == RJ_ERR_WAIT;
        wire->heard_ns = follower->is_backed_up ? now_ns : wire->heard_ns;
        if (err == RJ_OK && (err = rj_wire_receive_into(wire, place, now_ns)) == RJ_OK) {
            err = follower->ways->take(follower, memo, rj_slice_of(place, memo->bytes));
        }
        return err;
    }
    struct rj_slice body;
    bool whole = false;
    if ((err = rj_wire_receive_body(wire, &body, now_ns)) != RJ_OK) {
        return err;
    }
    switch (memo->kind) {
    case RJ_MEMO_BEAT:
        return take_beat(follower, memo, body);
    case RJ_MEMO_DECREE:
        err = rj_decree_gather(&follower->parts, memo, body, &whole);
        return err == RJ_OK && whole ? follower->ways->deliver(follower, memo) : err;
    default:
        return follower->ways->take(follower, memo, body);
    }
}

static void post_hello(struct rj_follower *follower)
{
    const struct rj_membership *membership = &follower->replica->membership;
    uint8_t bytes[RJ_MAX_LINEAGE_BYTES];
    struct rj_builder body = rj_builder_over(bytes, sizeof bytes);
    rj_lineage_put(&membership->lineage, &body);
    struct rj_memo memo = {RJ_MEMO_HELLO, 0, rj_replica_id(follower->replica), follower->ack,
                           membership->group_id};
    rj_wire_post(&follower->wire, memo, rj_builder_slice(&body));
    follower->said_hello = true;
}

static enum rj_err speak(struct rj_follower *follower, uint64_t now_ns)
{
    struct rj_wire *wire = &follower->wire;
    enum rj_err err = rj_wire_send(wire, NULL);
    if (err != RJ_OK) {
        return err == RJ_ERR_WAIT ? RJ_OK : err;
    }
    bool beats = rj_wire_take_beat(wire, now_ns);
    if (!follower->said_hello) {
        post_hello(follower);
    } else if (follower->is_welcome && (beats || follower->ack != follower->told_ack)) {
        follower->told_ack = follower->ack;
        rj_wire_post(wire, (struct rj_memo){.kind = RJ_MEMO_ACK, .a = follower->ack},
                     (struct rj_slice){0});
    }
    err = rj_wire_send(wire, NULL);
    return err == RJ_ERR_WAIT ? RJ_OK : err;
}

enum rj_err rj_follower_step(struct rj_follower *follower, uint64_t now_ns)
{
    enum rj_err err = follower->ways->settle != NULL ? follower->ways->settle(follower) : RJ_OK;
    if (err == RJ_OK) {
        err = speak(follower, now_ns);
    }
    for (unsigned i = 0; err == RJ_OK && i < MEMOS_PER_STEP; i++) {
        bool was_welcome = follower->is_welcome;
        err = receive_memo(follower, now_ns);
        if (err == RJ_OK && !was_welcome) {
            break; /* The leader waits for the first word of how much it has. */
        }
    }
    return err;
}

uint64_t rj_follower_deadline_ns(const struct rj_follower *follower, uint64_t now_ns)
{
    return rj_min(rj_wire_deadline_ns(&follower->wire),
                  follower->is_backed_up ? now_ns + RETRY_AFTER_NS : RJ_NEVER);
}
