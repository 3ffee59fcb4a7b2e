/* Messages on standard output. On a terminal a body is escaped; anywhere else it is exact. */
#pragma once
#include "tools/cli/output/document.h"
#include "tools/libramjet/ramjet.h"

/* Sets `body` if the bytes are UTF-8, and otherwise `body_base64`. */
void rj_message_put_body(json_t *object, struct rj_slice body);

/* These add to rj_show_buffer. */
void rj_message_show_body(const struct ramjet_received *message);
/* One line of its time, place, tag and keys. */
void rj_message_show_heading(const struct ramjet_received *message);
/* All of it, as one line of JSON. */
void rj_message_show_json(const struct ramjet_received *message);
/* All of it, for people. */
void rj_message_show_full(const struct ramjet_received *message);
