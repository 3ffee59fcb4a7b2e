#include "codec/stomp/frame.h"

#include "codec/base/trim.h"
#include "codec/stomp/extent.h"

/* NULL if the frame is sound as far as it has come. */
static const char *measure(struct rj_slice stream, struct rj_stomp_extent *extent, bool *whole)
{
    enum rj_err err = rj_stomp_measure(stream, extent);
    size_t head_bytes = extent->head_bytes > 0 ? extent->head_bytes : stream.len;
    *whole = err == RJ_OK;
    if (RJ_UNLIKELY(err == RJ_ERR_MALFORMED)) {
        return extent->bytes > 0 ? "no NUL follows the body, so content-length is wrong"
                                 : "content-length is not a number of bytes";
    }
    if (RJ_UNLIKELY(head_bytes > RJ_STOMP_MAX_HEAD_BYTES)) {
        return "the frame's headers are over 32 KiB";
    }
    if (RJ_UNLIKELY(head_bytes > 0 && memchr(stream.data, '\0', head_bytes) != NULL)) {
        return "the frame ends before the empty line that must follow its headers";
    }
    size_t least_bytes = extent->bytes > 0 ? extent->bytes : stream.len + 1;
    return least_bytes - head_bytes - 1 > RJ_STOMP_MAX_BODY_BYTES ? "the frame's body is over 6 MiB"
                                                                  : NULL;
}

enum rj_err rj_stomp_frame_bytes(struct rj_slice stream, size_t *bytes)
{
    struct rj_stomp_extent extent;
    bool whole = false;
    bool sound = measure(stream, &extent, &whole) == NULL;
    *bytes = sound ? extent.bytes : stream.len;
    return whole || !sound ? RJ_OK : RJ_ERR_TRUNCATED;
}

static struct rj_slice take_line(struct rj_slice *rest)
{
    const uint8_t *end = memchr(rest->data, '\n', rest->len);
    struct rj_slice line =
        rj_slice_of(rest->data, end != NULL ? (size_t)(end - rest->data) : rest->len);
    *rest = rj_slice_after(*rest, line.len + (end != NULL));
    line.len -= line.len > 0 && line.data[line.len - 1] == '\r';
    return line;
}

/* The value's data is NULL if the line has no colon. */
RJ_FLATTEN bool rj_stomp_next_header(struct rj_slice *lines, enum rj_stomp_version version,
                                     struct rj_slice *name, struct rj_slice *value)
{
    struct rj_slice line = lines->len > 0 ? take_line(lines) : *lines;
    *value = line;
    *name = rj_slice_cut(value, ':');
    if (name->len == line.len) {
        *value = rj_slice_of(NULL, 0);
    } else if (version == RJ_STOMP_1_0) {
        *name = rj_text_trim(*name);
        *value = rj_text_trim(*value);
    }
    return line.len > 0;
}

/* What follows a backslash, or 0. */
static uint8_t meaning_of(uint8_t letter)
{
    static const uint8_t meanings[UINT8_MAX + 1] = {
        ['n'] = '\n', ['r'] = '\r', ['c'] = ':', ['\\'] = '\\'};
    return meanings[letter];
}

/* How much precedes the first backslash. Escapes tend to come close together, so its callers go on
 * from there a byte at a time. */
static size_t plain_bytes(struct rj_slice text)
{
    const uint8_t *first = text.len > 0 ? memchr(text.data, '\\', text.len) : NULL;
    return first != NULL ? (size_t)(first - text.data) : text.len;
}

static bool has_sound_escapes(struct rj_slice text)
{
    for (size_t at = plain_bytes(text); at < text.len; at++) {
        if (text.data[at] == '\\' && (++at == text.len || meaning_of(text.data[at]) == 0)) {
            return false;
        }
    }
    return true;
}

