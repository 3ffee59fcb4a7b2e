#include "codec/stomp/mapping.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "codec/base/assert.h"
#include "codec/base/trim.h"
#include "codec/rocketmq/properties.h"
#include "codec/rocketmq/reserved.h"

/* Says to which kind of destination the message was sent. */
#define KIND_PROPERTY RJ_LITERAL("STOMP")
#define TO_QUEUE RJ_LITERAL("queue")
#define TO_TOPIC RJ_LITERAL("topic")
/* A header that cannot be a property as it is gets this before its name, and `=` before its value.
 */
#define WRAPPED_PREFIX RJ_LITERAL("STOMP_")
#define ORIGIN_HEADER RJ_LITERAL("original-destination")
#define TYPE_HEADER RJ_LITERAL("content-type")
#define MAX_PARAMETERS 16 /* Of a media type. */

#define SLICE(text)                               \
    {                                             \
        (const uint8_t *)(text), sizeof(text) - 1 \
    }

/* They concern one frame, and the broker writes its own. */
static const struct rj_slice frame_headers[] = {
    SLICE("destination"),
    SLICE("receipt"),
    SLICE("content-length"),
    SLICE("transaction"),
    SLICE("message-id"),
    SLICE("subscription"),
    SLICE("ack"),
    SLICE("redelivered"),
    SLICE("x-stream-offset"),
    SLICE("x-stream-queue"),
    SLICE("x-stream-time"),
    SLICE("x-delivery-count"),
    SLICE("auto-delete"),
};

static const struct {
    struct rj_slice header;
    enum rj_property property;
} renamed[] = {
    {SLICE("rocketmq-tag"), RJ_PROPERTY_TAGS},
    {SLICE("rocketmq-keys"), RJ_PROPERTY_KEYS},
    {SLICE("rocketmq-id"), RJ_PROPERTY_UNIQ_KEY}, /* Only on the way out. */
};

static bool is_frame_header(struct rj_slice name)
{
#pragma GCC unroll 16
    for (size_t i = 0; i < RJ_COUNT_OF(frame_headers); i++) {
        if (rj_slice_equal(name, frame_headers[i])) {
            return true;
        }
    }
    return false;
}

static bool is_own(struct rj_slice name)
{
    return rj_slice_starts_with(name, KIND_PROPERTY) || rj_property_is_reserved(name);
}

static struct rj_slice since(const struct rj_builder *out, size_t start)
{
    return rj_slice_after(rj_builder_slice(out), start);
}

/* The names that a frame has had so far. */
struct names {
    uint64_t filter[16]; /* A bit for each hash, which spares nearly every search. */
    size_t count;
    uint32_t hashes[RJ_STOMP_MAX_HEADERS];
    struct rj_slice texts[RJ_STOMP_MAX_HEADERS];
};

/* False for a repeat. */
static bool add_name(struct names *names, struct rj_slice name)
{
    uint32_t hash = (uint32_t)XXH3_64bits(name.data, name.len);
    uint64_t *word = &names->filter[hash / 64 % RJ_COUNT_OF(names->filter)];
    uint64_t bit = UINT64_C(1) << hash % 64;
    for (size_t i = (*word & bit) != 0 ? names->count : 0; i-- > 0;) {
        if (names->hashes[i] == hash && rj_slice_equal(names->texts[i], name)) {
            return false;
        }
    }
    RJ_ASSERT(names->count < RJ_STOMP_MAX_HEADERS);
    *word |= bit;
    names->hashes[names->count] = hash;
    names->texts[names->count++] = name;
    return true;
}

/* Whether all of it stands for itself in a property: ASCII, with no escape and no separator. */
static bool is_plain(struct rj_slice text)
{
    enum {
        BLOCK_BYTES = 16
    }; /* The compiler makes a vector of it. */
    uint8_t odd[BLOCK_BYTES] = {0};
    for (size_t at = 0; text.len >= BLOCK_BYTES && at < text.len; at += BLOCK_BYTES) {
        const uint8_t *block = text.data + rj_min(at, text.len - BLOCK_BYTES);
        for (size_t i = 0; i < BLOCK_BYTES; i++) {
            odd[i] |= ((int8_t)block[i] <= RJ_PROPERTY_VALUE_END) | (block[i] == '\\');
        }
    }
    return text.len >= BLOCK_BYTES && (rj_load_le64(odd) | rj_load_le64(odd + 8)) == 0;
}

