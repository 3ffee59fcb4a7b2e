/* A topic's attributes, which are kept as `name=value` lines in the order of their names.
 * Thread: any. */
#pragma once
#include "codec/base/builder.h"

/* Adds `old` to `out`, with `changes` (such as "+name=value,-name") made. Returns NULL, or a
 * constant sentence that says what is wrong with the change in `*culprit`. */
const char *rj_topic_attributes_change(struct rj_slice old, struct rj_slice changes,
                                       struct rj_builder *out, struct rj_slice *culprit);

/* Takes the next attribute off the front of `rest`, or returns false. */
bool rj_attributes_next(struct rj_slice *rest, struct rj_slice *name, struct rj_slice *value);
/* The value of `message.type`, which is empty if there is none. */
struct rj_slice rj_attributes_message_type(struct rj_slice attributes);
