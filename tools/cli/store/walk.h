/* Runs the store's own recovery over a directory, on a disk that takes no writes. Thread: main. */
#pragma once
#include "store/log/recovery.h"
#include "tools/cli/output/document.h"
#include "tools/cli/output/outcome.h"

struct rj_walk {
    /* The caller's. `visit` returns false to end the walk, and may release scratch memory. */
    bool (*visit)(struct rj_walk *walk, const struct rj_entry *entry);
    const char *label; /* Of the progress bar. */

    /* Results. */
    struct rj_segments segments;
    struct rj_scan scan;
    json_t *damage;      /* {position, file, file_offset, length_bytes} for each range. */
    uint64_t end;        /* Where the log ends. */
    uint64_t trimmed;    /* Holes before this are retention's own. */
    uint64_t torn_bytes; /* Unfinished writes that the next start will erase. */

    /* The walk's own. */
    struct rj_disk disk;
    struct rj_disk *real;
    struct rj_replay replay;
    const char *checkpoint; /* The only one that the disk shows. */
    bool rejected;
    uint64_t first;
    uint64_t estimated_end;
    uint64_t next_progress;
};

/* Keeps any broker from starting there until rj_walk_close, which is due whatever happens.
 * These print their failures. */
enum rj_exit rj_walk_open(struct rj_walk *walk, const char *path);
void rj_walk_close(struct rj_walk *walk);

/* Visits each intact entry, from the start of the segment that holds `from`. */
enum rj_exit rj_walk_log(struct rj_walk *walk, uint64_t from);

/* Visits the entries of one checkpoint file, and sets the position up to which it reaches.
 * RJ_ERR_NOT_FOUND if it is absent, and RJ_ERR_DAMAGED if recovery would reject it. */
enum rj_err rj_walk_checkpoint(struct rj_walk *walk, const char *name, uint64_t *reach);

/* The last warning or error of the store's code, or "". */
const char *rj_walk_last_report(void);