/* False if either part is no text. `plain` says that both are known to be. */
static bool put_property(struct rj_builder *out, struct rj_slice name, struct rj_slice value,
                         enum rj_stomp_version version, bool plain)
{
    bool wrapped = value.len == 0 || name.len == 0 || is_own(name);
    for (size_t i = 0; !wrapped && renamed[i].property != RJ_PROPERTY_UNIQ_KEY; i++) {
        name =
            rj_slice_equal(name, renamed[i].header) ? rj_property_name(renamed[i].property) : name;
    }
    if (RJ_LIKELY(plain && !wrapped)) {
        rj_builder_put(out, name);
        rj_builder_u8(out, RJ_PROPERTY_NAME_END);
        rj_builder_put(out, value);
        rj_builder_u8(out, RJ_PROPERTY_VALUE_END);
        return true;
    }
    size_t start = out->len;
    rj_builder_put(out, wrapped ? WRAPPED_PREFIX : RJ_LITERAL(""));
    rj_stomp_unescape(out, name, version);
    bool is_text = rj_property_is_text(since(out, start));
    rj_builder_u8(out, RJ_PROPERTY_NAME_END);
    start = out->len;
    rj_builder_put(out, wrapped ? RJ_LITERAL("=") : RJ_LITERAL(""));
    rj_stomp_unescape(out, value, version);
    is_text &= rj_property_is_text(since(out, start));
    rj_builder_u8(out, RJ_PROPERTY_VALUE_END);
    return is_text || out->failed;
}

const char *rj_stomp_put_properties(struct rj_builder *out, const struct rj_stomp_frame *send,
                                    enum rj_stomp_kind kind, struct rj_slice reply_to)
{
    rj_properties_append(out, KIND_PROPERTY, kind == RJ_STOMP_QUEUE ? TO_QUEUE : TO_TOPIC);
    struct names seen;
    memset(&seen, 0, offsetof(struct names, hashes));
    bool plain = is_plain(send->lines);
    struct rj_slice name;
    struct rj_slice value;
    for (struct rj_slice rest = send->lines;
         rj_stomp_next_header(&rest, send->version, &name, &value);) {
        if (is_frame_header(name) || !add_name(&seen, name)) {
            continue;
        }
        bool replaced = reply_to.len > 0 && rj_slice_equal(name, RJ_LITERAL("reply-to"));
        if (!put_property(out, name, replaced ? reply_to : value, send->version,
                          plain && !replaced)) {
            return "a header is not UTF-8, or has the control character 1 or 2";
        }
    }
    return NULL;
}

bool rj_stomp_is_for(struct rj_slice properties, enum rj_stomp_kind kind)
{
    /* It is the first, so other protocols' messages need no search. */
    struct rj_slice name;
    struct rj_slice value;
    return !rj_properties_next(&properties, &name, &value) ||
           !rj_slice_equal(name, KIND_PROPERTY) ||
           !rj_slice_equal(value, kind == RJ_STOMP_QUEUE ? TO_TOPIC : TO_QUEUE);
}

void rj_stomp_put_dead_properties(struct rj_builder *out, struct rj_slice properties,
                                  struct rj_slice destination)
{
    rj_properties_append(out, KIND_PROPERTY, TO_QUEUE);
    if (rj_property_is_text(destination)) {
        rj_properties_append(out, ORIGIN_HEADER, destination);
    }
    struct rj_slice name;
    struct rj_slice value;
    while (rj_properties_next(&properties, &name, &value)) {
        if (!rj_slice_equal(name, KIND_PROPERTY) && !rj_slice_equal(name, ORIGIN_HEADER)) {
            rj_properties_append(out, name, value);
        }
    }
}

