#include "store/keys/terms.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "codec/base/assert.h"
#include "codec/base/random.h"

enum rj_err rj_term_walk_begin(struct rj_term_walk *walk, const struct rj_entry *entry,
                               struct rj_inflater *inflater)
{
    walk->entry = entry;
    walk->count = entry->kind == RJ_ENTRY_RECORD;
    walk->taken = 0;
    walk->records = rj_slice_of(NULL, 0);
    if (entry->kind != RJ_ENTRY_BATCH || !rj_kafka_batch_read(entry->payload, &walk->batch)) {
        return RJ_OK;
    }
    enum rj_err err = rj_inflate(inflater, rj_kafka_batch_codec(&walk->batch), walk->batch.packed,
                                 RJ_MAX_INFLATED_BYTES, &walk->records);
    walk->count = err == RJ_OK ? entry->count : 0;
    return err == RJ_ERR_NO_MEMORY ? err : RJ_OK;
}

static bool take_properties(struct rj_term_walk *walk, struct rj_slice *out)
{
    if (walk->entry->kind == RJ_ENTRY_RECORD) {
        walk->item = rj_item_of_message(walk->entry);
        return rj_record_peek_properties(walk->entry->payload, out);
    }
    struct rj_kafka_record original;
    if (!rj_kafka_record_next(&walk->records, &walk->batch, &original)) {
        return false;
    }
    struct rj_record record = rj_kafka_record_to_rocketmq(&original, walk->properties);
    walk->item = rj_item_of_member(walk->entry, walk->taken, rj_record_bytes(&record));
    *out = record.properties;
    return true;
}

bool rj_term_walk_next(struct rj_term_walk *walk, struct rj_terms *out)
{
    struct rj_slice properties;
    if (walk->taken == walk->count || !take_properties(walk, &properties)) {
        return false;
    }
    walk->taken++;
    struct rj_known_properties known;
    rj_properties_scan(properties, &known);
    *out = (struct rj_terms){{
        [RJ_TERM_KEY] = rj_properties_get(&known, RJ_PROPERTY_KEYS),
        [RJ_TERM_UNIQUE_KEY] = rj_properties_get(&known, RJ_PROPERTY_UNIQ_KEY),
        [RJ_TERM_TAG] = rj_properties_get(&known, RJ_PROPERTY_TAGS),
    }};
    return true;
}

bool rj_terms_next(struct rj_terms *terms, struct rj_term *out)
{
    while (terms->rest[RJ_TERM_KEY].len > 0) {
        *out = (struct rj_term){RJ_TERM_KEY, rj_slice_cut(&terms->rest[RJ_TERM_KEY], ' ')};
        if (out->text.len > 0) {
            return true;
        }
    }
    for (enum rj_term_kind kind = RJ_TERM_UNIQUE_KEY; kind <= RJ_TERM_TAG; kind++) {
        if (terms->rest[kind].len > 0) {
            *out = (struct rj_term){kind, terms->rest[kind]};
            terms->rest[kind].len = 0;
            return true;
        }
    }
    return false;
}

bool rj_terms_have(struct rj_terms terms, struct rj_term wanted)
{
    for (struct rj_term term; rj_terms_next(&terms, &term);) {
        bool comparable = term.kind == wanted.kind ||
                          (term.kind == RJ_TERM_UNIQUE_KEY && wanted.kind == RJ_TERM_KEY);
        if (comparable && rj_slice_equal(term.text, wanted.text)) {
            return true;
        }
    }
    return false;
}

uint64_t rj_term_hash(struct rj_term term, uint64_t topic_id, uint64_t salt)
{
    RJ_ASSERT(term.text.data != NULL);
    return XXH3_64bits_withSeed(term.text.data, term.text.len,
                                rj_mix(salt + 2 * topic_id + (term.kind == RJ_TERM_TAG)));
}
