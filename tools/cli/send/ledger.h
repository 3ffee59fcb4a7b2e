/* Accounts for every message of `ramjet send`, and names those that failed. Thread: main. */
#pragma once
#include <stdio.h>

#include "tools/cli/output/document.h"
#include "tools/cli/output/outcome.h"
#include "tools/libramjet/ramjet.h"

/* Where messages come from. It outlasts the ledger. */
struct rj_source {
    const char *name;
    const char *unit; /* "line" and so on; NULL if all of it is one message. */
};

/* Starts zeroed, but for the first three members. */
struct rj_ledger {
    FILE *spool; /* Takes what failed, or is NULL. */
    uint8_t terminator;
    json_t *failures; /* {source, first, last, count, outcome, error} for each run of them. */

    int64_t sent;
    int64_t sent_bytes;
    int64_t failed;
    int64_t skipped;
    struct ramjet_receipt receipt; /* Of the latest. */
    enum rj_exit status;           /* Of the first failure. */

    /* The run of like failures that has not been printed yet. */
    const struct rj_source *source;
    uint64_t first;
    uint64_t last;
    int64_t count;
    struct ramjet_error error;
};

/* Calls come in the order of the input. */
void rj_ledger_note_sent(struct rj_ledger *ledger, size_t bytes);
void rj_ledger_note_failed(struct rj_ledger *ledger, const struct rj_source *source,
                           uint64_t number, struct rj_slice text, const struct ramjet_error *error);
/* Prints the run that is open. */
void rj_ledger_flush(struct rj_ledger *ledger);
/* The input from `number` on has not been read. */
void rj_ledger_note_unread(struct rj_ledger *ledger, const struct rj_source *source,
                           uint64_t number);