/* False for a property that subscribers do not see. */
static bool name_header(struct rj_slice *name, struct rj_slice *value)
{
    if (rj_slice_starts_with(*name, WRAPPED_PREFIX)) {
        *name = rj_slice_after(*name, WRAPPED_PREFIX.len);
        *value = rj_slice_after(*value, 1);
    } else if (is_own(*name)) {
        for (size_t i = 0; i < RJ_COUNT_OF(renamed); i++) {
            if (rj_slice_equal(*name, rj_property_name(renamed[i].property))) {
                *name = renamed[i].header;
                return true;
            }
        }
        return false;
    }
    /* stompjs trims names, and would take a padded one for the broker's. */
    struct rj_slice bare = rj_text_trim(*name);
    if (rj_slice_equal(bare, TYPE_HEADER) && !rj_stomp_is_media_type(*value)) {
        *name = RJ_LITERAL("x-content-type");
    }
    return bare.len > 0 && !is_frame_header(bare);
}

void rj_stomp_put_user_headers(struct rj_builder *out, struct rj_slice properties)
{
    size_t room = out->len + 2 * properties.len + RJ_STOMP_RENAMING_BYTES;
    struct rj_slice name;
    struct rj_slice value;
    while (rj_properties_next(&properties, &name, &value)) {
        size_t start = out->len;
        if (name_header(&name, &value)) {
            rj_stomp_escape(out, name, RJ_STOMP_1_2);
            rj_builder_u8(out, ':');
            rj_stomp_escape(out, value, RJ_STOMP_1_2);
            rj_builder_u8(out, '\n');
        }
        out->len = out->len <= room ? out->len : start; /* Only repeats of one name get past it. */
    }
}

static struct rj_slice take_token(struct rj_slice *rest)
{
    size_t bytes = 0;
    while (bytes < rest->len && rest->data[bytes] > ' ' && rest->data[bytes] < 0x7f &&
           strchr("()<>@,;:\\\"/[]?={}", rest->data[bytes]) == NULL) {
        bytes++;
    }
    struct rj_slice token = rj_slice_of(rest->data, bytes);
    *rest = rj_slice_after(*rest, bytes);
    return token;
}

static bool take_sign(struct rj_slice *rest, uint8_t sign)
{
    bool there = rest->len > 0 && rest->data[0] == sign;
    *rest = rj_slice_after(*rest, there);
    return there;
}

static bool take_parameter(struct rj_slice *rest, struct rj_slice *out)
{
    /* Those that every Java runtime has, and the commonest others. */
    static const char charsets[] = "utf-8,utf8,us-ascii,ascii,iso-8859-1,latin1,iso-8859-15,utf-16,"
                                   "utf-16le,utf-16be,utf-32,windows-1251,windows-1252,koi8-r,gbk,"
                                   "gb2312,gb18030,big5,shift_jis,euc-jp,euc-kr";
    while (take_sign(rest, ' ')) {
    }
    struct rj_slice name = *out = take_token(rest);
    if (name.len == 0 || !take_sign(rest, '=')) {
        return false;
    }
    bool quoted = take_sign(rest, '"');
    size_t left = rest->len;
    struct rj_slice value = quoted ? rj_slice_cut(rest, '"') : take_token(rest);
    return value.len > 0 && (!quoted || value.len < left) &&
           (!rj_slice_equal_nocase(name, RJ_LITERAL("charset")) ||
            rj_text_lists(rj_slice_of_text(charsets), value));
}

bool rj_stomp_is_media_type(struct rj_slice text)
{
    struct rj_slice type = take_token(&text);
    bool valid = type.len > 0 && !rj_slice_equal(type, RJ_LITERAL("*")) && take_sign(&text, '/') &&
                 take_token(&text).len > 0;
    /* RFC 6838 makes a repeated parameter an error. */
    struct rj_slice names[MAX_PARAMETERS];
    for (size_t count = 0; valid && text.len > 0; count++) {
        valid =
            count < MAX_PARAMETERS && take_sign(&text, ';') && take_parameter(&text, &names[count]);
        for (size_t i = 0; valid && i < count; i++) {
            valid = !rj_slice_equal_nocase(names[i], names[count]);
        }
    }
    return valid;
}
