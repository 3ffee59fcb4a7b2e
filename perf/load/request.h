/* Sends that are prepared once, and patched for each message. */
#pragma once
#include "codec/client/asks.h"

/* Where requests go, and in whose name. */
struct rj_request_target {
    enum rj_encoding encoding;
    const char *broker_name;
    const char *topic;
    const char *group;
    const struct rj_credentials *credentials; /* NULL to sign nothing. */
    bool timed;                               /* These are for sends. */
    bool transactional;
    bool scored;
    bool batch;
    uint32_t tag_below;         /* Scores under this get the wanted tag. */
    struct rj_slice properties; /* Further ones, as stored. */
};

static inline struct rj_queue_name rj_request_queue(const struct rj_request_target *target,
                                                    size_t queue)
{
    return (struct rj_queue_name){target->broker_name, target->topic, (int32_t)queue};
}

/* Adds a frame up to its body. As rj_ask_encode. */
size_t rj_request_encode(struct rj_builder *out, const struct rj_request_target *target,
                         const struct rj_ask *ask, int32_t opaque);

/* A send to one topic, up to its body. Whatever differs between messages has a fixed width. */
struct rj_send_template {
    struct rj_builder frame;
    size_t born_at;
    size_t due_at;   /* If it is timed. */
    size_t score_at; /* If it is scored. */
    size_t tag_at;   /* Its last letter. */
    uint32_t tag_below;
    size_t queue_at;
    size_t queue_digits;
    size_t key_at;
    size_t opaque_at;
    size_t signature_mark; /* With credentials, for rj_signature_fill. */
    enum rj_encoding encoding;
};

/* It serves the queues whose ids have as many digits as `queue_id`.
 * Keys start with 80 bits made from `run_id`. Release `frame` afterwards, also if it has failed. */
void rj_send_template_init(struct rj_send_template *template,
                           const struct rj_request_target *target, int32_t queue_id,
                           size_t body_bytes, uint64_t run_id);

/* Completes `copy`, a copy of the template's frame. The low 48 bits of `sequence` end the key, and
 * `opaque` comes from a response table. */
void rj_send_template_patch(const struct rj_send_template *template, uint8_t *copy,
                            uint64_t born_ms, uint64_t sequence, int32_t opaque);
void rj_send_template_set_queue(const struct rj_send_template *template, uint8_t *copy,
                                size_t queue);
void rj_send_template_set_due(const struct rj_send_template *template, uint8_t *copy,
                              uint64_t due_ms);
