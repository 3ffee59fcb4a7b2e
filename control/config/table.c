#include "control/config/table.h"

#include "control/config/text.h"

#define KEY(owner, field, section, name, kind, fallback, help, ...) \
    {#section,                                                      \
     #name,                                                         \
     fallback,                                                      \
     help,                                                          \
     {.type = RJ_VALUE_##kind, __VA_ARGS__},                        \
     offsetof(owner, field),                                        \
     sizeof(((owner *)NULL)->field),                                \
     offsetof(owner, at.field)},

static const struct rj_key keys[] = {
#define X(section, name, ...) KEY(struct rj_config, section##_##name, section, name, __VA_ARGS__)
    RJ_KEYS(X)
#undef X
};

static const struct rj_key listener_keys[] = {
#define X(section, name, ...) KEY(struct rj_listener_config, name, section, name, __VA_ARGS__)
    RJ_LISTENER_KEYS(X)
#undef X
};

const struct rj_key_table rj_keys = {keys, keys + RJ_COUNT_OF(keys)};
const struct rj_key_table rj_listener_keys = {listener_keys,
                                              listener_keys + RJ_COUNT_OF(listener_keys)};

const struct rj_key *rj_key_find(struct rj_slice name, struct rj_slice *alias)
{
    struct rj_slice last = name;
    struct rj_slice section = rj_slice_cut(&last, '.');
    *alias = RJ_LITERAL("");
    for (const struct rj_key *key = rj_keys.begin; key < rj_keys.end; key++) {
        if ((rj_text_is(section, key->section) && rj_text_is(last, key->name)) ||
            rj_text_find_word(key->rules.apache, name, alias)) {
            return key;
        }
    }
    return NULL;
}

bool rj_key_agrees(const struct rj_key *key, const void *one, const void *other)
{
    return rj_value_equals(&key->rules, rj_key_field(key, one), rj_key_field(key, other));
}
