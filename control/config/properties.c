#include "control/config/properties.h"

#include <ctype.h>
#include <stdlib.h>

#include "codec/base/utf8.h"
#include "control/config/text.h"

#define UNIT_DIGITS 4

static bool continues(struct rj_slice line)
{
    size_t backslashes = 0;
    while (backslashes < line.len && line.data[line.len - 1 - backslashes] == '\\') {
        backslashes++;
    }
    return backslashes % 2 == 1;
}

/* Puts the lines of the next entry into `text`, as one. It is empty at the end. */
static struct rj_slice join_lines(struct rj_properties_reader *reader)
{
    reader->text.len = 0;
    while (reader->rest.len > 0) {
        struct rj_slice line = rj_text_take_line(&reader->rest);
        reader->lines_read++;
        if (reader->text.len == 0) {
            reader->line = reader->lines_read;
            /* A semicolon starts no key, and is a comment in the rest of the file. */
            if (line.len == 0 || rj_text_is_one_of(line.data[0], "#!;")) {
                continue;
            }
        }
        bool more = continues(line);
        rj_builder_put(&reader->text, rj_slice_of(line.data, line.len - more));
        if (!more) {
            break;
        }
    }
    return rj_builder_slice(&reader->text);
}

/* Takes the digits of a \uXXXX. */
static bool take_unit(struct rj_slice *rest, uint32_t *unit)
{
    char digits[UNIT_DIGITS + 1] = "";
    for (size_t i = 0; i < UNIT_DIGITS; i++) {
        if (i == rest->len || !isxdigit(rest->data[i])) {
            return false;
        }
        digits[i] = (char)rest->data[i];
    }
    *rest = rj_slice_after(*rest, UNIT_DIGITS);
    *unit = (uint32_t)strtoul(digits, NULL, 16);
    return true;
}

static bool take_character(struct rj_slice *rest, uint32_t *point)
{
    if (!take_unit(rest, point)) {
        return false;
    }
    if (*point < 0xd800 || *point > 0xdfff) {
        return true;
    }
    uint32_t low = 0;
    if (*point >= 0xdc00 || !rj_slice_starts_with(*rest, RJ_LITERAL("\\u"))) {
        return false;
    }
    *rest = rj_slice_after(*rest, 2);
    if (!take_unit(rest, &low) || low < 0xdc00 || low > 0xdfff) {
        return false;
    }
    *point = 0x10000 + ((*point - 0xd800) << 10) + (low - 0xdc00);
    return true;
}

/* Takes from `rest`, which is in `text`, up to the first of `stops` that is not escaped. No escape
 * is shorter than what it stands for, so this works in place. */
static struct rj_slice take_unescaped(struct rj_properties_reader *reader, struct rj_slice *rest,
                                      const char *stops)
{
    static const char letters[] = "tnrf";
    uint8_t *start = reader->text.data + (reader->text.len - rest->len);
    uint8_t *to = start;
    while (rest->len > 0 && !rj_text_is_one_of(rest->data[0], stops)) {
        bool escaped = rest->data[0] == '\\' && rest->len > 1;
        uint8_t byte = rest->data[escaped];
        *rest = rj_slice_after(*rest, 1U + escaped);
        uint32_t point = 0;
        if (escaped && rj_text_is_one_of(byte, letters)) {
            *to++ = (uint8_t) "\t\n\r\f"[strchr(letters, byte) - letters];
        } else if (!escaped || byte != 'u') {
            *to++ = byte;
        } else if (take_character(rest, &point)) {
            to = rj_utf8_write(to, point);
        } else {
            reader->problem = "\\u must start a character, as in \\u00e9; write a backslash twice";
        }
    }
    return rj_text_trim(rj_slice_of(start, (size_t)(to - start)));
}

static void skip_any(struct rj_slice *rest, const char *set)
{
    while (rest->len > 0 && rj_text_is_one_of(rest->data[0], set)) {
        *rest = rj_slice_after(*rest, 1);
    }
}

bool rj_properties_reader_next(struct rj_properties_reader *reader)
{
    struct rj_slice rest = join_lines(reader);
    bool found = rest.len > 0;
    if (reader->text.failed) {
        reader->problem = "there is no memory to read it";
    } else if (found && memchr(rest.data, '\0', rest.len) != NULL) {
        reader->problem = RJ_TEXT_NUL_PROBLEM;
    } else if (found) {
        reader->key = take_unescaped(reader, &rest, "=: \t\f");
        skip_any(&rest, " \t\f");
        rest = rj_slice_after(rest, rest.len > 0 && rj_text_is_one_of(rest.data[0], "=:"));
        reader->value = take_unescaped(reader, &rest, "");
    }
    return found && reader->problem == NULL;
}

void rj_properties_reader_fini(struct rj_properties_reader *reader)
{
    rj_builder_fini(&reader->text);
}
