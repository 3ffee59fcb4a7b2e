#include "tools/cli/usage/values.h"

#include <ctype.h>
#include <stdlib.h>
#include <time.h>

#include "codec/base/number.h"
#include "codec/base/spelling.h"
#include "tools/cli/output/document.h"

#define MAX_QUANTITY 1e15

struct unit {
    const char *name;
    double factor;
};

static const struct unit durations[] = {{"ms", 1},   {"s", 1e3},   {"m", 6e4},
                                        {"h", 36e5}, {"d", 864e5}, {0}};
static const struct unit sizes[] = {
    {"", 1},        {"b", 1},        {"k", 0x1p10}, {"kb", 0x1p10}, {"kib", 0x1p10}, {"m", 0x1p20},
    {"mb", 0x1p20}, {"mib", 0x1p20}, {"g", 0x1p30}, {"gb", 0x1p30}, {"gib", 0x1p30}, {0}};

static bool read_whole(const char *text, int64_t *out)
{
    return rj_number_parse_i64(rj_slice_of_text(text), out) && *out >= 0;
}

/* One or more numbers, each with its unit. */
static bool read_quantity(const char *text, const struct unit *units, int64_t *out)
{
    double sum = 0;
    while (*text != '\0' && strcmp(text, "0") != 0) {
        size_t digits = strspn(text, "0123456789.");
        const char *number = rj_scratch_text(rj_slice_of(text, digits));
        struct rj_slice name = rj_slice_of(text + digits, strcspn(text + digits, "0123456789."));
        const struct unit *unit = units;
        while (unit->name != NULL && !rj_slice_equal_nocase(name, rj_slice_of_text(unit->name))) {
            unit++;
        }
        char *end = NULL;
        sum += strtod(number, &end) * unit->factor;
        if (end == number || *end != '\0' || unit->name == NULL || !(sum < MAX_QUANTITY)) {
            return false;
        }
        text += digits + name.len;
    }
    *out = (int64_t)(sum + 0.5);
    return true;
}

static bool read_clock_time(const char *text, int64_t now_ms, int64_t *out)
{
    time_t seconds = now_ms / 1000;
    struct tm parts;
    (void)localtime_r(&seconds, &parts);
    struct tm dated = parts;
    const char *rest = strptime(text, "%Y-%m-%d", &dated);
    parts = rest != NULL ? dated : parts;
    parts.tm_hour = parts.tm_min = parts.tm_sec = 0;
    if (rest == NULL || *rest != '\0') {
        rest = strptime(rest != NULL ? rest + (*rest == 'T') : text, "%H:%M", &parts);
    }
    if (rest != NULL && *rest == ':') {
        rest = strptime(rest, ":%S", &parts);
    }
    int64_t ms = 0;
    if (rest != NULL && *rest == '.') {
        for (int64_t scale = 100; isdigit((unsigned char)*++rest); scale /= 10) {
            ms += (*rest - '0') * scale;
        }
    }
    bool zoned = rest != NULL && *rest != '\0';
    rest = zoned ? strptime(rest, "%z", &parts) : rest;
    if (rest == NULL || *rest != '\0') {
        return false;
    }
    int day = parts.tm_mday;
    long east_s = parts.tm_gmtoff;
    parts.tm_isdst = -1;
    *out = 1000 * (zoned ? timegm(&parts) - east_s : mktime(&parts)) + ms;
    return parts.tm_mday == day && *out > 0; /* The 30th of February has become a day of March. */
}

static bool read_time(const char *text, int64_t now_ms, int64_t *out)
{
    bool relative = (text[0] == '-' || text[0] == '+') && text[1] != '\0';
    if (relative && read_quantity(text + 1, durations, out)) {
        *out = text[0] == '+' ? now_ms + *out : *out < now_ms ? now_ms - *out : 1;
        return true;
    }
    return read_clock_time(text, now_ms, out);
}

static bool read_choice(struct rj_slice choices, const char *text, int64_t *index)
{
    for (*index = 0; choices.len > 0; ++*index) {
        if (rj_slice_equal_nocase(rj_slice_cut(&choices, '|'), rj_slice_of_text(text))) {
            return true;
        }
    }
    return false;
}

static bool read_place(const char *text, int64_t now_ms, struct rj_place *out)
{
    int64_t word = 0;
    if (read_choice(RJ_LITERAL("now|start|end|first|latest|earliest"), text, &word)) {
        *out = (struct rj_place){word % 2 == 0 ? RJ_PLACE_NOW : RJ_PLACE_START, 0};
        return true;
    }
    out->kind = read_whole(text, &out->position) ? RJ_PLACE_OFFSET : RJ_PLACE_TIME;
    return out->kind == RJ_PLACE_OFFSET || read_time(text, now_ms, &out->position);
}

const char *rj_typed_read(struct rj_slice type, const char *text, int64_t now_ms,
                          struct rj_typed *out)
{
    int64_t *number = &out->number;
    bool given = text[0] != '\0';
    if (rj_slice_equal(type, RJ_LITERAL("N"))) {
        return read_whole(text, number) ? NULL : "a whole number";
    }
    if (rj_slice_equal(type, RJ_LITERAL("SIZE"))) {
        return given && read_quantity(text, sizes, number) ? NULL : "a size, such as 4096 or 1.5M";
    }
    if (rj_slice_equal(type, RJ_LITERAL("DURATION"))) {
        return given && read_quantity(text, durations, number)
                   ? NULL
                   : "a duration with its unit, such as 500ms, 30s or 1h30m";
    }
    if (rj_slice_equal(type, RJ_LITERAL("TIME"))) {
        return read_time(text, now_ms, number)
                   ? NULL
                   : "a time, such as 2027-01-31T15:04:05, 15:04, -10m or +1h";
    }
    if (rj_slice_equal(type, RJ_LITERAL("PLACE"))) {
        return read_place(text, now_ms, &out->place)
                   ? NULL
                   : "start, now, an offset, or a time such as 2027-01-31T15:04:05, 15:04 or -10m";
    }
    if (rj_slice_equal(type, RJ_LITERAL("[BROKER:]ID"))) {
        const char *colon = strrchr(text, ':');
        return colon != text && read_whole(colon != NULL ? colon + 1 : text, number) &&
                       *number <= INT32_MAX
                   ? NULL
                   : "a queue, such as 3 or broker-a:3";
    }
    if (memchr(type.data, '|', type.len) != NULL) {
        return read_choice(type, text, number)
                   ? NULL
                   : rj_scratch_format("one of %.*s", RJ_SLICE_ARGS(type));
    }
    return given ? NULL : "text that is not empty";
}

void rj_guess_consider(struct rj_guess *guess, const char *candidate)
{
    size_t len = strlen(guess->word);
    if (len > RJ_SPELLING_BYTES || strlen(candidate) > RJ_SPELLING_BYTES) {
        return;
    }
    size_t distance =
        len > 1 && strncmp(candidate, guess->word, len) == 0
            ? 1
            : rj_spelling_distance(rj_slice_of(guess->word, len), rj_slice_of_text(candidate));
    if (distance <= 1 + (size_t)(len > 4) && (guess->best == NULL || distance < guess->distance)) {
        guess->best = candidate;
        guess->distance = distance;
    }
}
