#include "tools/cli/output/show.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "codec/base/assert.h"
#include "codec/base/number.h"
#include "tools/cli/output/progress.h"
#include "tools/cli/output/text.h"

#define MAX_COLUMNS 16
#define STALL_MS 500
#define FLUSH_BYTES (64 * RJ_KIB)

static struct {
    struct rj_builder buffer;
    bool json;
    bool terminal;
    bool styles;
    int error; /* Of the first write that failed. */
} output = {.buffer.grows = true};

void rj_show_init(bool json)
{
    const char *no_color = getenv("NO_COLOR");
    const char *term = getenv("TERM");
    output.json = json;
    output.terminal = isatty(STDOUT_FILENO);
    output.styles = output.terminal && (no_color == NULL || no_color[0] == '\0') && term != NULL &&
                    strcmp(term, "dumb") != 0;
}

enum rj_exit rj_show_fini(enum rj_exit status)
{
    rj_show_flush();
    rj_builder_fini(&output.buffer);
    if (output.error == 0 || output.error == EPIPE) {
        return status;
    }
    return rj_cli_fail(status == RJ_EXIT_OK ? RJ_EXIT_FAILED : status,
                       "cannot write to standard output: %s", strerror(output.error));
}

bool rj_show_is_json(void)
{
    return output.json;
}

bool rj_show_is_terminal(void)
{
    return output.terminal;
}

const char *rj_show_styled(const char *style, const char *text)
{
    return output.styles ? rj_scratch_format("\033[%sm%s\033[0m", style, text) : text;
}

struct rj_builder *rj_show_buffer(void)
{
    return &output.buffer;
}

static void write_all(struct rj_slice rest)
{
    if (rest.len > 0 && output.terminal) {
        rj_progress_clear();
    }
    struct pollfd room = {.fd = STDOUT_FILENO, .events = POLLOUT};
    while (rest.len > 0 && output.error == 0) {
        /* After a signal, a reader that has stalled does not hold up the end. */
        bool hurried = rj_cli_interrupted();
        if (hurried && poll(&room, 1, STALL_MS) == 0) {
            output.error = EPIPE;
            break;
        }
        ssize_t written =
            write(STDOUT_FILENO, rest.data, hurried ? rj_min(rest.len, PIPE_BUF) : rest.len);
        if (written >= 0) {
            rest = rj_slice_after(rest, (size_t)written);
        } else if (errno == EAGAIN) {
            (void)poll(&room, 1, STALL_MS);
        } else if (errno != EINTR) {
            output.error = errno;
        }
    }
}

void rj_show_flush(void)
{
    (void)rj_scratch_need(output.buffer.failed ? NULL : &output);
    write_all(rj_builder_slice(&output.buffer));
    output.buffer.len = 0;
}

void rj_show_put(struct rj_slice bytes)
{
    if (bytes.len < FLUSH_BYTES) {
        rj_builder_put(&output.buffer, bytes);
    } else {
        rj_show_flush();
        write_all(bytes);
    }
}

bool rj_show_pace(void)
{
    if (output.buffer.len >= FLUSH_BYTES) {
        rj_show_flush();
    }
    return output.error == 0;
}

bool rj_show_is_gone(void)
{
    struct pollfd watch = {.fd = STDOUT_FILENO};
    return output.error != 0 || poll(&watch, 1, 0) > 0;
}

void rj_show_line(const char *format, ...)
{
    if (!output.json) {
        va_list args;
        va_start(args, format);
        rj_text_put_safe(&output.buffer, rj_slice_of_text(rj_scratch_vformat(format, args)), false);
        va_end(args);
        rj_show_gap();
    }
}

void rj_show_gap(void)
{
    if (!output.json) {
        rj_builder_u8(&output.buffer, '\n');
    }
}

/* Takes `unit` off the end of `name`, if it is there. */
static bool take_unit(struct rj_slice *name, const char *unit)
{
    size_t len = strlen(unit);
    bool found = name->len > len && memcmp(name->data + name->len - len, unit, len) == 0;
    name->len -= found ? len : 0;
    return found;
}

