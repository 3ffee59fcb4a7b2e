#include "store/replica/wire.h"

#include "codec/base/assert.h"
#include "codec/base/cursor.h"

void rj_wire_init(struct rj_wire *wire, struct rj_pipe *pipe, uint64_t patience_ns, uint64_t now_ns)
{
    *wire = (struct rj_wire){
        .pipe = pipe,
        .patience_ns = patience_ns,
        .heard_ns = now_ns,
        .beat_ns = now_ns + RJ_BEAT_NS,
        .body = rj_builder_growing(),
        .out = rj_builder_growing(),
    };
}

void rj_wire_fini(struct rj_wire *wire)
{
    rj_builder_fini(&wire->body);
    rj_builder_fini(&wire->out);
}

/* Receives the bytes of the memo from `start` to `end`, which belong at `to`. */
static enum rj_err receive(struct rj_wire *wire, uint8_t *to, uint64_t start, uint64_t end,
                           uint64_t now_ns)
{
    while (wire->received < end) {
        size_t count = 0;
        enum rj_err err = wire->pipe->receive(wire->pipe, to + (wire->received - start),
                                              end - wire->received, &count);
        if (err != RJ_OK) {
            return err;
        }
        if (count == 0) {
            return now_ns < wire->heard_ns + wire->patience_ns ? RJ_ERR_WAIT : RJ_ERR_TIMEOUT;
        }
        wire->received += count;
        wire->heard_ns = now_ns;
    }
    return RJ_OK;
}

enum rj_err rj_wire_receive_header(struct rj_wire *wire, uint64_t now_ns)
{
    enum rj_err err = receive(wire, wire->header, 0, RJ_MEMO_HEADER_BYTES, now_ns);
    if (err != RJ_OK) {
        return err;
    }
    struct rj_cursor cur = rj_cursor_over(rj_slice_of(wire->header, sizeof wire->header));
    uint16_t version = rj_cursor_le16(&cur);
    wire->memo.kind = (enum rj_memo_kind)rj_cursor_le16(&cur);
    wire->memo.bytes = rj_cursor_le32(&cur);
    wire->memo.a = rj_cursor_le64(&cur);
    wire->memo.b = rj_cursor_le64(&cur);
    wire->memo.c = rj_cursor_le64(&cur);
    return version == RJ_WIRE_VERSION ? RJ_OK : RJ_ERR_UNSUPPORTED;
}

enum rj_err rj_wire_receive_into(struct rj_wire *wire, uint8_t *to, uint64_t now_ns)
{
    enum rj_err err = receive(wire, to, RJ_MEMO_HEADER_BYTES,
                              (uint64_t)RJ_MEMO_HEADER_BYTES + wire->memo.bytes, now_ns);
    if (err == RJ_OK) {
        wire->received = 0;
    }
    return err;
}

enum rj_err rj_wire_receive_body(struct rj_wire *wire, struct rj_slice *out, uint64_t now_ns)
{
    uint32_t bytes = wire->memo.bytes;
    if (bytes > RJ_DECREE_PART_BYTES) {
        return RJ_ERR_TOO_LARGE;
    }
    if (bytes > wire->body.len && rj_builder_extend(&wire->body, bytes - wire->body.len) == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    *out = rj_slice_of(wire->body.data, bytes);
    return rj_wire_receive_into(wire, wire->body.data, now_ns);
}

void rj_wire_post_bulk(struct rj_wire *wire, struct rj_memo memo)
{
    RJ_ASSERT(!rj_wire_is_sending(wire));
    rj_builder_le16(&wire->out, RJ_WIRE_VERSION);
    rj_builder_le16(&wire->out, (uint16_t)memo.kind);
    rj_builder_le32(&wire->out, memo.bytes);
    rj_builder_le64(&wire->out, memo.a);
    rj_builder_le64(&wire->out, memo.b);
    rj_builder_le64(&wire->out, memo.c);
    wire->bulk_bytes = memo.bytes;
}

void rj_wire_post(struct rj_wire *wire, struct rj_memo memo, struct rj_slice body)
{
    memo.bytes = (uint32_t)body.len;
    rj_wire_post_bulk(wire, memo);
    rj_builder_put(&wire->out, body);
    wire->bulk_bytes = 0;
}

enum rj_err rj_wire_send(struct rj_wire *wire, const uint8_t *bulk)
{
    if (wire->out.failed) {
        return RJ_ERR_NO_MEMORY;
    }
    struct rj_slice head = rj_slice_after(rj_builder_slice(&wire->out), wire->out_at);
    struct rj_slice body = rj_slice_of(bulk, wire->bulk_bytes);
    while (head.len + body.len > 0) {
        size_t sent = 0;
        enum rj_err err = wire->pipe->send(wire->pipe, head, body, &sent);
        if (err != RJ_OK || sent == 0) {
            return err != RJ_OK ? err : RJ_ERR_WAIT;
        }
        size_t of_head = rj_min(sent, head.len);
        head = rj_slice_after(head, of_head);
        body = rj_slice_after(body, sent - of_head);
        wire->out_at += of_head;
        wire->bulk_bytes = body.len;
    }
    wire->out.len = wire->out_at = 0;
    return RJ_OK;
}

bool rj_wire_take_beat(struct rj_wire *wire, uint64_t now_ns)
{
    bool due = now_ns >= wire->beat_ns;
    wire->beat_ns = due ? now_ns + RJ_BEAT_NS : wire->beat_ns;
    return due;
}

uint64_t rj_wire_deadline_ns(const struct rj_wire *wire)
{
    return rj_min(wire->heard_ns + wire->patience_ns,
                  rj_wire_is_sending(wire) ? RJ_NEVER : wire->beat_ns);
}
