/* How a SEND's headers become a message's properties, and those a MESSAGE's headers.
 * docs/stomp.md has the rules. */
#pragma once
#include "codec/stomp/destination.h"

/* Adds to `out`, which holds nothing else. `reply_to` replaces that header, unless it is empty.
 * NULL, or a constant sentence that says why the headers cannot be stored. */
const char *rj_stomp_put_properties(struct rj_builder *out, const struct rj_stomp_frame *send,
                                    enum rj_stomp_kind kind, struct rj_slice reply_to);

/* Whether subscribers of that kind get the message. They all get those of other protocols. */
bool rj_stomp_is_for(struct rj_slice properties, enum rj_stomp_kind kind);

/* Adds the properties of a copy in a queue of dead letters. */
void rj_stomp_put_dead_properties(struct rj_builder *out, struct rj_slice properties,
                                  struct rj_slice destination);

/* Adds header lines for 1.2. They take at most twice the properties' size, and this much. */
#define RJ_STOMP_RENAMING_BYTES 64
void rj_stomp_put_user_headers(struct rj_builder *out, struct rj_slice properties);

/* Whether Spring, which ends a session over any other, would accept it as a content-type. */
bool rj_stomp_is_media_type(struct rj_slice text);