static const char *heading_of(struct rj_slice name, bool capitals)
{
    bool rate = take_unit(&name, "_per_s");
    (void)(take_unit(&name, "_at_ms") || take_unit(&name, "_ms") || take_unit(&name, "_bytes") ||
           take_unit(&name, "_ratio"));
    struct rj_builder text = rj_builder_growing();
    for (size_t i = 0; i < name.len; i++) {
        uint8_t byte = name.data[i];
        bool raised = (capitals || i == 0) && byte >= 'a' && byte <= 'z';
        rj_builder_u8(&text, byte == '_' ? ' ' : raised ? byte - 'a' + 'A' : byte);
    }
    rj_builder_put(&text, rate ? RJ_LITERAL("/s") : RJ_LITERAL(""));
    return rj_scratch_finish(&text);
}

static const char *number_text(struct rj_slice name, const json_t *value)
{
    int64_t whole = json_integer_value(value);
    double real = json_number_value(value);
    if (take_unit(&name, "_at_ms")) {
        return rj_text_time(whole);
    }
    if (take_unit(&name, "_ms")) {
        return rj_text_duration(whole);
    }
    if (take_unit(&name, "_bytes")) {
        return rj_text_size(whole);
    }
    if (take_unit(&name, "_ratio")) {
        return rj_scratch_format("%.0f%%", 100 * real);
    }
    if (json_is_real(value)) {
        return real >= 100 && real < 1e18 ? rj_text_digits((int64_t)(real + 0.5))
                                          : rj_scratch_format("%.*f", real != 0, real);
    }
    /* An offset or a position is there to be copied. */
    bool copied = take_unit(&name, "_offset") || rj_slice_equal(name, RJ_LITERAL("offset")) ||
                  rj_slice_equal(name, RJ_LITERAL("position"));
    return output.terminal && !copied ? rj_text_digits(whole)
                                      : rj_scratch_format("%lld", (long long)whole);
}

static const char *value_text(struct rj_slice name, json_t *value)
{
    if (json_is_number(value)) {
        return number_text(name, value);
    }
    if (json_is_boolean(value)) {
        return json_is_true(value) ? "yes" : "no";
    }
    struct rj_builder text = rj_builder_growing();
    rj_text_put_safe(&text, rj_doc_bytes(value), false);
    for (size_t i = 0; i < json_array_size(value); i++) {
        rj_builder_printf(&text, "%s%s", i > 0 ? "," : "",
                          value_text(name, json_array_get(value, i)));
    }
    for (void *at = json_object_iter(value); at != NULL; at = json_object_iter_next(value, at)) {
        struct rj_slice key = rj_slice_of(json_object_iter_key(at), json_object_iter_key_len(at));
        rj_builder_printf(&text, "%s%s=%s", text.len > 0 ? " " : "", rj_text_safe(key),
                          value_text(name, json_object_iter_value(at)));
    }
    rj_builder_put(&text, text.len > 0 ? RJ_LITERAL("") : RJ_LITERAL("-"));
    return rj_scratch_finish(&text);
}

const char *rj_show_cell(json_t *object, struct rj_slice name)
{
    return value_text(name, json_object_getn(object, (const char *)name.data, name.len));
}

struct column {
    struct rj_slice name;
    size_t width;
    bool numeric;
};

static void put_row(struct rj_builder *out, const struct column *columns, size_t count,
                    const char *const *cells)
{
    for (size_t i = 0; i < count; i++) {
        int gap = (int)(columns[i].width - rj_text_width(rj_slice_of_text(cells[i])));
        bool last = i + 1 == count;
        rj_builder_printf(out, "%*s%s%*s", columns[i].numeric ? gap : 0, "", cells[i],
                          last ? 0 : (columns[i].numeric ? 0 : gap) + 2, "");
    }
    rj_builder_u8(out, '\n');
}

