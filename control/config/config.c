#include "control/config/config.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "codec/base/assert.h"
#include "codec/base/spelling.h"
#include "control/config/alias.h"
#include "control/config/text.h"

#define LISTENER_PREFIX "listener."

/* A key together with the struct that holds its value. */
struct slot {
    const struct rj_key *key;
    void *owner;
};

static _Thread_local struct rj_builder *diverted;

static struct rj_origin *origin_of(struct slot slot)
{
    return rj_key_origin(slot.key, slot.owner);
}

void rj_origin_divert(struct rj_builder *errors)
{
    diverted = errors;
}

void rj_origin_report(const struct rj_origin *origin, enum rj_level level, const char *format, ...)
{
    struct rj_builder place = rj_builder_growing();
    if (origin->line != 0) {
        rj_builder_printf(&place, "%s:%u: ", origin->source, origin->line);
    } else if (origin->source != NULL) {
        rj_builder_printf(&place, "%s: ", origin->source);
    }
    if (origin->alias.len > 0) {
        rj_builder_printf(&place, "%.*s (%s): ", RJ_SLICE_ARGS(origin->alias), origin->key);
    } else if (origin->key[0] != '\0') {
        rj_builder_printf(&place, "%s: ", origin->key);
    }
    char message[512];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(message, sizeof message, format, args);
    va_end(args);
    if (diverted == NULL) {
        rj_report(level, "%.*s%s", RJ_SLICE_ARGS(rj_builder_slice(&place)), message);
    } else if (level == RJ_ERROR) {
        rj_builder_printf(diverted, "%.*s%s", RJ_SLICE_ARGS(rj_builder_slice(&place)), message);
    }
    rj_builder_fini(&place);
}

static void set_default(struct slot slot, const char *section)
{
    struct rj_origin *origin = origin_of(slot);
    (void)snprintf(origin->key, sizeof origin->key, "%s.%s", section, slot.key->name);
    if (slot.key->fallback != NULL) {
        enum rj_err err = rj_value_parse(&slot.key->rules, rj_slice_of_text(slot.key->fallback),
                                         rj_key_field(slot.key, slot.owner));
        RJ_ASSERT(err == RJ_OK);
    }
}

void rj_config_init(struct rj_config *config)
{
    memset(config, 0, sizeof *config);
    for (const struct rj_key *key = rj_keys.begin; key < rj_keys.end; key++) {
        set_default((struct slot){key, config}, key->section);
    }
}

/* Also compares the last parts alone, so that a key under the wrong section finds its own. */
static unsigned distance_to(struct rj_slice wanted, struct slot slot)
{
    const uint8_t *dot = wanted.len > 0 ? memrchr(wanted.data, '.', wanted.len) : NULL;
    struct rj_slice name = rj_slice_after(wanted, dot ? (size_t)(dot + 1 - wanted.data) : 0);
    return rj_spelling_distance(wanted, rj_slice_of_text(origin_of(slot)->key)) +
           2 * rj_spelling_distance(name, rj_slice_of_text(slot.key->name));
}

static struct slot nearest_slot(struct rj_slice wanted, struct rj_key_table table, void *owner)
{
    struct slot nearest = {table.begin, owner};
    for (struct slot slot = nearest; slot.key < table.end; slot.key++) {
        if (distance_to(wanted, slot) < distance_to(wanted, nearest)) {
            nearest = slot;
        }
    }
    return nearest;
}

static struct rj_listener_config *listener_named(struct rj_config *config, struct rj_slice name,
                                                 const struct rj_origin *here)
{
    for (unsigned i = 0; i < config->listener_count; i++) {
        if (rj_text_is(name, config->listeners[i].name)) {
            return &config->listeners[i];
        }
    }
    if (!rj_text_is_name(name, "-_") || name.len >= RJ_LISTENER_NAME_BYTES) {
        rj_origin_report(
            here, RJ_ERROR,
            "\"%.*s\" cannot name a listener; use up to %d ASCII letters, digits, - and _",
            RJ_SLICE_ARGS(rj_text_echo(name)), RJ_LISTENER_NAME_BYTES - 1);
        return NULL;
    }
    if (config->listener_count == RJ_MAX_NAMED_LISTENERS) {
        rj_origin_report(here, RJ_ERROR, "there can be at most %d [listener.NAME] sections",
                         RJ_MAX_NAMED_LISTENERS);
        return NULL;
    }
    struct rj_listener_config *listener = &config->listeners[config->listener_count++];
    for (size_t i = 0; i < name.len; i++) {
        listener->name[i] = (char)tolower(name.data[i]);
    }
    char section[sizeof LISTENER_PREFIX + RJ_LISTENER_NAME_BYTES];
    (void)snprintf(section, sizeof section, LISTENER_PREFIX "%s", listener->name);
    for (const struct rj_key *key = rj_listener_keys.begin; key < rj_listener_keys.end; key++) {
        set_default((struct slot){key, listener}, section);
    }
    return listener;
}

