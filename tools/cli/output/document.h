/* Results and replies as JSON trees, and the scratch memory in which a command builds them.
 * Texts in a tree may hold any bytes. Running out of memory ends the program. Thread: main. */
#pragma once
#include <jansson.h>
#include <stdarg.h>

#include "codec/base/builder.h"

/* Returns `pointer`, or ends the program if it is NULL. */
__attribute__((returns_nonnull)) void *rj_scratch_need(void *pointer);
/* Takes a reference, which lasts until the next rj_scratch_release. NULL passes through. */
json_t *rj_scratch_keep(json_t *value);
void rj_scratch_release(void);

/* These return scratch memory. */
json_t *rj_doc_object(void);
json_t *rj_doc_array(void);
RJ_PRINTF(1, 2) const char *rj_scratch_format(const char *format, ...);
RJ_PRINTF(1, 0) const char *rj_scratch_vformat(const char *format, va_list args);
const char *rj_scratch_text(struct rj_slice text);
/* The builder's text. The builder is released. */
const char *rj_scratch_finish(struct rj_builder *text);

/* These set the member `name` of an object, or with NULL add to an array. */
void rj_doc_put(json_t *parent, const char *name, json_t *value);
void rj_doc_put_text(json_t *parent, const char *name, const char *text);
void rj_doc_put_bytes(json_t *parent, const char *name, struct rj_slice bytes);
void rj_doc_put_number(json_t *parent, const char *name, int64_t number);
void rj_doc_put_real(json_t *parent, const char *name, double number);
void rj_doc_put_flag(json_t *parent, const char *name, bool flag);
json_t *rj_doc_put_object(json_t *parent, const char *name);
json_t *rj_doc_put_array(json_t *parent, const char *name);

/* These read a member. One that is absent gives "", 0 or false. Numbers may be in quotes. */
const char *rj_doc_text(const json_t *object, const char *name);
int64_t rj_doc_number(const json_t *object, const char *name);
double rj_doc_real(const json_t *object, const char *name);
bool rj_doc_flag(const json_t *object, const char *name);
/* A text's bytes; empty for any other value. */
struct rj_slice rj_doc_bytes(const json_t *value);

/* Adds to a number, which starts at 0. */
void rj_doc_add(json_t *object, const char *name, int64_t amount);
/* The member of `index` called `name`, which is made as {label: name} on first use. */
json_t *rj_doc_row(json_t *index, const char *label, const char *name);
/* Adds `text` to the array `name`, unless it is there. */
void rj_doc_include(json_t *object, const char *name, const char *text);
/* The items of an array or the values of an object, in the order of the members that `keys` lists,
 * with spaces between. A key that starts with "-" descends. */
json_t *rj_doc_sorted(json_t *rows, const char *keys);