static enum rj_stomp_command command_named(struct rj_slice name)
{
#define X(command)                                    \
    if (rj_slice_equal(name, RJ_LITERAL(#command))) { \
        return RJ_STOMP_##command;                    \
    }
    RJ_STOMP_COMMANDS(X)
#undef X
    return RJ_STOMP_UNKNOWN;
}

/* RJ_STOMP_HEADER_COUNT for one that the broker does not act on. */
static enum rj_stomp_header header_named(struct rj_slice text)
{
#define X(constant, name)                         \
    if (rj_slice_equal(text, RJ_LITERAL(name))) { \
        return RJ_STOMP_##constant;               \
    }
    RJ_STOMP_HEADERS(X)
#undef X
    return RJ_STOMP_HEADER_COUNT;
}

static const char *index_headers(struct rj_stomp_frame *frame)
{
    /* A password may begin or end with a space. */
    bool connects = frame->command == RJ_STOMP_CONNECT || frame->command == RJ_STOMP_STOMP;
    enum rj_stomp_version rules = connects ? RJ_STOMP_1_2 : frame->version;
    struct rj_slice name;
    struct rj_slice value;
    unsigned count = 0;
    for (struct rj_slice rest = frame->lines; rj_stomp_next_header(&rest, rules, &name, &value);) {
        if (value.data == NULL || ++count > RJ_STOMP_MAX_HEADERS) {
            return value.data == NULL ? "a header has no colon" : "the frame has over 256 headers";
        }
        enum rj_stomp_header known = header_named(name);
        if (known < RJ_STOMP_HEADER_COUNT && !rj_stomp_has(frame, known)) {
            frame->present |= UINT32_C(1) << known;
            frame->values[known] = value;
        }
    }
    if (connects) {
        frame->version = RJ_STOMP_1_0;
    }
    return frame->version == RJ_STOMP_1_0 || has_sound_escapes(frame->lines)
               ? NULL
               : "a header has a backslash that starts none of \\n, \\r, \\c and \\\\";
}

RJ_FLATTEN void rj_stomp_decode(struct rj_slice wire, enum rj_stomp_version version,
                                struct rj_stomp_frame *out)
{
    struct rj_stomp_extent extent;
    bool whole = false;
    out->base = wire.data;
    out->version = version;
    out->present = 0;
    out->lines = out->body = rj_slice_of(wire.data, 0);
    if ((out->problem = measure(wire, &extent, &whole)) == NULL && !whole) {
        out->problem = "the frame is cut short";
    }
    if (out->problem == NULL) {
        out->lines.len = extent.head_bytes;
        out->body =
            rj_slice_of(wire.data + extent.head_bytes, extent.bytes - extent.head_bytes - 1);
        out->command = command_named(take_line(&out->lines));
        out->problem = index_headers(out);
    }
    if (out->problem != NULL) {
        out->command = RJ_STOMP_MALFORMED;
    }
}

static void move(struct rj_slice *slice, const uint8_t *from, const uint8_t *to)
{
    slice->data = to + ((uintptr_t)slice->data - (uintptr_t)from);
}

void rj_stomp_rebase(struct rj_stomp_frame *frame, const uint8_t *base)
{
    move(&frame->lines, frame->base, base);
    move(&frame->body, frame->base, base);
    for (uint32_t rest = frame->present; rest != 0; rest &= rest - 1) {
        move(&frame->values[__builtin_ctz(rest)], frame->base, base);
    }
    frame->base = base;
}

void rj_stomp_unescape(struct rj_builder *out, struct rj_slice text, enum rj_stomp_version version)
{
    size_t at = version == RJ_STOMP_1_0 ? text.len : plain_bytes(text);
    rj_builder_put(out, rj_slice_of(text.data, at));
    while (at < text.len) {
        uint8_t piece[64];
        size_t bytes = 0;
        while (at < text.len && bytes < sizeof piece) {
            uint8_t byte = text.data[at++];
            piece[bytes++] = byte == '\\' && at < text.len ? meaning_of(text.data[at++]) : byte;
        }
        rj_builder_put(out, rj_slice_of(piece, bytes));
    }
}

/* NULL for a byte that stands for itself. */
static const char *escape_for(uint8_t byte, enum rj_stomp_version version)
{
    switch (byte) {
    case '\0':
        return " ";
    case '\n':
        return version == RJ_STOMP_1_0 ? " " : "\\n";
    case '\r':
        return version == RJ_STOMP_1_2 ? "\\r" : " ";
    case ':':
        return version == RJ_STOMP_1_0 ? NULL : "\\c";
    case '\\':
        return version == RJ_STOMP_1_0 ? NULL : "\\\\";
    default:
        return NULL;
    }
}

void rj_stomp_escape(struct rj_builder *out, struct rj_slice text, enum rj_stomp_version version)
{
    size_t start = 0;
    for (size_t at = 0; at < text.len; at++) {
        const char *escape = escape_for(text.data[at], version);
        if (RJ_UNLIKELY(escape != NULL)) {
            rj_builder_put(out, rj_slice_of(text.data + start, at - start));
            rj_builder_put(out, rj_slice_of_text(escape));
            start = at + 1;
        }
    }
    rj_builder_put(out, rj_slice_after(text, start));
}

void rj_stomp_put_header(struct rj_builder *out, const char *name, struct rj_slice value,
                         enum rj_stomp_version version)
{
    rj_builder_put(out, rj_slice_of_text(name));
    rj_builder_u8(out, ':');
    rj_stomp_escape(out, value, version);
    rj_builder_u8(out, '\n');
}

void rj_stomp_put_lines(struct rj_builder *out, struct rj_slice lines,
                        enum rj_stomp_version version)
{
    bool in_name = true;
    for (size_t at = 0; at < lines.len; at++) {
        uint8_t byte = lines.data[at];
        if (byte != '\\') {
            in_name = byte == '\n' || (in_name && byte != ':');
            rj_builder_u8(out, byte);
            continue;
        }
        byte = meaning_of(lines.data[++at]);
        /* In 1.0 the first colon ends the name. */
        byte = byte == ':' && in_name && version == RJ_STOMP_1_0 ? '_' : byte;
        rj_stomp_escape(out, rj_slice_of(&byte, 1), version);
    }
}
