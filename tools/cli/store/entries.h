/* What each kind of entry is called, and what may be shown of it. A new kind is a row in entries.c.
 * A payload is shown only by a row that knows it to hold no secret. */
#pragma once
#include "store/log/entry.h"
#include "tools/cli/output/document.h"

struct rj_entry_view {
    json_t *names; /* Of topics and groups, by id in decimal. */
    bool bodies;
};

/* "record" and so on; "unknown" for a kind that has no row. */
const char *rj_entries_kind_name(enum rj_entry_kind kind);
/* The number of the kind of that name, or -1. */
int rj_entries_kind_named(const char *name);
/* All the names, with commas between. Scratch memory. */
const char *rj_entries_kind_names(void);

/* Notes the name that the entry defines, if it defines one. */
void rj_entries_learn(struct rj_entry_view *view, const struct rj_entry *entry);
/* {position, kind, size_bytes}, and what its kind has. Scratch memory. */
json_t *rj_entries_describe(const struct rj_entry_view *view, const struct rj_entry *entry);
