#include "control/config/value.h"

#include <ctype.h>
#include <inttypes.h>

#include "codec/base/assert.h"
#include "control/config/text.h"

/* Largest first. Values are written with the first spelling. A scale of 0 ends a table. */
struct unit {
    uint64_t scale;
    const char *spellings[3];
};

static const struct unit no_units[] = {{1, {""}}, {0}};

static const struct unit size_units[] = {
    {1024 * RJ_GIB, {"TiB", "T", "TB"}},
    {RJ_GIB, {"GiB", "G", "GB"}},
    {RJ_MIB, {"MiB", "M", "MB"}},
    {RJ_KIB, {"KiB", "K", "KB"}},
    {1, {"B", ""}},
    {0},
};

static const struct unit duration_units[] = {
    {86400 * RJ_NS_PER_S, {"d"}},
    {3600 * RJ_NS_PER_S, {"h"}},
    {60 * RJ_NS_PER_S, {"m", "min"}},
    {RJ_NS_PER_S, {"s"}},
    {RJ_NS_PER_MS, {"ms"}},
    {RJ_NS_PER_US, {"us", "\xc2\xb5s"}},
    {0},
};

static const struct unit *units_of(enum rj_value_type type)
{
    switch (type) {
    case RJ_VALUE_SIZE:
        return size_units;
    case RJ_VALUE_DURATION:
    case RJ_VALUE_DURATIONS:
        return duration_units;
    default:
        return no_units;
    }
}

/* 0 for an unknown unit. */
static uint64_t scale_of(const struct unit *units, struct rj_slice name)
{
    for (const struct unit *unit = units; unit->scale != 0; unit++) {
        for (size_t i = 0; i < RJ_COUNT_OF(unit->spellings) && unit->spellings[i] != NULL; i++) {
            if (rj_text_is(name, unit->spellings[i])) {
                return unit->scale;
            }
        }
    }
    return 0;
}

/* Appends the digits at the start of `rest` to `value`. Returns their count, or 0 on overflow. */
static unsigned take_digits(struct rj_slice *rest, uint64_t *value)
{
    unsigned count = 0;
    for (; rest->len > 0 && isdigit(rest->data[0]); count++) {
        if (__builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, rest->data[0] - '0', value)) {
            return 0;
        }
        *rest = rj_slice_after(*rest, 1);
    }
    return count;
}

static bool parse_amount(struct rj_slice text, const struct unit *units, uint64_t *out)
{
    *out = 0;
    if (take_digits(&text, out) == 0) {
        return false;
    }
    unsigned decimals = 0;
    if (rj_slice_starts_with(text, RJ_LITERAL("."))) {
        text = rj_slice_after(text, 1);
        decimals = take_digits(&text, out);
        /* "1.000" is a thousand to some and one to others, and without a unit no fraction fits. */
        if (decimals == 0 || decimals > 2 || text.len == 0) {
            return false;
        }
    }
    if (*out == 0 && text.len == 0) {
        return true;
    }
    uint64_t scale = scale_of(units, rj_text_trim(text));
    if (scale == 0 || __builtin_mul_overflow(*out, scale, out)) {
        return false;
    }
    for (; decimals > 0; decimals--) {
        *out /= 10;
    }
    return true;
}

static bool parse_bounded(const struct rj_value_rules *rules, struct rj_slice text, uint64_t *out)
{
    return parse_amount(text, units_of(rules->type), out) && *out >= rules->min &&
           *out <= rules->max && (!rules->power_of_two || (*out & (*out - 1)) == 0);
}

static bool parse_choice(const char *const *choices, struct rj_slice text, unsigned *out)
{
    for (*out = 0; choices[*out] != NULL; ++*out) {
        if (rj_text_is(text, choices[*out])) {
            return true;
        }
    }
    return false;
}

static bool parse_flag(struct rj_slice text, bool *out)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1", NULL};
    unsigned index = 0;
    bool known = parse_choice(words, text, &index);
    *out = index % 2 == 1;
    return known;
}

static bool parse_durations(const struct rj_value_rules *rules, struct rj_slice text,
                            struct rj_list *out)
{
    out->count = 0;
    while (text.len > 0) {
        struct rj_slice item = rj_text_take(&text, ", \t");
        if (item.len > 0 && (out->count == RJ_MAX_DELAY_LEVELS ||
                             !parse_bounded(rules, item, &out->items[out->count++]))) {
            return false;
        }
    }
    return out->count > 0;
}

