/* The fast scanner of JSON headers as Java and Go write them: the known members in any order, no
 * white space, strings for field values, and escapes in one value at most. It changes the frame
 * only once it has seen that the whole header has that shape, so that the portable parser can take
 * over at any point before. */
#include "codec/rocketmq/header.h"
#include "codec/rocketmq/json_text.h"

/* Three bytes as triple_at gives them. */
#define TRIPLE(a, b, c) ((uint32_t)(a) | (uint32_t)(b) << 8 | (uint32_t)(c) << 16)

/* Steps `*at` past `literal` if that is next. */
static inline bool skip(const uint8_t **at, const uint8_t *end, struct rj_slice literal)
{
    bool found = (size_t)(end - *at) >= literal.len && memcmp(*at, literal.data, literal.len) == 0;
    *at += found ? literal.len : 0;
    return found;
}

/* The readers return where the value ends, or NULL to decline. They need no bounds while they read
 * digits, since the header is known to end in a brace. */
static inline const uint8_t *read_integer(const uint8_t *at, int32_t *out)
{
    bool negative = *at == '-';
    if (RJ_UNLIKELY(negative)) {
        at++;
    }
    const uint8_t *first = at;
    uint64_t value = 0;
    for (unsigned digit = 0; (digit = *at - (unsigned)'0') <= 9; at++) {
        value = value * 10 + digit;
    }
    *out = (int32_t)(negative ? 0 - value : value);
    return at != first && at - first <= 10 && value <= (uint64_t)INT32_MAX + negative ? at : NULL;
}

static const uint8_t *read_remark(const uint8_t *at, const uint8_t *end, struct rj_command *out)
{
    const uint8_t *first = at;
    while (at < end && *at != '"' && *at != '\\') {
        at++;
    }
    out->remark = rj_header_span(out, rj_slice_of(first, (size_t)(at - first)));
    return *at == '"' ? at + 1 : NULL;
}

static inline uint32_t triple_at(const uint8_t *at)
{
    return rj_load_le32(at - 1) >> 8;
}

/* `name_at` follows the first quote. A field is four quotes, so the index gives its places with no
 * search, and what is left is to check the punctuation around them. */
static inline const uint8_t *read_fields(const struct rj_json_index *index, uint32_t name_at,
                                         struct rj_command *out)
{
    const uint8_t *base = out->base;
    const uint16_t *quotes = index->quotes;
    size_t limit = rj_min((index->quote_count + 1) / 4, RJ_COMMAND_MAX_FIELDS);
    for (size_t i = 0; i < limit; i++, quotes += 4) {
        uint32_t name_end = quotes[0];
        uint32_t value_end = quotes[2];
        uint32_t name_bytes = name_end - name_at;
        if (RJ_UNLIKELY(triple_at(base + name_end) != TRIPLE('"', ':', '"') ||
                        name_bytes > RJ_FIELD_NAME_MAX_BYTES)) {
            return NULL;
        }
        out->fields[i].name = name_at << 8 | name_bytes;
        out->fields[i].value.at = name_end + 3;
        out->fields[i].value.len = value_end - (name_end + 3);
        name_at = value_end + 3;
        if (RJ_UNLIKELY(triple_at(base + value_end) != TRIPLE('"', ',', '"'))) {
            out->field_count = (uint8_t)(i + 1);
            return base[value_end + 1] == '}' ? base + value_end + 2 : NULL;
        }
    }
    return NULL;
}

/* memmove towards lower addresses, without a call for the short runs between escapes. */
static inline uint8_t *move_down(uint8_t *to, const uint8_t *from, size_t bytes)
{
    if (bytes - 4 <= 4) {
        uint32_t head = rj_load_le32(from);
        rj_store_le32(to + bytes - 4, rj_load_le32(from + bytes - 4));
        rj_store_le32(to, head);
    } else if (bytes - 8 <= 8) {
        uint64_t head = rj_load_le64(from);
        rj_store_le64(to + bytes - 8, rj_load_le64(from + bytes - 8));
        rj_store_le64(to, head);
    } else if (bytes != 0) {
        memmove(to, from, bytes);
    }
    return to + bytes;
}

/* The digit of a "\u000" and an octal digit at `at`, or a larger number for any other escape. The
 * separators of properties have this form. */
