#include "codec/rocketmq/tags.h"

#include "codec/base/endian.h"
#include "codec/base/random.h"
#include "codec/rocketmq/properties.h"

static struct rj_slice trim(struct rj_slice text)
{
    while (text.len != 0 && text.data[0] <= ' ') {
        text = rj_slice_after(text, 1);
    }
    while (text.len != 0 && text.data[text.len - 1] <= ' ') {
        text.len--;
    }
    return text;
}

uint32_t rj_tag_hash(struct rj_slice tag)
{
    tag = trim(tag);
    if (tag.len == 0) {
        return 0;
    }
    uint64_t state = (uint64_t)tag.len << 56;
    for (; tag.len >= 8; tag = rj_slice_after(tag, 8)) {
        state = rj_mix(state ^ rj_load_le64(tag.data));
    }
    for (size_t i = 0; i < tag.len; i++) {
        state ^= (uint64_t)tag.data[i] << 8 * i;
    }
    uint32_t hash = (uint32_t)rj_mix(state);
    return hash != 0 ? hash : 1;
}

uint32_t rj_tag_hash_in(struct rj_slice properties)
{
    return rj_tag_hash(rj_properties_find(properties, rj_property_name(RJ_PROPERTY_TAGS)));
}

struct rj_slice rj_tags_take(struct rj_slice *expression)
{
    const uint8_t *bar = memmem(expression->data, expression->len, "||", 2);
    size_t len = bar != NULL ? (size_t)(bar - expression->data) : expression->len;
    struct rj_slice tag = trim(rj_slice_of(expression->data, len));
    *expression = rj_slice_after(*expression, bar != NULL ? len + 2 : len);
    return tag;
}

struct rj_tag_filter rj_tag_filter_compile(struct rj_slice expression)
{
    struct rj_tag_filter exact = {0};
    struct rj_tag_filter bits = {0};
    while (expression.len != 0) {
        struct rj_slice tag = rj_tags_take(&expression);
        if (rj_slice_equal(tag, RJ_LITERAL("*"))) {
            return (struct rj_tag_filter){0};
        }
        uint32_t hash = rj_tag_hash(tag);
        if (hash == 0) {
            continue;
        }
        if (exact.tag_count < RJ_TAG_FILTER_WORDS) {
            exact.words[exact.tag_count++] = hash;
        }
        bits.words[hash / 32 % RJ_TAG_FILTER_WORDS] |= UINT32_C(1) << hash % 32;
        bits.tag_count++;
    }
    return bits.tag_count > RJ_TAG_FILTER_WORDS ? bits : exact;
}