static bool parse_cpus(const struct rj_value_rules *rules, struct rj_slice text,
                       struct rj_list *out)
{
    out->count = 0;
    while (text.len > 0) {
        struct rj_slice range = rj_text_take(&text, ",");
        bool single = memchr(range.data, '-', range.len) == NULL;
        struct rj_slice start = rj_text_take(&range, "-");
        uint64_t first = 0;
        uint64_t last = 0;
        if (!parse_amount(start, no_units, &first) ||
            !parse_amount(single ? start : rj_text_trim(range), no_units, &last) || first > last ||
            last >= CPU_SETSIZE || last - first >= rules->max - out->count) {
            return false;
        }
        for (uint64_t cpu = first; cpu <= last; cpu++) {
            out->items[out->count++] = cpu;
        }
    }
    return out->count > 0;
}

static bool parse_text(struct rj_slice text, char *out, size_t capacity)
{
    if (text.len == 0 || text.len >= capacity) {
        return false;
    }
    for (size_t i = 0; i < text.len; i++) {
        if (iscntrl(text.data[i])) {
            return false;
        }
    }
    memcpy(out, text.data, text.len);
    out[text.len] = '\0';
    return true;
}

static bool parse_ip(struct rj_slice text, struct rj_address *out)
{
    if (rj_text_is(text, "localhost")) {
        text = RJ_LITERAL("127.0.0.1");
    }
    return rj_address_parse(text, out) == RJ_OK && out->port == 0;
}

static bool parse_address(struct rj_slice text, struct rj_address *out)
{
    static const uint8_t wildcard[sizeof out->ip];
    return (parse_ip(text, out) || rj_address_parse(text, out) == RJ_OK) &&
           memcmp(out->ip, wildcard, sizeof wildcard) != 0;
}

static bool parse_ip_limits(const struct rj_value_rules *rules, struct rj_slice text,
                            struct rj_ip_limits *out)
{
    out->count = 0;
    while (text.len > 0) {
        struct rj_slice item = rj_text_take(&text, ",");
        struct rj_address ip;
        uint64_t max = 0;
        if (out->count == RJ_MAX_IP_LIMITS || !parse_ip(rj_text_take(&item, "="), &ip) ||
            !parse_bounded(rules, rj_text_trim(item), &max)) {
            return false;
        }
        for (unsigned i = 0; i < out->count; i++) {
            if (memcmp(&out->items[i].ip, &ip, sizeof ip) == 0) {
                return false;
            }
        }
        out->items[out->count++] = (struct rj_ip_limit){ip, (uint32_t)max};
    }
    return out->count > 0;
}

static bool parse(const struct rj_value_rules *rules, struct rj_slice text, void *field)
{
    switch (rules->type) {
    case RJ_VALUE_FLAG:
        return parse_flag(text, field);
    case RJ_VALUE_CHOICE:
        return parse_choice(rules->choices, text, field);
    case RJ_VALUE_NUMBER:
    case RJ_VALUE_SIZE:
    case RJ_VALUE_DURATION:
        return parse_bounded(rules, text, field);
    case RJ_VALUE_DURATIONS:
        return parse_durations(rules, text, field);
    case RJ_VALUE_CPUS:
        return parse_cpus(rules, text, field);
    case RJ_VALUE_PATH:
        return parse_text(text, field, PATH_MAX);
    case RJ_VALUE_TEXT:
        return parse_text(text, field, RJ_TEXT_BYTES);
    case RJ_VALUE_NAME:
        return rj_text_is_name(text, "-_.") && parse_text(text, field, RJ_BROKER_NAME_BYTES);
    case RJ_VALUE_IP:
        return parse_ip(text, field);
    case RJ_VALUE_ADDRESS:
        return parse_address(text, field);
    case RJ_VALUE_ENDPOINTS:
        return rj_endpoints_parse(text, field);
    case RJ_VALUE_URLS:
        return rj_endpoints_parse_urls(text, field);
    case RJ_VALUE_IP_LIMITS:
        return parse_ip_limits(rules, text, field);
    }
    return false;
}

