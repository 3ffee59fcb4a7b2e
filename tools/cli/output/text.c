#include "tools/cli/output/text.h"

#include <inttypes.h>
#include <time.h>
#include <wchar.h>

#include "codec/base/number.h"
#include "codec/base/utf8.h"
#include "tools/cli/output/document.h"

#define LINE_COLUMNS 80

static bool is_hazard(uint32_t point)
{
    return point < ' ' || (point >= 0x7f && point < 0xa0) || point == 0x61c || point == 0x200e ||
           point == 0x200f || (point >= 0x2028 && point <= 0x202e) ||
           (point >= 0x2066 && point <= 0x2069);
}

static size_t plain_bytes(struct rj_slice text, bool json)
{
    size_t at = 0;
    while (at < text.len) {
        uint32_t point = text.data[at];
        size_t step = point < 0x80 ? 1 : rj_utf8_read(rj_slice_after(text, at), &point);
        if (step == 0 || is_hazard(point) || (json && (point == '"' || point == '\\'))) {
            break;
        }
        at += step;
    }
    return at;
}

/* Escapes the character that starts `text`, and returns its size. */
static size_t put_escape(struct rj_builder *out, struct rj_slice text, bool json, bool lines)
{
    static const char named[] = "\n\t\r\"\\";
    uint32_t point = 0;
    size_t bytes = rj_utf8_read(text, &point);
    const char *name = memchr(named, text.data[0], sizeof named - 1);
    if (lines && (text.data[0] == '\n' || text.data[0] == '\t')) {
        rj_builder_u8(out, text.data[0]);
    } else if (name != NULL) {
        rj_builder_u8(out, '\\');
        rj_builder_u8(out, (uint8_t) "ntr\"\\"[name - named]);
    } else if (json || bytes > 1) {
        rj_builder_printf(out, "\\u%04" PRIx32, bytes > 0 ? point : 0xfffd);
    } else {
        rj_builder_printf(out, "\\x%02x", text.data[0]);
    }
    return rj_max(bytes, 1);
}

static void put_escaped(struct rj_builder *out, struct rj_slice text, bool json, bool lines)
{
    while (text.len > 0) {
        size_t plain = plain_bytes(text, json);
        rj_builder_put(out, rj_slice_of(text.data, plain));
        text = rj_slice_after(text, plain);
        if (text.len > 0) {
            text = rj_slice_after(text, put_escape(out, text, json, lines));
        }
    }
}

void rj_text_put_safe(struct rj_builder *out, struct rj_slice text, bool lines)
{
    put_escaped(out, text, false, lines);
}

const char *rj_text_safe(struct rj_slice text)
{
    struct rj_builder out = rj_builder_growing();
    rj_text_put_safe(&out, text, false);
    return rj_scratch_finish(&out);
}

void rj_text_put_json(struct rj_builder *out, struct rj_slice text)
{
    rj_builder_u8(out, '"');
    put_escaped(out, text, true, false);
    rj_builder_u8(out, '"');
}

/* Returns how many bytes fit in `limit` columns, and sets the columns that they take. */
static size_t measure(struct rj_slice text, size_t limit, size_t *columns)
{
    size_t at = 0;
    for (*columns = 0; at < text.len;) {
        uint32_t point = 0;
        size_t step = rj_max(rj_utf8_read(rj_slice_after(text, at), &point), 1);
        int width = wcwidth((wchar_t)point);
        size_t next = *columns + (width < 0 ? 1 : (size_t)width);
        if (next > limit) {
            break;
        }
        *columns = next;
        at += step;
    }
    return at;
}

size_t rj_text_width(struct rj_slice text)
{
    size_t columns = 0;
    (void)measure(text, SIZE_MAX, &columns);
    return columns;
}

struct rj_slice rj_text_clip(struct rj_slice text, size_t columns)
{
    return rj_slice_of(text.data, measure(text, columns, &columns));
}

void rj_text_put_wrapped(struct rj_builder *out, const char *text, int indent)
{
    size_t column = (size_t)indent;
    for (struct rj_slice rest = rj_slice_of_text(text); rest.len > 0;) {
        struct rj_slice word = rj_slice_cut(&rest, ' ');
        size_t width = rj_text_width(word);
        if (column > (size_t)indent && column + 1 + width > LINE_COLUMNS) {
            rj_builder_printf(out, "\n%*s", indent, "");
            column = (size_t)indent;
        } else if (column > (size_t)indent) {
            rj_builder_u8(out, ' ');
            column++;
        }
        rj_builder_put(out, word);
        column += width;
    }
    rj_builder_u8(out, '\n');
}

const char *rj_text_digits(int64_t number)
{
    uint8_t plain[RJ_NUMBER_MAX_BYTES];
    uint8_t grouped[2 * RJ_NUMBER_MAX_BYTES];
    size_t count = rj_number_format_i64(plain, number);
    size_t len = 0;
    for (size_t i = 0; i < count; i++) {
        if (i > (number < 0) && (count - i) % 3 == 0) {
            grouped[len++] = ',';
        }
        grouped[len++] = plain[i];
    }
    return rj_scratch_text(rj_slice_of(grouped, len));
}

const char *rj_text_count(int64_t count, const char *noun)
{
    return rj_scratch_format("%s %s%s", rj_text_digits(count), noun, count == 1 ? "" : "s");
}

const char *rj_text_size(int64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
    double value = (double)bytes;
    size_t unit = 0;
    for (; value >= 1024 && unit + 1 < RJ_COUNT_OF(units); unit++) {
        value /= 1024;
    }
    return rj_scratch_format("%.*f %s", unit > 0 && value < 100, value, units[unit]);
}

const char *rj_text_duration(int64_t ms)
{
    static const struct {
        uint64_t ms;
        const char *name;
    } units[] = {{86400000, "d"}, {3600000, "h"}, {60000, "m"}, {1000, "s"}, {1, "ms"}};
    uint64_t rest = ms < 0 ? 0 - (uint64_t)ms : (uint64_t)ms;
    if (ms > 1000 && ms < 10000 && ms % 1000 >= 100) {
        return rj_scratch_format("%d.%ds", (int)(ms / 1000), (int)(ms % 1000 / 100));
    }
    size_t unit = 0;
    while (rest < units[unit].ms && units[unit].ms > 1) {
        unit++;
    }
    const char *text = rj_scratch_format("%s%" PRIu64 "%s", ms < 0 ? "-" : "",
                                         rest / units[unit].ms, units[unit].name);
    uint64_t smaller = units[unit].ms > 1000 ? rest % units[unit].ms / units[unit + 1].ms : 0;
    return smaller > 0 ? rj_scratch_format("%s%" PRIu64 "%s", text, smaller, units[unit + 1].name)
                       : text;
}

const char *rj_text_time(int64_t ms)
{
    time_t seconds = ms / 1000;
    struct tm local;
    char text[64];
    bool known = ms > 0 && localtime_r(&seconds, &local) != NULL;
    return known ? rj_scratch_text(rj_slice_of(text, strftime(text, sizeof text, "%F %T", &local)))
                 : "-";
}
