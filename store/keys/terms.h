/* The words by which a message can be found. */
#pragma once
#include "codec/kafka/mapping.h"
#include "store/queue/index.h"

enum rj_term_kind {
    RJ_TERM_KEY, /* A word of KEYS. A search for one finds a unique key too. */
    RJ_TERM_UNIQUE_KEY,
    RJ_TERM_TAG
};

struct rj_term {
    enum rj_term_kind kind;
    struct rj_slice text;
};

/* Those of one message that have yet to be taken, by kind. They borrow from its payload. */
struct rj_terms {
    struct rj_slice rest[RJ_TERM_TAG + 1];
};

/* Goes through the messages of one entry. Only records and batches have any. */
struct rj_term_walk {
    const struct rj_entry *entry;
    uint32_t count;
    uint32_t taken;
    struct rj_kafka_batch batch;
    struct rj_slice records;
    struct rj_item item; /* Of the last one taken. In a batch, its size leaves out the topic. */
    uint8_t properties[RJ_KAFKA_PROPERTIES_BYTES];
};

/* Borrows both. RJ_ERR_NO_MEMORY is the only failure. */
RJ_MUST_USE enum rj_err rj_term_walk_begin(struct rj_term_walk *walk, const struct rj_entry *entry,
                                           struct rj_inflater *inflater);
/* The terms are valid until the next call. */
bool rj_term_walk_next(struct rj_term_walk *walk, struct rj_terms *out);

bool rj_terms_next(struct rj_terms *terms, struct rj_term *out);
bool rj_terms_have(struct rj_terms terms, struct rj_term wanted);

/* Hashes are stored, so a change here needs a new version of the index's files. */
uint64_t rj_term_hash(struct rj_term term, uint64_t topic_id, uint64_t salt);
