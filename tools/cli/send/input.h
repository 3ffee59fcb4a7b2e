/* Cuts a file or a pipe into messages, without waiting for more of it than one message. */
#pragma once
#include "codec/base/builder.h"

/* No broker takes more. A longer piece is skipped, not held. */
#define RJ_INPUT_MAX_BYTES (16 * RJ_MIB)

enum rj_cut {
    RJ_CUT_LINES, /* At LF or CRLF, after any byte-order mark. */
    RJ_CUT_ZEROS,
    RJ_CUT_NOWHERE,
};

/* Starts zeroed, but for the first two members. */
struct rj_input {
    int file;
    enum rj_cut cut;
    uint64_t number; /* Of the last piece that was taken, from 1. */
    uint64_t read_bytes;

    struct rj_builder buffer;
    size_t start;    /* Of what has not been taken. */
    size_t searched; /* No piece ends before this. */
    bool overlong;
    bool ended;
};

enum rj_piece {
    RJ_PIECE_TAKEN,
    RJ_PIECE_TOO_LONG,
    RJ_PIECE_NEEDS_MORE,
    RJ_PIECE_END,
};

/* `*piece` may be empty, and is valid until the next rj_input_fill. */
enum rj_piece rj_input_take(struct rj_input *input, struct rj_slice *piece);
/* Reads once. Gives 0, EAGAIN if nothing came in time or a signal did, or why it failed. */
int rj_input_fill(struct rj_input *input, int timeout_ms);
/* The file stays open. */
void rj_input_fini(struct rj_input *input);
