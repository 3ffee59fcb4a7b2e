#include "codec/web/sockjs.h"

#include <jansson.h>

#include "codec/base/trim.h"

static enum rj_web_endpoint transport_named(struct rj_slice name)
{
    static const char *const names[] = {
        [RJ_SOCKJS_SOCKET] = "websocket",
        [RJ_SOCKJS_POLL] = "xhr",
        [RJ_SOCKJS_STREAM] = "xhr_streaming",
        [RJ_SOCKJS_SEND] = "xhr_send",
    };
    for (unsigned i = RJ_SOCKJS_SOCKET; i < RJ_COUNT_OF(names); i++) {
        if (rj_slice_equal(name, rj_slice_of_text(names[i]))) {
            return i;
        }
    }
    return RJ_WEB_NOTHING;
}

enum rj_web_endpoint rj_web_endpoint_of(struct rj_slice path, struct rj_slice *session)
{
    *session = rj_slice_of(NULL, 0);
    bool is_absolute = rj_slice_cut(&path, '/').len == 0;
    /* RabbitMQ has served these two. */
    if (!is_absolute || !rj_slice_lists(RJ_LITERAL("ws stomp"), ' ', rj_slice_cut(&path, '/'))) {
        return RJ_WEB_NOTHING;
    }
    if (path.len == 0 || rj_slice_equal(path, RJ_LITERAL("websocket"))) {
        return RJ_WEB_SOCKET;
    }
    if (rj_slice_equal(path, RJ_LITERAL("info"))) {
        return RJ_SOCKJS_INFO;
    }
    struct rj_slice server = rj_slice_cut(&path, '/');
    struct rj_slice id = rj_slice_cut(&path, '/');
    if (server.len == 0 || id.len == 0 || id.len > RJ_SOCKJS_MAX_SESSION_BYTES) {
        return RJ_WEB_NOTHING;
    }
    *session = id;
    return transport_named(path);
}

static bool put_string(const json_t *string, struct rj_builder *out)
{
    rj_builder_put(out, rj_slice_of(json_string_value(string), json_string_length(string)));
    return json_is_string(string);
}

/* jansson takes some 70 bytes for a value of 3, so it is given one string at a time. */
static bool take_string(struct rj_slice *rest, struct rj_builder *out)
{
    json_error_t end;
    json_t *string =
        rj_slice_starts_with(*rest, RJ_LITERAL("\""))
            ? json_loadb((const char *)rest->data, rest->len,
                         JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_DISABLE_EOF_CHECK, &end)
            : NULL;
    bool taken = put_string(string, out);
    json_decref(string);
    *rest = rj_slice_after(*rest, taken ? (size_t)end.position : 0);
    return taken;
}

static bool take_sign(struct rj_slice *rest, uint8_t sign)
{
    *rest = rj_text_trim(*rest);
    bool there = rest->len > 0 && rest->data[0] == sign;
    *rest = rj_text_trim(rj_slice_after(*rest, there));
    return there;
}

enum rj_err rj_sockjs_decode(uint8_t *json, size_t *bytes)
{
    /* A string is shorter than its JSON, so the writing stays behind the reading. */
    struct rj_slice rest = rj_slice_of(json, *bytes);
    struct rj_builder out = rj_builder_over(json, *bytes);
    bool valid = true;
    if (!take_sign(&rest, '[')) {
        valid = take_string(&rest, &out);
    } else if (!take_sign(&rest, ']')) {
        while ((valid = take_string(&rest, &out)) && take_sign(&rest, ',')) {
        }
        valid = valid && take_sign(&rest, ']');
    }
    *bytes = out.len;
    return valid && rj_text_trim(rest).len == 0 ? RJ_OK : RJ_ERR_MALFORMED;
}

static int put_json(const char *text, size_t bytes, void *out)
{
    rj_builder_put(out, rj_slice_of(text, bytes));
    return 0;
}

void rj_sockjs_add_message(struct rj_builder *out, struct rj_slice text)
{
    if (out->len == 0) {
        rj_builder_put(out, RJ_LITERAL("a["));
    } else {
        out->data[out->len - 1] = ',';
    }
    /* Browsers mangle some characters beyond ASCII unless they are escaped. */
    json_t *string = json_stringn_nocheck((const char *)text.data, text.len);
    out->failed |=
        json_dump_callback(string, put_json, out, JSON_ENCODE_ANY | JSON_ENSURE_ASCII) != 0;
    json_decref(string);
    rj_builder_u8(out, ']');
}