void rj_show_put_table(struct rj_builder *out, json_t *rows, const char *members)
{
    struct column columns[MAX_COLUMNS] = {0};
    size_t count = 0;
    for (struct rj_slice rest = rj_slice_of_text(members); rest.len > 0; count++) {
        RJ_ASSERT(count < MAX_COLUMNS);
        columns[count].name = rj_slice_cut(&rest, ' ');
    }
    size_t lines = json_array_size(rows) + 1;
    const char **cells = rj_scratch_need(calloc(lines * MAX_COLUMNS, sizeof *cells));
    for (size_t line = 0; line < lines; line++) {
        json_t *row = line > 0 ? json_array_get(rows, line - 1) : NULL;
        for (size_t i = 0; i < count; i++) {
            struct rj_slice name = columns[i].name;
            const char *cell = line > 0 ? rj_show_cell(row, name) : heading_of(name, true);
            json_t *value = json_object_getn(row, (const char *)name.data, name.len);
            cells[line * MAX_COLUMNS + i] = cell;
            columns[i].width = rj_max(columns[i].width, rj_text_width(rj_slice_of_text(cell)));
            columns[i].numeric |= json_is_number(value) && !take_unit(&name, "_at_ms");
        }
    }
    for (size_t line = 0; line < lines; line++) {
        put_row(out, columns, count, cells + line * MAX_COLUMNS);
    }
    free(cells);
}

void rj_show_table(json_t *rows, const char *members)
{
    if (!output.json) {
        struct rj_builder table = rj_builder_growing();
        rj_show_put_table(&table, rows, members);
        struct rj_slice rest = rj_slice_of_text(rj_scratch_finish(&table));
        const char *headings = rj_scratch_text(rj_slice_cut(&rest, '\n'));
        rj_builder_printf(&output.buffer, "%s\n", rj_show_styled("1", headings));
        rj_builder_put(&output.buffer, rest);
    }
}

void rj_show_record(json_t *object, const char *members)
{
    int width = 0;
    for (int pass = 0; pass < 2 && !output.json; pass++) {
        for (struct rj_slice rest = rj_slice_of_text(members); rest.len > 0;) {
            struct rj_slice name = rj_slice_cut(&rest, ' ');
            const char *heading = heading_of(name, false);
            width = (int)rj_max((size_t)width, strlen(heading));
            if (pass == 1 && json_object_getn(object, (const char *)name.data, name.len) != NULL) {
                rj_builder_printf(&output.buffer, "%s%*s  %s\n", rj_show_styled("1", heading),
                                  width - (int)strlen(heading), "", rj_show_cell(object, name));
            }
        }
    }
}

/* `depth` is negative for JSON on one line. */
static void put_break(struct rj_builder *out, int depth)
{
    if (depth >= 0) {
        rj_builder_printf(out, "\n%*s", 2 * depth, "");
    }
}

static void put_json(struct rj_builder *out, json_t *value, int depth)
{
    bool object = json_is_object(value);
    if (object || json_is_array(value)) {
        size_t count = json_object_size(value) + json_array_size(value);
        int inner = depth < 0 ? depth : depth + 1;
        void *at = json_object_iter(value);
        rj_builder_u8(out, object ? '{' : '[');
        for (size_t i = 0; i < count; i++, at = json_object_iter_next(value, at)) {
            rj_builder_put(out, rj_slice_of(",", i > 0));
            put_break(out, inner);
            if (object) {
                rj_text_put_json(
                    out, rj_slice_of(json_object_iter_key(at), json_object_iter_key_len(at)));
                rj_builder_put(out, rj_slice_of(": ", depth < 0 ? 1 : 2));
            }
            put_json(out, object ? json_object_iter_value(at) : json_array_get(value, i), inner);
        }
        put_break(out, count > 0 ? depth : -1);
        rj_builder_u8(out, object ? '}' : ']');
    } else if (json_is_string(value)) {
        rj_text_put_json(out, rj_doc_bytes(value));
    } else if (json_is_integer(value)) {
        rj_builder_decimal(out, json_integer_value(value));
    } else if (json_is_real(value)) {
        rj_builder_printf(out, "%.10g", json_real_value(value));
    } else {
        rj_builder_printf(out, "%s",
                          json_is_true(value)    ? "true"
                          : json_is_false(value) ? "false"
                                                 : "null");
    }
}

void rj_show_put_json_line(struct rj_builder *out, json_t *value)
{
    put_json(out, value, -1);
    rj_builder_u8(out, '\n');
}

void rj_show_json(json_t *value)
{
    if (output.json) {
        put_json(&output.buffer, value, output.terminal ? 0 : -1);
        rj_builder_u8(&output.buffer, '\n');
    }
}

void rj_show_rows(json_t *rows, const char *members, const char *if_empty)
{
    rj_show_json(rows);
    if (json_array_size(rows) > 0) {
        rj_show_table(rows, members);
    } else if (!output.json) {
        rj_cli_note("%s", if_empty);
    }
}
