#include "dataplane/access/rules.h"

#include <stdio.h>
#include <stdlib.h>

#include "codec/base/cursor.h"
#include "codec/base/number.h"

/* The bits are stored. */
enum {
    IS_PREFIX = 1,
    DENIES = 2,
    IS_DEFAULT = 4
};

bool rj_rules_next(struct rj_slice *rules, struct rj_rule *out)
{
    struct rj_cursor cur = rj_cursor_over(*rules);
    out->resource = rj_cursor_u8(&cur);
    out->actions = rj_cursor_u8(&cur);
    uint8_t flags = rj_cursor_u8(&cur);
    uint8_t name_bytes = rj_cursor_u8(&cur);
    size_t source_count = rj_cursor_u8(&cur);
    out->name = rj_cursor_take(&cur, name_bytes);
    out->sources = rj_cursor_take(&cur, source_count * RJ_SOURCE_BYTES);
    out->is_prefix = (flags & IS_PREFIX) != 0;
    out->denies = (flags & DENIES) != 0;
    out->is_default = (flags & IS_DEFAULT) != 0;
    *rules = cur.rest;
    return !cur.failed && out->resource <= RJ_ON_ANYTHING;
}

static void put_rule(struct rj_builder *out, const struct rj_rule *rule)
{
    rj_builder_u8(out, (uint8_t)rule->resource);
    rj_builder_u8(out, (uint8_t)rule->actions);
    rj_builder_u8(out, (rule->is_prefix ? IS_PREFIX : 0) | (rule->denies ? DENIES : 0) |
                           (rule->is_default ? IS_DEFAULT : 0));
    rj_builder_u8(out, (uint8_t)rule->name.len);
    rj_builder_u8(out, (uint8_t)(rule->sources.len / RJ_SOURCE_BYTES));
    rj_builder_put(out, rule->name);
    rj_builder_put(out, rule->sources);
}

bool rj_rule_covers(const struct rj_rule *rule, enum rj_resource resource, struct rj_slice name)
{
    return rule->resource == RJ_ON_ANYTHING ||
           (rule->resource == resource && (rule->is_prefix ? rj_slice_starts_with(name, rule->name)
                                                           : rj_slice_equal(name, rule->name)));
}

struct rj_slice rj_source_ip(const struct rj_address *address)
{
    struct rj_slice ip = rj_slice_of(address->ip, address->ip_bytes);
    struct rj_slice mapped = RJ_LITERAL("\0\0\0\0\0\0\0\0\0\0\xff\xff");
    return rj_slice_starts_with(ip, mapped) ? rj_slice_after(ip, mapped.len) : ip;
}

static bool source_holds(const uint8_t *source, struct rj_slice ip)
{
    size_t whole = source[1] / 8;
    unsigned bits = source[1] % 8;
    return source[0] == ip.len && source[1] <= 8 * ip.len &&
           memcmp(source + 2, ip.data, whole) == 0 &&
           (bits == 0 || (source[2 + whole] ^ ip.data[whole]) >> (8 - bits) == 0);
}

bool rj_rule_applies(const struct rj_rule *rule, unsigned actions, const struct rj_address *from)
{
    bool is_near = rule->sources.len == 0;
    for (size_t at = 0; !is_near && at < rule->sources.len; at += RJ_SOURCE_BYTES) {
        is_near = source_holds(rule->sources.data + at, rj_source_ip(from));
    }
    return is_near && (rule->actions & actions) != 0;
}

/* Custom rules come before default ones; then a name, a longer prefix, a shorter one, and "*". Two
 * rules that can match one request tie only if they are on the same resource. */
static int compare(const struct rj_rule *a, const struct rj_rule *b)
{
    if (a->is_default != b->is_default) {
        return a->is_default - b->is_default;
    }
    if (a->resource != b->resource) {
        return (int)a->resource - (int)b->resource;
    }
    if (a->is_prefix != b->is_prefix) {
        return a->is_prefix - b->is_prefix;
    }
    if (a->is_prefix && a->name.len != b->name.len) {
        return (int)b->name.len - (int)a->name.len;
    }
    return rj_slice_compare(a->name, b->name);
}

static int compare_indexes(const void *a, const void *b, void *context)
{
    const struct rj_rule *rules = context;
    size_t first = *(const size_t *)a;
    size_t second = *(const size_t *)b;
    int order = compare(&rules[first], &rules[second]);
    if (order == 0) {
        order = rules[second].denies - rules[first].denies;
    }
    return order != 0 ? order : (first < second) - (first > second);
}

enum rj_err rj_rules_write(struct rj_builder *out, const struct rj_rule *rules, size_t count)
{
    size_t *order = calloc(count + 1, sizeof *order);
    if (order == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    for (size_t i = 0; i < count; i++) {
        order[i] = i;
    }
    qsort_r(order, count, sizeof *order, compare_indexes, (void *)rules);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || compare(&rules[order[i - 1]], &rules[order[i]]) != 0) {
            put_rule(out, &rules[order[i]]);
        }
    }
    free(order);
    return out->failed ? RJ_ERR_TOO_LARGE : RJ_OK;
}

