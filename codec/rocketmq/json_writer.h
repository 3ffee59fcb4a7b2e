/* Writes RocketMQ's dialect of JSON: compact, and with any value allowed as a key. The writer adds
 * the commas; errors stay in the builder.
 *
 * Each value takes the name of its member, or NULL in an array, at the top and around a colon.
 * So {0:"a"} is: open_object, number(NULL, 0), colon, text(NULL, "a"), close_object. */
#pragma once
#include "codec/base/builder.h"

struct rj_json_writer {
    struct rj_builder *out;
    bool after_value;
};

static inline struct rj_json_writer rj_json_writer_over(struct rj_builder *out)
{
    return (struct rj_json_writer){.out = out};
}

void rj_json_open_object(struct rj_json_writer *json, const char *name);
void rj_json_close_object(struct rj_json_writer *json);
void rj_json_open_array(struct rj_json_writer *json, const char *name);
void rj_json_close_array(struct rj_json_writer *json);

void rj_json_text(struct rj_json_writer *json, const char *name, struct rj_slice value);
void rj_json_number(struct rj_json_writer *json, const char *name, int64_t value);
void rj_json_bool(struct rj_json_writer *json, const char *name, bool value);
/* A finite number, to three decimal places. */
void rj_json_real(struct rj_json_writer *json, const char *name, double value);
/* A value that is JSON already. */
void rj_json_raw(struct rj_json_writer *json, const char *name, struct rj_slice value);

/* Makes a key of the value just written: a text, a bare integer or an object. */
void rj_json_colon(struct rj_json_writer *json);
/* Each writes a value and its colon. */
void rj_json_key(struct rj_json_writer *json, struct rj_slice key);
void rj_json_number_key(struct rj_json_writer *json, int64_t key);
