/* The rows of keys.h as data, for the files of this folder. */
#pragma once
#include "control/config/config.h"

struct rj_key {
    const char *section;
    const char *name;
    const char *fallback; /* NULL when it is required. */
    const char *help;
    struct rj_value_rules rules;
    size_t field_at;
    size_t field_bytes;
    size_t origin_at;
};

struct rj_key_table {
    const struct rj_key *begin;
    const struct rj_key *end;
};

/* The values of the first are in a struct rj_config, and of the second in an rj_listener_config. */
extern const struct rj_key_table rj_keys;
extern const struct rj_key_table rj_listener_keys;

static inline void *rj_key_field(const struct rj_key *key, const void *owner)
{
    return (char *)owner + key->field_at;
}

static inline struct rj_origin *rj_key_origin(const struct rj_key *key, const void *owner)
{
    return (struct rj_origin *)(void *)((char *)owner + key->origin_at);
}

/* The row of `rj_keys` whose "section.name" or Apache name is `name`, or NULL. `*alias` becomes the
 * Apache name as the table spells it, or empty. */
const struct rj_key *rj_key_find(struct rj_slice name, struct rj_slice *alias);

/* Whether the key has the same value in both. */
bool rj_key_agrees(const struct rj_key *key, const void *one, const void *other);
