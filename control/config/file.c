#include "control/config/file.h"

#include <errno.h>
#include <ini.h>
#include <stdio.h>
#include <stdlib.h>

#include "codec/base/trim.h"
#include "control/config/apache.h"
#include "control/config/text.h"

struct reader {
    struct rj_config *config;
    struct rj_slice rest;
    struct rj_origin here;
    bool expects_key; /* The line is no blank, comment or heading, and gave no key yet. */
    bool failed;
};

static void fail(struct reader *reader, const char *cause)
{
    rj_origin_report(&reader->here, RJ_ERROR, "%s", cause);
    reader->failed = true;
}

static bool is_blank_or_comment(struct rj_slice text)
{
    return text.len == 0 || text.data[0] == '#' || text.data[0] == ';';
}

/* inih ignores whatever follows a heading, which would silently drop a key. */
static bool is_heading(struct rj_slice line)
{
    const uint8_t *end = line.data[0] == '[' ? memchr(line.data, ']', line.len) : NULL;
    return end != NULL &&
           is_blank_or_comment(rj_text_trim(rj_slice_after(line, (size_t)(end + 1 - line.data))));
}

/* Hands inih whole lines without indentation, which it would take for a continued value. */
static char *next_line(char *buffer, int capacity, void *context)
{
    struct reader *reader = context;
    if (reader->expects_key) {
        fail(reader, "expected \"key = value\", \"[section]\" or a comment");
    }
    if (reader->failed || reader->rest.len == 0) {
        return NULL;
    }
    reader->here.line++;
    struct rj_slice line = rj_text_take_line(&reader->rest);
    if (memchr(line.data, '\0', line.len) != NULL) {
        fail(reader, RJ_TEXT_NUL_PROBLEM);
        return NULL;
    }
    if (is_blank_or_comment(line)) {
        line.len = 0;
    } else if (line.len >= (size_t)capacity) {
        rj_origin_report(&reader->here, RJ_ERROR, "the line is longer than %d bytes", capacity - 1);
        reader->failed = true;
        return NULL;
    }
    reader->expects_key = line.len > 0 && !is_heading(line);
    memcpy(buffer, line.data, line.len);
    buffer[line.len] = '\0';
    return buffer;
}

static int take_key(void *context, const char *section, const char *name, const char *text)
{
    struct reader *reader = context;
    reader->expects_key = false;

    struct rj_slice value = rj_text_trim(rj_slice_of_text(text));
    if (value.len > 0 && (value.data[0] == '"' || value.data[0] == '\'')) {
        if (value.len == 1 || value.data[value.len - 1] != value.data[0]) {
            fail(reader, "the quote is not closed; # or ; after a space starts a comment");
            return 0;
        }
        value = rj_slice_of(value.data + 1, value.len - 2);
    }
    struct rj_slice prefix = rj_text_trim(rj_slice_of_text(section));
    char key[2 * RJ_KEY_NAME_BYTES];
    (void)snprintf(key, sizeof key, "%.*s%s%.*s", RJ_SLICE_ARGS(prefix), prefix.len ? "." : "",
                   RJ_SLICE_ARGS(rj_text_trim(rj_slice_of_text(name))));
    reader->failed = rj_config_set(reader->config, rj_slice_of_text(key), value,
                                   reader->here.source, reader->here.line) != RJ_OK;
    return !reader->failed;
}

/* What comes before the first heading is RocketMQ's if it has any of RocketMQ's keys. */
static enum rj_err read_apache_part(struct reader *reader)
{
    struct rj_slice rest = reader->rest;
    unsigned lines = 0;
    for (struct rj_slice ahead = rest; ahead.len > 0; rest = ahead, lines++) {
        if (rj_slice_starts_with(rj_text_take_line(&ahead), RJ_LITERAL("["))) {
            break;
        }
    }
    struct rj_slice part = rj_slice_of(reader->rest.data, reader->rest.len - rest.len);
    if (!rj_apache_recognises(part)) {
        return RJ_OK;
    }
    reader->rest = rest;
    reader->here.line = lines;
    return rj_apache_read(reader->config, part);
}

enum rj_err rj_config_read_text(struct rj_config *config, const char *path, struct rj_slice text)
{
    static char comment_prefixes[] = ";#";
    ini_inline_comment_prefixes = comment_prefixes;
    ini_max_line = RJ_CONFIG_LINE_BYTES + 1;

    struct reader reader = {
        .config = config, .rest = rj_text_unmark(text), .here = {.source = path}};
    config->file = path;
    if (read_apache_part(&reader) != RJ_OK) {
        return RJ_ERR_INVALID;
    }
    unsigned lines_before = reader.here.line;
    int bad_line = ini_parse_stream(next_line, &reader, take_key, &reader);
    if (bad_line != 0 && !reader.failed) {
        reader.here.line = bad_line > 0 ? lines_before + (unsigned)bad_line : 0;
        fail(&reader, "cannot be read as INI");
    }
    return reader.failed ? RJ_ERR_INVALID : RJ_OK;
}

enum rj_err rj_config_read_file(struct rj_config *config, const char *path)
{
    uint8_t *text = malloc(RJ_CONFIG_FILE_BYTES + 1);
    FILE *file = text != NULL ? fopen(path, "re") : NULL;
    size_t len = file != NULL ? fread(text, 1, RJ_CONFIG_FILE_BYTES + 1, file) : 0;
    enum rj_err err = RJ_ERR_INVALID;
    if (file == NULL || ferror(file)) {
        rj_report(RJ_ERROR, "cannot read the config file %s: %s", path, strerror(errno));
    } else if (len > RJ_CONFIG_FILE_BYTES) {
        rj_report(RJ_ERROR, "%s: a config file can be at most 1MiB", path);
    } else {
        err = rj_config_read_text(config, path, rj_slice_of(text, len));
    }
    if (file != NULL) {
        (void)fclose(file);
    }
    free(text);
    return err;
}
