/* Filters messages by the hash of their tag. Clients compare the tags themselves again, so a filter
 * may pass a message too many, but never one too few. */
#pragma once
#include "codec/base/slice.h"

#define RJ_TAG_FILTER_WORDS 7

/* A plain value that can be copied and compared as bytes. All zeros matches every message. */
struct rj_tag_filter {
    uint32_t tag_count;
    /* The hashes while they fit, and a bit for each hash when they do not. */
    uint32_t words[RJ_TAG_FILTER_WORDS];
};

/* 0 for no tag, and only then. It ignores white space around the tag, since clients differ in what
 * they trim. Hashes are stored, so this function never changes. */
uint32_t rj_tag_hash(struct rj_slice tag);
/* The same of the tag among a message's properties. */
uint32_t rj_tag_hash_in(struct rj_slice properties);

/* Takes the first tag, which may be empty, off the front of an expression that is not. */
struct rj_slice rj_tags_take(struct rj_slice *expression);

/* Takes tags joined by "||". An expression with no tag, or with "*", matches every message. */
struct rj_tag_filter rj_tag_filter_compile(struct rj_slice expression);

static inline bool rj_tag_filter_matches_all(const struct rj_tag_filter *filter)
{
    return filter->tag_count == 0;
}

static inline bool rj_tag_filter_matches(const struct rj_tag_filter *filter, uint32_t hash)
{
    if (filter->tag_count > RJ_TAG_FILTER_WORDS) {
        return hash != 0 && (filter->words[hash / 32 % RJ_TAG_FILTER_WORDS] >> hash % 32 & 1) != 0;
    }
    bool found = rj_tag_filter_matches_all(filter);
    for (uint32_t i = 0; i < filter->tag_count; i++) {
        found |= filter->words[i] == hash;
    }
    return found;
}
