#include "codec/stomp/destination.h"

#include "codec/base/number.h"
#include "codec/base/utf8.h"

#define SESSION_MARK RJ_LITERAL("-user")

static const char *const prefixes[] = {
    [RJ_STOMP_TOPIC] = "/topic/",
    [RJ_STOMP_QUEUE] = "/queue/",
    [RJ_STOMP_TEMPORARY] = "/temp-queue/",
    [RJ_STOMP_REPLY] = "/reply-queue/",
};

static bool is_separator(uint8_t byte)
{
    return byte == '.' || byte == '/';
}

/* The word at `*at`, which moves past it and its separator: after the last, beyond `name.len`. */
static struct rj_slice take_word(struct rj_slice name, size_t *at)
{
    size_t start = *at;
    while (*at < name.len && !is_separator(name.data[*at])) {
        ++*at;
    }
    return rj_slice_of(name.data + start, (*at)++ - start);
}

static bool is_any_number(struct rj_slice word)
{
    return (word.len == 1 && (word.data[0] == '#' || word.data[0] == '>')) ||
           rj_slice_equal(word, RJ_LITERAL("**"));
}

static bool is_any_one(struct rj_slice word)
{
    return word.len == 1 && word.data[0] == '*';
}

const char *rj_stomp_destination_parse(struct rj_slice text, enum rj_stomp_version version,
                                       struct rj_stomp_destination *out)
{
    unsigned kind = 0;
    while (!rj_slice_starts_with(text, rj_slice_of_text(prefixes[kind]))) {
        if (++kind == RJ_COUNT_OF(prefixes)) {
            return "a destination starts with /topic/ or /queue/";
        }
    }
    struct rj_builder name = rj_builder_over(out->name, sizeof out->name);
    rj_stomp_unescape(&name, rj_slice_after(text, strlen(prefixes[kind])), version);
    out->kind = kind;
    out->name_bytes = (uint8_t)name.len;
    out->is_pattern = false;
    if (name.failed || name.len == 0) {
        return name.failed ? "the destination's name is too long" : "the destination has no name";
    }
    for (size_t at = 0; kind == RJ_STOMP_TOPIC && at < name.len;) {
        struct rj_slice word = take_word(rj_stomp_name_of(out), &at);
        out->is_pattern |= is_any_one(word) || is_any_number(word);
    }
    return rj_utf8_valid_bytes(rj_stomp_name_of(out)) == name.len
               ? NULL
               : "the destination's name is not UTF-8";
}

void rj_stomp_put_destination(struct rj_builder *out, enum rj_stomp_kind kind, struct rj_slice name)
{
    rj_builder_put(out, rj_slice_of_text(prefixes[kind]));
    rj_builder_put(out, name);
}

struct rj_slice rj_stomp_topic_of(const struct rj_stomp_destination *destination,
                                  uint8_t memory[RJ_TOPIC_NAME_MAX_BYTES])
{
    struct rj_builder topic = rj_builder_over(memory, RJ_TOPIC_NAME_MAX_BYTES);
    if (destination->kind == RJ_STOMP_REPLY) {
        rj_builder_put(&topic, RJ_LITERAL(RJ_STOMP_REPLY_PREFIX));
    }
    rj_name_put_escaped(&topic, rj_stomp_name_of(destination), RJ_STORED_DOT);
    return rj_slice_of(memory, topic.failed ? 0 : topic.len);
}

struct rj_slice rj_stomp_name_from_topic(struct rj_slice topic,
                                         uint8_t memory[RJ_TOPIC_NAME_MAX_BYTES])
{
    struct rj_builder out = rj_builder_over(memory, RJ_TOPIC_NAME_MAX_BYTES);
    for (size_t i = 0; i < topic.len; i++) {
        uint8_t byte = topic.data[i] == RJ_STORED_DOT ? '.' : topic.data[i];
        if (byte == '%' && i + 2 < topic.len) {
            byte = (uint8_t)((unsigned)rj_number_hex_digit(topic.data[i + 1]) << 4 |
                             (unsigned)rj_number_hex_digit(topic.data[i + 2]));
            i += 2;
        }
        rj_builder_u8(&out, byte);
    }
    /* Only the one spelling that a destination gives counts. */
    uint8_t again[RJ_TOPIC_NAME_MAX_BYTES];
    struct rj_builder stored = rj_builder_over(again, sizeof again);
    struct rj_slice name = rj_builder_slice(&out);
    rj_name_put_escaped(&stored, name, RJ_STORED_DOT);
    bool sound = !stored.failed && rj_slice_equal(rj_builder_slice(&stored), topic) &&
                 rj_utf8_is_valid(name);
    return rj_slice_of(memory, sound ? name.len : 0);
}

static uint8_t separator_before(struct rj_slice text, size_t at)
{
    return at > 0 ? text.data[at - 1] : 0;
}

/* As for a file's glob, only the last wildcard of any number ever needs to take more words. */
bool rj_stomp_pattern_matches(struct rj_slice pattern, struct rj_slice name)
{
    size_t in_pattern = 0;
    size_t in_name = 0;
    size_t after_many = 0;
    size_t many_end = 0;
    while (in_pattern <= pattern.len || in_name <= name.len) {
        if (in_pattern <= pattern.len) {
            bool joined = in_pattern == after_many ||
                          (in_name <= name.len && separator_before(pattern, in_pattern) ==
                                                      separator_before(name, in_name));
            struct rj_slice wanted = take_word(pattern, &in_pattern);
            if (is_any_number(wanted)) {
                after_many = in_pattern;
                many_end = in_name;
                continue;
            }
            if (in_name <= name.len) {
                struct rj_slice word = take_word(name, &in_name);
                if (joined && (is_any_one(wanted) || rj_slice_equal(wanted, word))) {
                    continue;
                }
            }
        }
        if (after_many == 0 || many_end > name.len) {
            return false;
        }
        (void)take_word(name, &many_end);
        in_name = many_end;
        in_pattern = after_many;
    }
    return true;
}

bool rj_stomp_is_session_name(struct rj_slice name)
{
    for (size_t at = name.len; at > 0 && rj_name_byte_is_plain(name.data[at - 1]); at--) {
        struct rj_slice end = rj_slice_after(name, at - 1);
        if (end.len > SESSION_MARK.len && rj_slice_starts_with(end, SESSION_MARK)) {
            return true;
        }
    }
    return false;
}
