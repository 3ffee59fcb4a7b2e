/* The memos that a leader and a follower exchange, and their passage through a pipe. A memo is a
 * header and a body. Thread: that of the link's end. */
#pragma once
#include "codec/base/builder.h"
#include "store/replica/pipe.h"
#include "store/settings.h"

#define RJ_WIRE_VERSION 1
#define RJ_MEMO_HEADER_BYTES 32
/* Either end speaks at least this often. */
#define RJ_BEAT_NS (100 * RJ_NS_PER_MS)
#define RJ_DECREE_PART_BYTES (256 * RJ_KIB)
#define RJ_PIECE_BYTES RJ_MIB

/* Each with the meaning of `a`, `b` and `c`, and then its body. The numbers are sent. */
enum rj_memo_kind {
    /* From the follower. */
    RJ_MEMO_HELLO = 1, /* Its id, its log's end or 0 for a copy, its group or 0. Its lineage. */
    RJ_MEMO_ACK = 2,   /* How much it has on disk. */
    /* From the leader. */
    RJ_MEMO_WELCOME = 3, /* Where the flushes will start. Its lineage. */
    RJ_MEMO_FLUSHES = 4, /* Position, the committed mark. Whole flushes, end to end. */
    RJ_MEMO_BEAT = 5,   /* 1 if it cannot commit, the committed mark. Pairs of an id and its lag. */
    RJ_MEMO_DECREE = 6, /* Kind, whole size, the position that it needs. The next part of it. */
    RJ_MEMO_COPY = 7,   /* Its group, the size of its segments. Its lineage. */
    RJ_MEMO_PIECE = 8,  /* Position. Blocks of a segment, for a copy. */
    RJ_MEMO_COPIED = 9, /* Where the copy's log ends. */
};

struct rj_memo {
    enum rj_memo_kind kind;
    uint32_t bytes; /* Of the body. */
    uint64_t a;
    uint64_t b;
    uint64_t c;
};

/* How far each follower is behind its leader. */
struct rj_lags {
    size_t count;
    struct rj_lag {
        uint64_t id;
        uint64_t bytes;
    } items[RJ_MAX_REPLICAS];
};

struct rj_wire {
    struct rj_pipe *pipe;
    uint64_t patience_ns;
    uint64_t heard_ns;
    uint64_t beat_ns; /* When the owner is next due to show that it lives. */

    struct rj_memo memo; /* The one that is coming in, once its header has. */
    uint8_t header[RJ_MEMO_HEADER_BYTES];
    uint64_t received;
    struct rj_builder body;

    struct rj_builder out;
    size_t out_at;
    uint64_t bulk_bytes; /* Of the outgoing body, which follow `out` and are yet to be sent. */
};

/* Borrows `pipe`. */
void rj_wire_init(struct rj_wire *wire, struct rj_pipe *pipe, uint64_t patience_ns,
                  uint64_t now_ns);
void rj_wire_fini(struct rj_wire *wire);

/* These three give RJ_ERR_WAIT until what they ask for has come, and RJ_ERR_TIMEOUT if nothing has
 * for too long. After the header, `memo` is set, and one of the others must take the body. */
RJ_MUST_USE enum rj_err rj_wire_receive_header(struct rj_wire *wire, uint64_t now_ns);
/* `to` is the same in each call for one memo. */
RJ_MUST_USE enum rj_err rj_wire_receive_into(struct rj_wire *wire, uint8_t *to, uint64_t now_ns);
/* For a body no larger than a part of a decree, which is valid until the next call. */
RJ_MUST_USE enum rj_err rj_wire_receive_body(struct rj_wire *wire, struct rj_slice *out,
                                             uint64_t now_ns);

static inline bool rj_wire_is_sending(const struct rj_wire *wire)
{
    return wire->out.len > 0 || wire->bulk_bytes > 0;
}

/* Both need a wire that is not sending. This copies the body. */
void rj_wire_post(struct rj_wire *wire, struct rj_memo memo, struct rj_slice body);
/* The `bytes` of the body stay the caller's, who hands each rj_wire_send what is left of them. */
void rj_wire_post_bulk(struct rj_wire *wire, struct rj_memo memo);
/* RJ_ERR_WAIT while some of the memo is left. */
RJ_MUST_USE enum rj_err rj_wire_send(struct rj_wire *wire, const uint8_t *bulk);

/* True once for each RJ_BEAT_NS. */
bool rj_wire_take_beat(struct rj_wire *wire, uint64_t now_ns);
uint64_t rj_wire_deadline_ns(const struct rj_wire *wire);