static inline uint64_t separator_at(const uint8_t *at)
{
    uint64_t difference = (rj_load_le64(at - 2) >> 16) ^ rj_load_le64("\\u0000\0");
    return difference >> 40 | difference << 24;
}

/* Closes up a value around the escapes, all of which lie in it. */
static inline bool unescape(uint8_t *base, const uint16_t *escape, struct rj_span *value)
{
    size_t end = (size_t)value->at + value->len;
    size_t at = *escape;
    uint8_t *to = base + at;
    while (at < end) {
        uint64_t separator = at + 6 <= end ? separator_at(base + at) : UINT64_MAX;
        if (RJ_LIKELY(separator < 8)) {
            *to++ = (uint8_t)separator;
            at += 6;
            escape++;
        } else if (at + 2 <= end && (base[at + 1] == '"' || base[at + 1] == '\\')) {
            *to++ = base[at + 1];
            at += 2;
            escape++;
        } else {
            uint8_t *written = to;
            size_t read = rj_json_unescape_one(rj_slice_of(base + at, end - at), &written);
            if (read == 0) {
                return false;
            }
            to = written;
            at += read;
            while (*escape < at) {
                escape++;
            }
        }
        size_t next = rj_min(*escape, end);
        to = move_down(to, base + at, next - at);
        at = next;
    }
    value->len = (uint32_t)(to - base) - value->at;
    return true;
}

static inline enum rj_err unescape_field(const struct rj_json_index *index, struct rj_command *out)
{
    /* No other member that we accept holds a backslash, so each lies in a field. */
    uint32_t first = index->escapes[0];
    uint32_t last = index->escapes[index->escape_count - 1];
    size_t field = 0;
    while (index->quotes[4 * field + 2] < last) {
        field++;
    }
    struct rj_span *value = &out->fields[field].value;
    if (first < value->at) {
        return RJ_ERR_UNSUPPORTED;
    }
    return unescape(out->base, index->escapes, value) ? RJ_OK : RJ_ERR_MALFORMED;
}

enum rj_err rj_header_scan_compact(enum rj_scanner scanner, struct rj_command *out)
{
    struct rj_json_index index;
    index.escape_count = 0;
    const uint8_t *at = out->base + RJ_FRAME_PREFIX_BYTES;
    const uint8_t *end = out->base + out->body.at - 1; /* The closing brace. */
    if (end <= at || *at != '{' || *end != '}') {
        return RJ_ERR_UNSUPPORTED;
    }
    do {
        at++;
        if (skip(&at, end, RJ_LITERAL("\"code\":"))) {
            at = read_integer(at, &out->code);
        } else if (skip(&at, end, RJ_LITERAL("\"flag\":"))) {
            at = read_integer(at, &out->flag);
        } else if (skip(&at, end, RJ_LITERAL("\"opaque\":"))) {
            at = read_integer(at, &out->opaque);
        } else if (skip(&at, end, RJ_LITERAL("\"version\":"))) {
            at = read_integer(at, &out->version);
        } else if (skip(&at, end, RJ_LITERAL("\"language\":\"JAVA\""))) {
            out->language = RJ_LANGUAGE_JAVA;
        } else if (out->field_count == 0 && skip(&at, end, RJ_LITERAL("\"extFields\":{\""))) {
            /* The index stops short of the last two bytes, so three can be read at any quote. */
            size_t name_at = (size_t)(at - out->base);
            at = rj_json_index_build(scanner, out->base, name_at, out->body.at - 2, &index)
                     ? read_fields(&index, (uint32_t)name_at, out)
                     : NULL;
        } else if (skip(&at, end, RJ_LITERAL("\"serializeTypeCurrentRPC\":\"JSON\""))) {
            continue;
        } else if (skip(&at, end, RJ_LITERAL("\"language\":\"GO\""))) {
            out->language = RJ_LANGUAGE_GO;
        } else {
            at = skip(&at, end, RJ_LITERAL("\"remark\":\"")) ? read_remark(at, end, out) : NULL;
        }
    } while (at != NULL && *at == ',');
    if (at != end) {
        return RJ_ERR_UNSUPPORTED;
    }
    return index.escape_count == 0 ? RJ_OK : unescape_field(&index, out);
}
