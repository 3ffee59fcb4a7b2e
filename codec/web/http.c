#include "codec/web/http.h"

#include "codec/base/number.h"
#include "codec/base/trim.h"

size_t rj_http_head_bytes(struct rj_slice stream, size_t searched_bytes)
{
    for (size_t at = rj_max(searched_bytes, 2); at < stream.len; at++) {
        const uint8_t *end = stream.data + at;
        if (end[0] == '\n' && (end[-1] == '\n' || (end[-1] == '\r' && end[-2] == '\n'))) {
            return at + 1;
        }
    }
    return 0;
}

/* False if the line has a control character. */
static bool take_line(struct rj_slice *rest, struct rj_slice *line)
{
    *line = rj_slice_cut(rest, '\n');
    line->len -= line->len > 0 && line->data[line->len - 1] == '\r';
    for (size_t i = 0; i < line->len; i++) {
        if ((line->data[i] < ' ' && line->data[i] != '\t') || line->data[i] == 0x7f) {
            return false;
        }
    }
    return true;
}

static struct rj_slice *member_for(struct rj_http_request *request, struct rj_slice name)
{
#define X(member, text)                                  \
    if (rj_slice_equal_nocase(name, RJ_LITERAL(text))) { \
        return &request->member;                         \
    }
    RJ_HTTP_HEADERS(X)
#undef X
    return NULL;
}

static const char *take_header(struct rj_slice line, struct rj_http_request *out)
{
    struct rj_slice value = line;
    struct rj_slice name = rj_slice_cut(&value, ':');
    if (name.len == 0 || name.len == line.len || rj_text_trim(name).len != name.len) {
        return "a header is not of the form NAME: VALUE";
    }
    struct rj_slice *member = member_for(out, name);
    if (member == NULL) {
        return NULL;
    }
    if (member->data == NULL) {
        *member = rj_text_trim(value);
    } else if (member != &out->connection && member != &out->websocket_protocol) {
        /* A proxy in front might believe the other one. */
        return "a header that may stand only once is repeated";
    }
    return NULL;
}

static const char *find_body(struct rj_http_request *request)
{
    int64_t bytes = 0;
    if (request->transfer_encoding.data != NULL) {
        request->body.stage = RJ_HTTP_CHUNK_FIRST_DIGIT;
        return rj_slice_equal_nocase(request->transfer_encoding, RJ_LITERAL("chunked")) &&
                       request->content_length.data == NULL
                   ? NULL
                   : "the only Transfer-Encoding is chunked, with no Content-Length";
    }
    if (request->content_length.data != NULL &&
        (!rj_number_parse_i64(request->content_length, &bytes) || bytes < 0)) {
        return "Content-Length is not a number of bytes";
    }
    request->body =
        (struct rj_http_body){bytes > 0 ? RJ_HTTP_BODY_PLAIN : RJ_HTTP_BODY_OVER, (uint64_t)bytes};
    return NULL;
}

const char *rj_http_request_decode(struct rj_slice head, struct rj_http_request *out)
{
    *out = (struct rj_http_request){0};
    struct rj_slice line;
    bool clean = take_line(&head, &line);
    out->method = rj_slice_cut(&line, ' ');
    struct rj_slice target = rj_slice_cut(&line, ' ');
    out->path = rj_slice_cut(&target, '?');
    bool is_old = rj_slice_equal(line, RJ_LITERAL("HTTP/1.0"));
    if (!is_old && !rj_slice_equal(line, RJ_LITERAL("HTTP/1.1"))) {
        return "this port speaks HTTP/1.1, for WebSocket and SockJS";
    }
    const char *problem = NULL;
    while (clean && problem == NULL && (clean = take_line(&head, &line)) && line.len > 0) {
        problem = take_header(line, out);
    }
    out->is_last = is_old || rj_text_lists(out->connection, RJ_LITERAL("close"));
    if (!clean) {
        return "the request has a control character";
    }
    return problem != NULL ? problem : find_body(out);
}

/* One byte of what surrounds the chunks. */
static bool take_framing(struct rj_http_body *body, uint8_t byte)
{
    int digit = rj_number_hex_digit(byte);
    if (body->stage <= RJ_HTTP_CHUNK_SIZE && digit >= 0) {
        body->stage = RJ_HTTP_CHUNK_SIZE;
        body->left_bytes = body->left_bytes * 16 + (uint64_t)digit;
        return body->left_bytes <= UINT32_MAX;
    }
    switch (body->stage) {
    case RJ_HTTP_CHUNK_SIZE:
    case RJ_HTTP_CHUNK_EXTENSION:
        if (byte == '\n') {
            body->stage = body->left_bytes > 0 ? RJ_HTTP_CHUNK_DATA : RJ_HTTP_TRAILER_START;
            return true;
        }
        bool fits = body->stage == RJ_HTTP_CHUNK_EXTENSION || byte == ';' || byte == '\r';
        body->stage = RJ_HTTP_CHUNK_EXTENSION;
        return fits;
    case RJ_HTTP_CHUNK_END:
        body->stage = byte == '\n' ? RJ_HTTP_CHUNK_FIRST_DIGIT : body->stage;
        return byte == '\n' || byte == '\r';
    case RJ_HTTP_TRAILER_START:
        if (byte != '\r') {
            body->stage = byte == '\n' ? RJ_HTTP_BODY_OVER : RJ_HTTP_TRAILER;
        }
        return true;
    case RJ_HTTP_TRAILER:
        body->stage = byte == '\n' ? RJ_HTTP_TRAILER_START : body->stage;
        return true;
    default:
        return false;
    }
}

enum rj_err rj_http_body_take(struct rj_http_body *body, struct rj_slice *rest,
                              struct rj_slice *piece)
{
    *piece = rj_slice_of(rest->data, 0);
    for (; rest->len > 0 && body->stage != RJ_HTTP_BODY_OVER; *rest = rj_slice_after(*rest, 1)) {
        if (body->stage == RJ_HTTP_BODY_PLAIN || body->stage == RJ_HTTP_CHUNK_DATA) {
            *piece = rj_slice_of(rest->data, rj_min(rest->len, body->left_bytes));
            *rest = rj_slice_after(*rest, piece->len);
            if ((body->left_bytes -= piece->len) == 0) {
                body->stage =
                    body->stage == RJ_HTTP_BODY_PLAIN ? RJ_HTTP_BODY_OVER : RJ_HTTP_CHUNK_END;
            }
            break;
        }
        if (!take_framing(body, rest->data[0])) {
            return RJ_ERR_MALFORMED;
        }
    }
    return RJ_OK;
}