static void take_word(const struct rj_value_rules *rules, void *field)
{
    switch (rules->type) {
    case RJ_VALUE_CPUS:
        ((struct rj_list *)field)->count = 0;
        break;
    case RJ_VALUE_ENDPOINTS:
    case RJ_VALUE_URLS:
        ((struct rj_endpoints *)field)->count = 0;
        break;
    case RJ_VALUE_IP_LIMITS:
        ((struct rj_ip_limits *)field)->count = 0;
        break;
    case RJ_VALUE_PATH:
    case RJ_VALUE_NAME:
    case RJ_VALUE_TEXT:
        *(char *)field = '\0';
        break;
    case RJ_VALUE_IP:
    case RJ_VALUE_ADDRESS:
        *(struct rj_address *)field = (struct rj_address){0};
        break;
    default:
        RJ_ASSERT(rules->type >= RJ_VALUE_NUMBER && rules->type <= RJ_VALUE_DURATION);
        *(uint64_t *)field = rules->word_value;
    }
}

enum rj_err rj_value_parse(const struct rj_value_rules *rules, struct rj_slice text, void *field)
{
    if (rules->word != NULL && rj_text_is(text, rules->word)) {
        take_word(rules, field);
        return RJ_OK;
    }
    return parse(rules, text, field) ? RJ_OK : RJ_ERR_INVALID;
}

static void put_amount(struct rj_builder *out, const struct unit *unit, uint64_t value)
{
    while (value % unit->scale != 0 && unit[1].scale != 0) {
        unit++;
    }
    rj_builder_printf(out, "%" PRIu64 "%s", value / unit->scale, value ? unit->spellings[0] : "");
}

void rj_value_put_size(struct rj_builder *out, uint64_t bytes)
{
    put_amount(out, size_units, bytes);
}

static void put_address(struct rj_builder *out, const struct rj_address *address)
{
    char text[RJ_ADDRESS_TEXT_BYTES];
    if (address->ip_bytes != 0) {
        rj_builder_printf(out, "%s",
                          address->port != 0 ? rj_address_format(address, text)
                                             : rj_address_format_ip(address, text));
    }
}

void rj_value_put(const struct rj_value_rules *rules, const void *field, struct rj_builder *out)
{
    const struct rj_list *list = field;
    const struct rj_ip_limits *limits = field;
    const struct rj_endpoints *endpoints = field;
    size_t start = out->len;
    switch (rules->type) {
    case RJ_VALUE_FLAG:
        rj_builder_printf(out, *(const bool *)field ? "true" : "false");
        break;
    case RJ_VALUE_CHOICE:
        rj_builder_printf(out, "%s", rules->choices[*(const unsigned *)field]);
        break;
    case RJ_VALUE_NUMBER:
    case RJ_VALUE_SIZE:
    case RJ_VALUE_DURATION:
        if (rules->word == NULL || *(const uint64_t *)field != rules->word_value) {
            put_amount(out, units_of(rules->type), *(const uint64_t *)field);
        }
        break;
    case RJ_VALUE_DURATIONS:
    case RJ_VALUE_CPUS:
        for (unsigned i = 0; i < list->count; i++) {
            if (i > 0) {
                rj_builder_u8(out, rules->type == RJ_VALUE_CPUS ? ',' : ' ');
            }
            put_amount(out, units_of(rules->type), list->items[i]);
        }
        break;
    case RJ_VALUE_PATH:
    case RJ_VALUE_TEXT:
    case RJ_VALUE_NAME:
        rj_builder_put(out, rj_slice_of_text(field));
        break;
    case RJ_VALUE_IP:
    case RJ_VALUE_ADDRESS:
        put_address(out, field);
        break;
    case RJ_VALUE_ENDPOINTS:
    case RJ_VALUE_URLS:
        for (unsigned i = 0; i < endpoints->count; i++) {
            char text[RJ_ENDPOINT_TEXT_BYTES];
            rj_builder_printf(out, "%s%s%s", i > 0 ? ";" : "",
                              rj_scheme_prefix(endpoints->items[i].scheme),
                              rj_endpoint_format(&endpoints->items[i], text));
        }
        break;
    case RJ_VALUE_IP_LIMITS:
        for (unsigned i = 0; i < limits->count; i++) {
            rj_builder_put(out, i > 0 ? RJ_LITERAL(",") : RJ_LITERAL(""));
            put_address(out, &limits->items[i].ip);
            rj_builder_printf(out, "=%u", limits->items[i].max);
        }
        break;
    }
    if (out->len == start && rules->word != NULL) {
        rj_builder_put(out, rj_slice_of_text(rules->word));
    }
}

