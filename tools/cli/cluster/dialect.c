#include "tools/cli/cluster/dialect.h"

#include <ctype.h>

#include "codec/rocketmq/json_text.h"

#define MAX_DEPTH 64

/* The size of the string that starts `text`, or of its first byte if none does. */
static size_t token_bytes(struct rj_slice text)
{
    size_t at = 1;
    if (text.data[0] != '"') {
        return at;
    }
    while (at < text.len && text.data[at] != '"') {
        at += text.data[at] == '\\' ? 2 : 1;
    }
    return rj_min(at + 1, text.len);
}

/* What comes before the colon that ends the key. */
static struct rj_slice odd_key(struct rj_slice text)
{
    size_t at = 0;
    for (int64_t depth = 0; at < text.len && (depth > 0 || text.data[at] != ':');) {
        depth += (text.data[at] == '{') - (text.data[at] == '}');
        at += token_bytes(rj_slice_after(text, at));
    }
    return rj_slice_of(text.data, at);
}

json_t *rj_dialect_parse(struct rj_slice text)
{
    struct rj_builder standard = rj_builder_growing();
    bool in_object[MAX_DEPTH] = {false};
    size_t depth = 0;
    bool key_due = false;
    while (text.len > 0) {
        uint8_t byte = text.data[0];
        struct rj_slice token = rj_slice_of(text.data, token_bytes(text));
        if (key_due && (byte == '{' || byte == '-' || isdigit(byte))) {
            token = odd_key(text);
            rj_json_quote(&standard, token);
            key_due = false;
        } else {
            rj_builder_put(&standard, token);
            if (byte == '{' || byte == '[') {
                if (++depth == MAX_DEPTH) {
                    break;
                }
                in_object[depth] = byte == '{';
            }
            depth -= depth > 0 && (byte == '}' || byte == ']');
            key_due = isspace(byte) ? key_due : in_object[depth] && (byte == '{' || byte == ',');
        }
        text = rj_slice_after(text, token.len);
    }
    json_t *root = json_loadb((const char *)standard.data, standard.len, JSON_ALLOW_NUL, NULL);
    rj_builder_fini(&standard);
    return rj_scratch_keep(root);
}
