/* Turns any bytes, and quantities, into text that is safe on a terminal.
 * Results that are not added to a builder are scratch memory. */
#pragma once
#include "codec/base/builder.h"

/* Adds `text` with an escape, such as \n, \x1b or \u202e, for each control character, mark of
 * direction, and byte that is not UTF-8. With `lines`, newlines and tabs are kept. */
void rj_text_put_safe(struct rj_builder *out, struct rj_slice text, bool lines);
const char *rj_text_safe(struct rj_slice text);
/* Adds a JSON string that is as safe. Bytes that are not UTF-8 become U+FFFD. */
void rj_text_put_json(struct rj_builder *out, struct rj_slice text);

/* The columns that safe text takes. */
size_t rj_text_width(struct rj_slice text);
/* As much of safe text as fits in `columns`. */
struct rj_slice rj_text_clip(struct rj_slice text, size_t columns);
/* Adds safe text as lines of 80 columns, the first of which is already at column `indent`. */
void rj_text_put_wrapped(struct rj_builder *out, const char *text, int indent);

const char *rj_text_digits(int64_t number);                 /* 1,234,567 */
const char *rj_text_count(int64_t count, const char *noun); /* 1 queue; 4 queues */
const char *rj_text_size(int64_t bytes);                    /* 1.5 MiB */
const char *rj_text_duration(int64_t ms);                   /* 3m20s */
const char *rj_text_time(int64_t ms);                       /* 2027-01-02 15:04:05, local */