bool rj_value_equals(const struct rj_value_rules *rules, const void *one, const void *other)
{
    struct rj_builder a = rj_builder_growing();
    struct rj_builder b = rj_builder_growing();
    rj_value_put(rules, one, &a);
    rj_value_put(rules, other, &b);
    bool equal =
        !a.failed && !b.failed && rj_slice_equal(rj_builder_slice(&a), rj_builder_slice(&b));
    rj_builder_fini(&a);
    rj_builder_fini(&b);
    return equal;
}

static void describe_range(const struct rj_value_rules *rules, const char *noun,
                           struct rj_builder *out)
{
    rj_builder_printf(out, "%s from `", noun);
    put_amount(out, units_of(rules->type), rules->min);
    rj_builder_printf(out, "` to `");
    put_amount(out, units_of(rules->type), rules->max);
    rj_builder_printf(out, "`%s", rules->power_of_two ? " that is a power of two" : "");
}

void rj_value_describe(const struct rj_value_rules *rules, struct rj_builder *out)
{
    switch (rules->type) {
    case RJ_VALUE_FLAG:
        rj_builder_printf(out, "`true` or `false`");
        break;
    case RJ_VALUE_CHOICE:
        for (const char *const *choice = rules->choices; *choice != NULL; choice++) {
            const char *separator = choice[1] == NULL ? " or " : ", ";
            rj_builder_printf(out, "%s`%s`", choice == rules->choices ? "" : separator, *choice);
        }
        break;
    case RJ_VALUE_NUMBER:
        describe_range(rules, "a number", out);
        break;
    case RJ_VALUE_SIZE:
        describe_range(rules, "a size", out);
        break;
    case RJ_VALUE_DURATION:
        describe_range(rules, "a duration with its unit,", out);
        break;
    case RJ_VALUE_DURATIONS:
        rj_builder_printf(out, "up to %d ", RJ_MAX_DELAY_LEVELS);
        describe_range(rules, "durations", out);
        break;
    case RJ_VALUE_CPUS:
        if (rules->max == 1) {
            rj_builder_printf(out, "one CPU");
        } else {
            rj_builder_printf(out, "up to %" PRIu64 " CPUs, such as `0,2-4`", rules->max);
        }
        break;
    case RJ_VALUE_PATH:
        rj_builder_printf(out, "a path");
        break;
    case RJ_VALUE_TEXT:
        rj_builder_printf(out, "up to %d bytes of text", RJ_TEXT_BYTES - 1);
        break;
    case RJ_VALUE_NAME:
        rj_builder_printf(out, "up to %d ASCII letters, digits, `-`, `_` and `.`",
                          RJ_BROKER_NAME_BYTES - 1);
        break;
    case RJ_VALUE_IP:
        rj_builder_printf(out, "an IP address without a port");
        break;
    case RJ_VALUE_ADDRESS:
        rj_builder_printf(out, "one host's `IP`, `IP:PORT` or `[IPv6]:PORT`");
        break;
    case RJ_VALUE_ENDPOINTS:
        rj_builder_printf(out, "up to %d of `HOST:PORT`, with semicolons or commas between",
                          RJ_MAX_NAMESERVERS);
        break;
    case RJ_VALUE_URLS:
        rj_builder_printf(out,
                          "up to %d of `HOST:PORT`, `http://HOST:PORT` or `https://HOST:PORT`, "
                          "with commas between",
                          RJ_MAX_NAMESERVERS);
        break;
    case RJ_VALUE_IP_LIMITS:
        rj_builder_printf(out,
                          "up to %d of `IP=LIMIT`, for different addresses, with commas between",
                          RJ_MAX_IP_LIMITS);
        break;
    }
    if (rules->word != NULL) {
        rj_builder_printf(out, ", or `%s`", rules->word);
    }
}
