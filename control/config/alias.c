#include "control/config/alias.h"

#include <inttypes.h>

#include "codec/base/assert.h"
#include "codec/base/number.h"
#include "control/config/text.h"

static bool is_amount(const struct rj_value_rules *rules)
{
    return rules->type == RJ_VALUE_NUMBER || rules->type == RJ_VALUE_SIZE ||
           rules->type == RJ_VALUE_DURATION;
}

/* Takes one THEIRS=OURS of `apache_words`. */
static bool take_pair(struct rj_slice *words, struct rj_slice *theirs, struct rj_slice *ours)
{
    *ours = rj_slice_cut(words, ' ');
    *theirs = rj_slice_cut(ours, '=');
    return theirs->len > 0;
}

enum rj_err rj_alias_convert(const struct rj_key *key, struct rj_slice value,
                             struct rj_builder *out)
{
    const struct rj_value_rules *rules = &key->rules;
    if (rules->apache_words != NULL && value.len > 0) {
        struct rj_slice words = rj_slice_of_text(rules->apache_words);
        for (struct rj_slice theirs, ours; take_pair(&words, &theirs, &ours);) {
            if (rj_slice_equal_nocase(value, theirs)) {
                rj_builder_put(out, ours);
                return RJ_OK;
            }
        }
        return RJ_ERR_INVALID;
    }
    int64_t number = 0;
    bool bare = is_amount(rules) && rj_number_parse_i64(value, &number);
    /* Where Ramjet has a word for no limit, Apache has 0. */
    if (bare && number == 0 && rules->type != RJ_VALUE_NUMBER && rules->word != NULL) {
        value = rj_slice_of_text(rules->word);
        bare = false;
    }
    rj_builder_put(out, value);
    if (bare && rules->apache_unit != NULL) {
        rj_builder_put(out, rj_slice_of_text(rules->apache_unit));
    }
    return out->failed ? RJ_ERR_NO_MEMORY : RJ_OK;
}

void rj_alias_describe(const struct rj_key *key, struct rj_builder *out)
{
    if (key->rules.apache_words == NULL) {
        rj_value_describe(&key->rules, out);
        if (key->rules.apache_unit != NULL) {
            rj_builder_printf(out, "; a number alone is in `%s`", key->rules.apache_unit);
        }
        return;
    }
    const char *separator = "";
    struct rj_slice words = rj_slice_of_text(key->rules.apache_words);
    for (struct rj_slice theirs, ours; take_pair(&words, &theirs, &ours); separator = ", ") {
        bool last = words.len == 0 && separator[0] != '\0';
        rj_builder_printf(out, "%s`%.*s`", last ? " or " : separator, RJ_SLICE_ARGS(theirs));
    }
}

static uint64_t unit_of(const struct rj_value_rules *rules)
{
    uint64_t unit = 1;
    if (rules->apache_unit != NULL) {
        uint8_t memory[16];
        struct rj_builder one = rj_builder_over(memory, sizeof memory);
        rj_builder_printf(&one, "1%s", rules->apache_unit);
        struct rj_value_rules any = {.type = rules->type, .max = UINT64_MAX};
        enum rj_err err = rj_value_parse(&any, rj_builder_slice(&one), &unit);
        RJ_ASSERT(err == RJ_OK);
    }
    return unit;
}

/* Their word for `value`, or else the one that asks for nothing. */
static struct rj_slice their_word(const struct rj_value_rules *rules, struct rj_slice value)
{
    struct rj_slice found = RJ_LITERAL("");
    struct rj_slice words = rj_slice_of_text(rules->apache_words);
    for (struct rj_slice theirs, ours; take_pair(&words, &theirs, &ours);) {
        if (rj_slice_equal_nocase(ours, value)) {
            return theirs;
        }
        found = ours.len == 0 ? theirs : found;
    }
    return found;
}

static void put_value(const struct rj_value_rules *rules, const void *field, struct rj_builder *out)
{
    if (is_amount(rules)) {
        rj_builder_printf(out, "%" PRIu64, *(const uint64_t *)field / unit_of(rules));
        return;
    }
    struct rj_builder text = rj_builder_growing();
    rj_value_put(rules, field, &text);
    struct rj_slice value = rj_builder_slice(&text);
    if (rules->apache_words != NULL) {
        rj_builder_put(out, their_word(rules, value));
    } else if (rules->word == NULL || !rj_text_is(value, rules->word)) {
        rj_builder_put(out, value);
    }
    rj_builder_fini(&text);
}

void rj_alias_put_values(const struct rj_config *config, struct rj_builder *out)
{
    for (const struct rj_key *key = rj_keys.begin; key < rj_keys.end; key++) {
        if (key->rules.apache != NULL) {
            rj_builder_printf(out, "%.*s=", (int)strcspn(key->rules.apache, " "),
                              key->rules.apache);
            put_value(&key->rules, rj_key_field(key, config), out);
            rj_builder_u8(out, '\n');
        }
    }
}
