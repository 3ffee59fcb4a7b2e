/* The pieces of the log, all of one size, in a reader's cache. The least recently used goes first,
 * but never one that the current round has touched. Thread: the shard's. */
#pragma once
#include "store/base/map.h"
#include "store/log/read_queue.h"

struct rj_reader;

struct rj_piece {
    struct rj_map_node node; /* Keyed by position, unless it is RJ_PIECE_EMPTY. */
    TAILQ_ENTRY(rj_piece) age;
    enum {
        RJ_PIECE_EMPTY,
        RJ_PIECE_READING,
        RJ_PIECE_READY,
        RJ_PIECE_FAILED,
        /* A caller has been told that it failed. So are the others of that round, since the first
         * may only have been reading ahead. After that it is read again. */
        RJ_PIECE_BLAMED,
    } state;
    bool dense;     /* It is large, and enough of it was wanted to pay for that. */
    bool ahead;     /* It was read before anyone wanted it, and nobody has yet. */
    uint64_t parts; /* Those wanted, until it is dense. */
    uint64_t round; /* In which it was last touched. */
    uint64_t end;   /* What follows was not durable when it was read. */
    uint8_t *data;
    struct rj_reader *reader;
    struct rj_segment_read read;
};

struct rj_shelf {
    uint64_t piece_bytes;
    size_t capacity;
    size_t count; /* Pieces are set up when first needed. */
    struct rj_piece *pieces;
    uint8_t *memory;
    struct rj_map by_position;
    TAILQ_HEAD(, rj_piece) oldest_first;
    struct rj_piece *latest;
    size_t ahead_count;
};

/* False without memory. `fini` accepts that, and a zeroed shelf. */
RJ_MUST_USE bool rj_shelf_init(struct rj_shelf *shelf, uint64_t piece_bytes, uint64_t bytes);
void rj_shelf_fini(struct rj_shelf *shelf);

/* An empty piece for `position`, or NULL if all are in use. */
struct rj_piece *rj_shelf_take(struct rj_shelf *shelf, uint64_t position, uint64_t round);
/* Empties a piece that is not being read. Its memory is the next to be used. */
void rj_shelf_forget(struct rj_shelf *shelf, struct rj_piece *piece);

static inline void rj_shelf_set_ahead(struct rj_shelf *shelf, struct rj_piece *piece, bool ahead)
{
    shelf->ahead_count += (size_t)ahead - piece->ahead;
    piece->ahead = ahead;
}

static inline struct rj_piece *rj_shelf_find(struct rj_shelf *shelf, uint64_t position)
{
    position = rj_align_down(position, shelf->piece_bytes);
    struct rj_piece *piece = shelf->latest;
    if (piece == NULL || piece->state == RJ_PIECE_EMPTY || piece->node.key != position) {
        piece = (struct rj_piece *)rj_map_find(&shelf->by_position, position);
    }
    return piece;
}

static inline void rj_shelf_touch(struct rj_shelf *shelf, struct rj_piece *piece, uint64_t round)
{
    shelf->latest = piece;
    if (piece->round != round) {
        piece->round = round;
        TAILQ_REMOVE(&shelf->oldest_first, piece, age);
        TAILQ_INSERT_TAIL(&shelf->oldest_first, piece, age);
    }
}
