/* Standard output: a result as a table for people, or as JSON for scripts. Thread: main.
 *
 * A list of members, with spaces between, picks what people see. The end of a member's name gives
 * its unit, and so its form: _at_ms is a time, _ms a duration, _bytes a size, _per_s a rate and
 * _ratio a percentage. The rest of the name is its heading. */
#pragma once
#include "tools/cli/output/document.h"
#include "tools/cli/output/outcome.h"

void rj_show_init(bool json);
/* Writes what is left, and gives the program's status: a failed write turns success into failure,
 * but a reader that has gone does not. */
enum rj_exit rj_show_fini(enum rj_exit status);

bool rj_show_is_json(void);
bool rj_show_is_terminal(void);
/* `text` in a style such as "1" (bold) or "31" (red), where the output takes styles. */
const char *rj_show_styled(const char *style, const char *text);

/* What waits to be written. Text that is added here must be safe already. */
struct rj_builder *rj_show_buffer(void);
void rj_show_flush(void);
/* Adds to that, or writes many bytes at once without a copy. */
void rj_show_put(struct rj_slice bytes);
/* Flushes once much is waiting. False if the output is closed or has failed. */
bool rj_show_pace(void);
/* Whether nobody reads the output any more. It need not have been written to. */
bool rj_show_is_gone(void);

/* These print nothing for scripts. */
RJ_PRINTF(1, 2) void rj_show_line(const char *format, ...);
void rj_show_gap(void);
void rj_show_table(json_t *rows, const char *members);
void rj_show_record(json_t *object, const char *members);
/* This prints nothing for people. It is one line, unless the output is a terminal. */
void rj_show_json(json_t *value);
/* Both of the above, with `if_empty` as a note in place of a table that has no rows. */
void rj_show_rows(json_t *rows, const char *members, const char *if_empty);

/* The forms, for whoever lays out a screen or a stream. They add no styles. */
void rj_show_put_table(struct rj_builder *out, json_t *rows, const char *members);
void rj_show_put_json_line(struct rj_builder *out, json_t *value);
/* The safe text of the member `name`. */
const char *rj_show_cell(json_t *object, struct rj_slice name);
