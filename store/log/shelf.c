#include "store/log/shelf.h"

#include <stdlib.h>

#include "store/os/region.h"

bool rj_shelf_init(struct rj_shelf *shelf, uint64_t piece_bytes, uint64_t bytes)
{
    shelf->piece_bytes = piece_bytes;
    shelf->capacity = bytes / piece_bytes;
    shelf->pieces = calloc(shelf->capacity, sizeof *shelf->pieces);
    shelf->memory = rj_region_map(shelf->capacity * piece_bytes, true);
    TAILQ_INIT(&shelf->oldest_first);
    return shelf->pieces != NULL && shelf->memory != NULL;
}

void rj_shelf_fini(struct rj_shelf *shelf)
{
    while (shelf->by_position.first != NULL) {
        rj_map_remove(&shelf->by_position, shelf->by_position.first);
    }
    if (shelf->memory != NULL) {
        rj_region_unmap(shelf->memory, shelf->capacity * shelf->piece_bytes);
    }
    free(shelf->pieces);
}

void rj_shelf_forget(struct rj_shelf *shelf, struct rj_piece *piece)
{
    rj_shelf_set_ahead(shelf, piece, false);
    piece->round = 0;
    TAILQ_REMOVE(&shelf->oldest_first, piece, age);
    TAILQ_INSERT_HEAD(&shelf->oldest_first, piece, age);
    if (piece->state != RJ_PIECE_EMPTY) {
        rj_map_remove(&shelf->by_position, &piece->node);
        piece->state = RJ_PIECE_EMPTY;
    }
}

struct rj_piece *rj_shelf_take(struct rj_shelf *shelf, uint64_t position, uint64_t round)
{
    /* One that was read before the log had filled it is read again, unless this round uses it. */
    struct rj_piece *partial = rj_shelf_find(shelf, position);
    if (partial != NULL && partial->round == round) {
        return NULL;
    }
    if (partial != NULL) {
        rj_shelf_forget(shelf, partial);
        return partial;
    }
    if (shelf->count < shelf->capacity) {
        struct rj_piece *piece = &shelf->pieces[shelf->count];
        piece->data = shelf->memory + shelf->count++ * shelf->piece_bytes;
        TAILQ_INSERT_HEAD(&shelf->oldest_first, piece, age);
        return piece;
    }
    struct rj_piece *piece = TAILQ_FIRST(&shelf->oldest_first);
    while (piece != NULL && piece->state == RJ_PIECE_READING) {
        piece = TAILQ_NEXT(piece, age);
    }
    if (piece == NULL || piece->round == round) {
        return NULL;
    }
    rj_shelf_forget(shelf, piece);
    return piece;
}
