#include "control/config/text.h"

#include <ctype.h>

#define ECHO_BYTES 80

bool rj_text_is_one_of(uint8_t byte, const char *set)
{
    return byte != 0 && strchr(set, byte) != NULL;
}

bool rj_text_is(struct rj_slice text, const char *word)
{
    return rj_slice_equal_nocase(text, rj_slice_of_text(word));
}

bool rj_text_find_word(const char *words, struct rj_slice text, struct rj_slice *found)
{
    for (struct rj_slice rest = rj_slice_of_text(words != NULL ? words : ""); rest.len > 0;) {
        struct rj_slice word = rj_slice_cut(&rest, ' ');
        if (rj_slice_equal_nocase(word, text)) {
            *found = word;
            return true;
        }
    }
    return false;
}

struct rj_slice rj_text_echo(struct rj_slice text)
{
    return rj_slice_of(text.data, rj_min(text.len, ECHO_BYTES));
}

struct rj_slice rj_text_take(struct rj_slice *rest, const char *separators)
{
    size_t len = 0;
    while (len < rest->len && !rj_text_is_one_of(rest->data[len], separators)) {
        len++;
    }
    struct rj_slice part = rj_slice_of(rest->data, len);
    *rest = rj_slice_after(*rest, rj_min(len + 1, rest->len));
    return rj_text_trim(part);
}

struct rj_slice rj_text_take_line(struct rj_slice *rest)
{
    const uint8_t *start = rest->data;
    struct rj_slice line = rj_text_take(rest, "\r\n");
    if (rest->data != start && rest->data[-1] == '\r' &&
        rj_slice_starts_with(*rest, RJ_LITERAL("\n"))) {
        *rest = rj_slice_after(*rest, 1);
    }
    return line;
}

bool rj_text_is_name(struct rj_slice text, const char *punctuation)
{
    for (size_t i = 0; i < text.len; i++) {
        if (!isalnum(text.data[i]) && !rj_text_is_one_of(text.data[i], punctuation)) {
            return false;
        }
    }
    return text.len > 0;
}