static enum rj_err find_slot(struct rj_config *config, struct rj_slice key,
                             const struct rj_origin *here, struct slot *out)
{
    struct rj_slice rest = key;
    if (rj_text_is(rj_text_take(&rest, "."), "listener")) {
        struct rj_slice name = rj_text_take(&rest, ".");
        if (rest.len == 0) {
            rj_origin_report(here, RJ_ERROR, "a listener needs a name, as in listener.NAME.port");
            return RJ_ERR_INVALID;
        }
        struct rj_listener_config *listener = listener_named(config, name, here);
        if (listener == NULL) {
            return RJ_ERR_INVALID;
        }
        *out = nearest_slot(key, rj_listener_keys, listener);
    } else {
        *out = nearest_slot(key, rj_keys, config);
    }
    if (!rj_text_is(key, origin_of(*out)->key)) {
        rj_origin_report(here, RJ_ERROR, "no key \"%.*s\"; the closest is \"%s\"",
                         RJ_SLICE_ARGS(rj_text_echo(key)), origin_of(*out)->key);
        return RJ_ERR_INVALID;
    }
    return RJ_OK;
}

static void report_bad_value(const struct rj_key *key, const struct rj_origin *here,
                             struct rj_slice value)
{
    struct rj_builder takes = rj_builder_growing();
    if (here->alias.len > 0) {
        rj_alias_describe(key, &takes);
    } else {
        rj_value_describe(&key->rules, &takes);
    }
    rj_origin_report(here, RJ_ERROR, "cannot be \"%.*s\"; it takes %.*s",
                     RJ_SLICE_ARGS(rj_text_echo(value)), RJ_SLICE_ARGS(rj_builder_slice(&takes)));
    rj_builder_fini(&takes);
}

/* In a file, only Apache's names may repeat: the same one as in Java, and others if they agree. */
static enum rj_err check_repeat(struct slot slot, const struct rj_origin *here, const void *value)
{
    const struct rj_origin *earlier = origin_of(slot);
    if (earlier->source == NULL || (earlier->line != 0 && here->line == 0)) {
        return RJ_OK;
    }
    bool aliased = earlier->alias.len > 0 || here->alias.len > 0;
    if (aliased && rj_value_equals(&slot.key->rules, rj_key_field(slot.key, slot.owner), value)) {
        return RJ_OK;
    }
    if (earlier->line == 0 || (aliased && rj_slice_equal_nocase(earlier->alias, here->alias))) {
        rj_origin_report(here, RJ_WARNING, "given twice; the last value wins");
        return RJ_OK;
    }
    rj_origin_report(here, RJ_ERROR, "given twice; it is also on line %u", earlier->line);
    return RJ_ERR_INVALID;
}

/* `value` is in the key's own terms, and `given` as it was written. */
static enum rj_err store(struct slot slot, const struct rj_origin *here, struct rj_slice value,
                         struct rj_slice given)
{
    void *parsed = calloc(1, slot.key->field_bytes);
    enum rj_err err = RJ_ERR_NO_MEMORY;
    if (parsed == NULL) {
        rj_origin_report(here, RJ_ERROR, "%s", rj_err_text(err));
    } else if ((err = rj_value_parse(&slot.key->rules, value, parsed)) != RJ_OK) {
        report_bad_value(slot.key, here, given);
    } else if ((err = check_repeat(slot, here, parsed)) == RJ_OK) {
        memcpy(rj_key_field(slot.key, slot.owner), parsed, slot.key->field_bytes);
        *origin_of(slot) = *here;
    }
    free(parsed);
    return err;
}

static enum rj_err store_alias(struct slot slot, const struct rj_origin *here,
                               struct rj_slice given)
{
    struct rj_builder value = rj_builder_growing();
    enum rj_err err = rj_alias_convert(slot.key, given, &value);
    if (err != RJ_OK) {
        report_bad_value(slot.key, here, given);
    } else if (value.len > 0) {
        err = store(slot, here, rj_builder_slice(&value), given);
    } else if (given.len > 0) {
        rj_origin_report(here, RJ_INFO, "%.*s changes nothing; only %s itself can relax this",
                         RJ_SLICE_ARGS(given), here->key);
    }
    rj_builder_fini(&value);
    return err;
}

enum rj_err rj_config_set(struct rj_config *config, struct rj_slice key, struct rj_slice value,
                          const char *source, unsigned line)
{
    struct rj_origin here = {.source = source, .line = line};
    struct slot slot = {rj_key_find(key, &here.alias), config};
    if (slot.key == NULL && find_slot(config, key, &here, &slot) != RJ_OK) {
        return RJ_ERR_INVALID;
    }
    memcpy(here.key, origin_of(slot)->key, sizeof here.key);
    return here.alias.len > 0 ? store_alias(slot, &here, value) : store(slot, &here, value, value);
}

static void put_values(struct rj_builder *out, struct rj_key_table table, const void *owner)
{
    for (const struct rj_key *key = table.begin; key < table.end; key++) {
        rj_builder_printf(out, "%s=", rj_key_origin(key, owner)->key);
        rj_value_put(&key->rules, rj_key_field(key, owner), out);
        rj_builder_u8(out, '\n');
    }
}

void rj_config_put_values(const struct rj_config *config, struct rj_builder *out)
{
    put_values(out, rj_keys, config);
    for (unsigned i = 0; i < config->listener_count; i++) {
        put_values(out, rj_listener_keys, &config->listeners[i]);
    }
}

enum rj_err rj_config_assign(struct rj_config *config, const char *assignment)
{
    struct rj_slice rest = rj_slice_of_text(assignment);
    if (strchr(assignment, '=') == NULL) {
        rj_report(RJ_ERROR, "--set: \"%.*s\" is not of the form section.key=value",
                  RJ_SLICE_ARGS(rj_text_echo(rest)));
        return RJ_ERR_INVALID;
    }
    struct rj_slice key = rj_text_take(&rest, "=");
    return rj_config_set(config, key, rj_text_trim(rest), "--set", 0);
}