void rj_rules_merge(struct rj_builder *out, struct rj_slice rules, struct rj_slice changes)
{
    struct rj_rule old;
    struct rj_rule new;
    bool has_old = rj_rules_next(&rules, &old);
    bool has_new = rj_rules_next(&changes, &new);
    while (has_old || has_new) {
        int order = has_old && has_new ? compare(&old, &new) : has_new - has_old;
        put_rule(out, order < 0 ? &old : &new);
        has_old = order <= 0 ? rj_rules_next(&rules, &old) : has_old;
        has_new = order >= 0 ? rj_rules_next(&changes, &new) : has_new;
    }
}

void rj_rules_remove(struct rj_builder *out, struct rj_slice rules, const struct rj_rule *gone)
{
    for (struct rj_rule rule; rj_rules_next(&rules, &rule);) {
        if (compare(&rule, gone) != 0) {
            put_rule(out, &rule);
        }
    }
}

static const char *const resource_names[] = {
    [RJ_ON_CLUSTER] = "Cluster",
    [RJ_ON_NAMESPACE] = "Namespace",
    [RJ_ON_TOPIC] = "Topic",
    [RJ_ON_GROUP] = "Group",
};

bool rj_rule_parse_resource(struct rj_slice text, struct rj_rule *rule)
{
    if (rj_slice_equal(text, RJ_LITERAL("*"))) {
        rule->resource = RJ_ON_ANYTHING;
        rule->name = RJ_LITERAL("");
        rule->is_prefix = true;
        return true;
    }
    struct rj_slice kind = rj_slice_cut(&text, ':');
    if (text.len == 0 || text.len > RJ_RULE_MAX_NAME_BYTES) {
        return false;
    }
    rule->is_prefix = text.data[text.len - 1] == '*';
    rule->name = rj_slice_of(text.data, text.len - rule->is_prefix);
    for (unsigned i = 0; i < RJ_COUNT_OF(resource_names); i++) {
        if (rj_slice_equal_nocase(kind, rj_slice_of_text(resource_names[i]))) {
            rule->resource = i;
            /* No name holds a star, so a rule that did would silently match nothing. */
            return memchr(rule->name.data, '*', rule->name.len) == NULL;
        }
    }
    return false;
}

void rj_rule_format_resource(const struct rj_rule *rule, struct rj_builder *out)
{
    if (rule->resource != RJ_ON_ANYTHING) {
        rj_builder_put(out, rj_slice_of_text(resource_names[rule->resource]));
        rj_builder_u8(out, ':');
    }
    rj_builder_put(out, rule->name);
    rj_builder_put(out, rule->is_prefix ? RJ_LITERAL("*") : RJ_LITERAL(""));
}

static const struct {
    const char *name;
    unsigned bits;
} action_names[] = {
    {"All", RJ_MAY_ALL},       {"Pub", RJ_MAY_PUB},       {"Sub", RJ_MAY_SUB},
    {"Create", RJ_MAY_CREATE}, {"Update", RJ_MAY_UPDATE}, {"Delete", RJ_MAY_DELETE},
    {"Get", RJ_MAY_GET},       {"List", RJ_MAY_LIST},
};

unsigned rj_action_named(struct rj_slice text)
{
    for (size_t i = 0; i < RJ_COUNT_OF(action_names); i++) {
        if (rj_slice_equal_nocase(text, rj_slice_of_text(action_names[i].name))) {
            return action_names[i].bits;
        }
    }
    return 0;
}

const char *rj_actions_take(unsigned *actions)
{
    for (size_t i = 0; i < RJ_COUNT_OF(action_names); i++) {
        if ((*actions & action_names[i].bits) == action_names[i].bits) {
            *actions &= ~action_names[i].bits;
            return action_names[i].name;
        }
    }
    return NULL;
}

bool rj_source_parse(struct rj_slice text, uint8_t out[RJ_SOURCE_BYTES])
{
    struct rj_slice rest = text;
    struct rj_slice ip = rj_slice_cut(&rest, '/');
    struct rj_address address;
    if (rj_address_parse(ip, &address) != RJ_OK || address.port != 0) {
        return false;
    }
    int32_t bits = 8 * address.ip_bytes;
    if (ip.len < text.len &&
        (!rj_number_parse_i32(rest, &bits) || bits < 0 || bits > 8 * address.ip_bytes)) {
        return false;
    }
    out[0] = (uint8_t)address.ip_bytes;
    out[1] = (uint8_t)bits;
    memcpy(out + 2, address.ip, sizeof address.ip);
    return true;
}

const char *rj_source_format(const uint8_t source[RJ_SOURCE_BYTES], char text[RJ_SOURCE_TEXT_BYTES])
{
    struct rj_address address = {.ip_bytes = source[0]};
    memcpy(address.ip, source + 2, sizeof address.ip);
    size_t len = strlen(rj_address_format_ip(&address, text));
    if (source[1] != 8 * source[0]) {
        (void)snprintf(text + len, RJ_SOURCE_TEXT_BYTES - len, "/%u", source[1]);
    }
    return text;
}
