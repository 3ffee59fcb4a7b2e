/* STOMP's destinations, and the stored topics that they name. docs/stomp.md has the rules. */
#pragma once
#include "codec/rocketmq/names.h"
#include "codec/stomp/frame.h"

/* Of a name as clients write it, once unescaped. */
#define RJ_STOMP_NAME_BYTES 255
#define RJ_STOMP_DEAD_SUFFIX "|dead"
#define RJ_STOMP_REPLY_PREFIX "%REPLY%"

enum rj_stomp_kind {
    RJ_STOMP_TOPIC,
    RJ_STOMP_QUEUE,
    RJ_STOMP_TEMPORARY, /* A reply queue, as its owner names it. */
    RJ_STOMP_REPLY,     /* And as the others do. */
};

struct rj_stomp_destination {
    enum rj_stomp_kind kind;
    bool is_pattern;
    uint8_t name_bytes;
    uint8_t name[RJ_STOMP_NAME_BYTES];
};

static inline struct rj_slice rj_stomp_name_of(const struct rj_stomp_destination *destination)
{
    return rj_slice_of(destination->name, destination->name_bytes);
}

/* Reads a header's text. NULL, or a constant sentence that says what is wrong. */
const char *rj_stomp_destination_parse(struct rj_slice text, enum rj_stomp_version version,
                                       struct rj_stomp_destination *out);
/* Adds the destination, before escapes. */
void rj_stomp_put_destination(struct rj_builder *out, enum rj_stomp_kind kind,
                              struct rj_slice name);

/* The stored name of a topic, queue or reply queue. Empty if that would be too long. */
struct rj_slice rj_stomp_topic_of(const struct rj_stomp_destination *destination,
                                  uint8_t memory[RJ_TOPIC_NAME_MAX_BYTES]);
/* The reverse. Empty for a stored topic that /topic/ and /queue/ cannot name. */
struct rj_slice rj_stomp_name_from_topic(struct rj_slice topic,
                                         uint8_t memory[RJ_TOPIC_NAME_MAX_BYTES]);

/* Words end at `.` and `/`. `*` stands for one, and `#`, `>` and `**` for any number. */
bool rj_stomp_pattern_matches(struct rj_slice pattern, struct rj_slice name);

/* Whether the name ends as those of Spring's user destinations do: `-user` and a session's id. */
bool rj_stomp_is_session_name(struct rj_slice name);
