#include "perf/load/request.h"

#include <inttypes.h>
#include <stdio.h>

#include "codec/base/assert.h"
#include "codec/base/random.h"
#include "codec/client/calls.h"
#include "codec/rocketmq/names.h"
#include "codec/rocketmq/record.h"
#include "perf/load/filter.h"

#define BINARY_OPAQUE_AT (RJ_FRAME_PREFIX_BYTES + 5)
/* No name can hold these marks, so they find their own places in a template. */
#define BORN_MARK "#############"
#define DUE_MARK "!!!!!!!!!!!!!"
#define SCORE_MARK "^^^^"
#define SEQUENCE_MARK "@@@@@@@@@@@@"

size_t rj_request_encode(struct rj_builder *out, const struct rj_request_target *target,
                         const struct rj_ask *ask, int32_t opaque)
{
    struct rj_voice voice = {target->encoding, RJ_LANGUAGE_JAVA, target->credentials};
    return rj_ask_encode(out, &voice, ask, opaque);
}

static size_t position_of(const struct rj_builder *frame, size_t from, const char *mark)
{
    const uint8_t *found = memmem(frame->data + from, frame->len - from, mark, strlen(mark));
    RJ_ASSERT(found != NULL);
    return (size_t)(found - frame->data);
}

/* The value of the field "e". In binary it follows the name, and four bytes of length. */
static size_t queue_position(const struct rj_builder *frame, enum rj_encoding encoding)
{
    const char *name = encoding == RJ_ENCODING_JSON ? "\"e\":\"" : "\1e";
    size_t from = encoding == RJ_ENCODING_JSON ? 0 : position_of(frame, 0, RJ_AUTO_CREATE_TOPIC);
    return position_of(frame, from, name) + strlen(name) +
           (encoding == RJ_ENCODING_JSON ? 0 : sizeof(uint32_t));
}

void rj_send_template_init(struct rj_send_template *template,
                           const struct rj_request_target *target, int32_t queue_id,
                           size_t body_bytes, uint64_t run_id)
{
    struct rj_builder properties = rj_builder_growing();
    rj_builder_printf(&properties,
                      "UNIQ_KEY\1%016" PRIX64 "%04" PRIX64 SEQUENCE_MARK
                      "\2WAIT\1true\2TAGS\1" RJ_FILTER_USUAL_TAG "\2%.*s%s%s%s%s",
                      run_id, rj_mix(run_id) & 0xffff, RJ_SLICE_ARGS(target->properties),
                      target->scored ? RJ_FILTER_SCORE_PROPERTY "\1" SCORE_MARK "\2" : "",
                      target->timed ? "TIMER_DELIVER_MS\1" DUE_MARK : "",
                      target->transactional ? "TRAN_MSG\1true\2PGROUP\1" : "",
                      target->transactional ? target->group : "");
    struct rj_queue_name queue = rj_request_queue(target, (size_t)queue_id);
    struct rj_send_terms terms = {
        .group = target->group,
        .kind = target->batch ? RJ_SEND_BATCH : RJ_SEND_PLAIN,
        .properties = rj_builder_slice(&properties),
        .body.len = body_bytes,
        .sys_flag = target->transactional ? RJ_SYS_FLAG_PREPARED : 0,
    };
    struct rj_ask ask;
    rj_ask_send(&ask, &queue, &terms);
    rj_ask_field(&ask, "g")->text = BORN_MARK;
    size_t digits = (size_t)snprintf(NULL, 0, "%d", queue_id);
    *template = (struct rj_send_template){rj_builder_growing(), .tag_below = target->tag_below,
                                          .queue_digits = digits, .encoding = target->encoding};
    template->signature_mark =
        rj_request_encode(&template->frame, target, &ask, RJ_CALLS_MIN_OPAQUE);
    template->frame.failed |= properties.failed;
    rj_builder_fini(&properties);
    if (template->frame.failed) {
        return;
    }
    template->born_at = position_of(&template->frame, 0, BORN_MARK);
    template->due_at = target->timed ? position_of(&template->frame, 0, DUE_MARK) : 0;
    template->score_at = target->scored ? position_of(&template->frame, 0, SCORE_MARK) : 0;
    template->key_at = position_of(&template->frame, 0, SEQUENCE_MARK);
    /* The first after the key, since a topic may have the same name. */
    template->tag_at = position_of(&template->frame, template->key_at, RJ_FILTER_USUAL_TAG) +
                       strlen(RJ_FILTER_USUAL_TAG) - 1;
    template->queue_at = queue_position(&template->frame, target->encoding);
    template->opaque_at =
        target->encoding == RJ_ENCODING_JSON
            ? position_of(&template->frame, 0, "\"opaque\":") + strlen("\"opaque\":")
            : BINARY_OPAQUE_AT;
}

/* Exactly `width` digits, two at a time. */
static inline void put_decimal(uint8_t *to, uint64_t value, size_t width)
{
#define TENS(d) d "0" d "1" d "2" d "3" d "4" d "5" d "6" d "7" d "8" d "9"
    static const char pairs[] = TENS("0") TENS("1") TENS("2") TENS("3") TENS("4") TENS("5")
        TENS("6") TENS("7") TENS("8") TENS("9");
#undef TENS
    for (; width >= 2; width -= 2, value /= 100) {
        memcpy(to + width - 2, pairs + value % 100 * 2, 2);
    }
    if (width == 1) {
        *to = (uint8_t)('0' + value % 10);
    }
}

void rj_send_template_patch(const struct rj_send_template *template, uint8_t *copy,
                            uint64_t born_ms, uint64_t sequence, int32_t opaque)
{
    put_decimal(copy + template->born_at, born_ms, strlen(BORN_MARK));
    if (template->score_at != 0) {
        put_decimal(copy + template->score_at, rj_mix(sequence), strlen(SCORE_MARK));
    }
    if (template->tag_below != 0 && rj_mix(sequence) % RJ_FILTER_SCORES < template->tag_below) {
        copy[template->tag_at] = RJ_FILTER_WANTED_TAG[strlen(RJ_FILTER_WANTED_TAG) - 1];
    }
    uint8_t *key = copy + template->key_at;
    for (size_t at = strlen(SEQUENCE_MARK); at > 0; at--, sequence >>= 4) {
        key[at - 1] = (uint8_t) "0123456789ABCDEF"[sequence & 0xf];
    }
    if (template->encoding == RJ_ENCODING_JSON) {
        put_decimal(copy + template->opaque_at, (uint32_t)opaque, 10);
    } else {
        rj_store_be32(copy + template->opaque_at, (uint32_t)opaque);
    }
}

void rj_send_template_set_queue(const struct rj_send_template *template, uint8_t *copy,
                                size_t queue)
{
    put_decimal(copy + template->queue_at, queue, template->queue_digits);
}

void rj_send_template_set_due(const struct rj_send_template *template, uint8_t *copy,
                              uint64_t due_ms)
{
    put_decimal(copy + template->due_at, due_ms, strlen(DUE_MARK));
}
