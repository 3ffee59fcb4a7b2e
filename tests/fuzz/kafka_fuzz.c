/* Takes the input as a request, a SCRAM exchange, a record batch, and as records to seal into one.
 * The first byte chooses which, and for the last its codec. */
#include <openssl/evp.h>
#include <stdlib.h>

#include "codec/kafka/frame.h"
#include "codec/kafka/group_name.h"
#include "codec/kafka/mapping.h"
#include "codec/kafka/scram.h"
#include "codec/rocketmq/reserved.h"
#include "tests/fuzz/fuzz.h"

static const struct rj_kafka_layout *const layouts[] = {
#define X(name) &rj_kafka_##name##_layout,
    RJ_KAFKA_STRUCTS(X, X)
#undef X
};

static struct rj_inflater inflater;

/* Writes a struct that has been read, and all under it. */
static void copy(struct rj_kafka_writer *writer, const struct rj_kafka_layout *layout,
                 uint8_t *members)
{
    rj_kafka_put(writer, layout, members);
    for (size_t i = 0; i < layout->field_count; i++) {
        const struct rj_kafka_field *field = &layout->fields[i];
        _Alignas(8) uint8_t element[RJ_KAFKA_MAX_STRUCT_BYTES];
        while (field->type == RJ_KAFKA_TYPE_ARRAY &&
               rj_kafka_next((void *)(members + field->member_at), field->element, element)) {
            copy(writer, field->element, element);
        }
    }
}

static bool rewrite(struct rj_slice body, struct rj_kafka_dialect dialect,
                    const struct rj_kafka_layout *layout, struct rj_builder *out)
{
    _Alignas(8) uint8_t members[RJ_KAFKA_MAX_STRUCT_BYTES];
    if (rj_kafka_read(body, dialect, layout, members) != RJ_OK) {
        return false;
    }
    struct rj_kafka_writer writer;
    rj_kafka_writer_init(&writer, out, dialect);
    copy(&writer, layout, members);
    RJ_ASSERT(writer.depth == 0 && !out->failed && out->len <= body.len);
    return true;
}

/* The body is tried as every struct. What reads must write, and then stay the same. */
static void take_request(struct rj_slice frame)
{
    struct rj_kafka_header header;
    if (rj_kafka_header_decode(frame, &header) != RJ_OK) {
        return;
    }
    RJ_ASSERT(rj_kafka_client_id(frame).len < header.body_at);
    uint8_t name[RJ_KAFKA_GROUP_NAME_BYTES];
    struct rj_slice group = rj_kafka_group_to_stored(rj_kafka_client_id(frame), name);
    RJ_ASSERT(rj_group_is_kafkas(group) && rj_group_name_problem(group) != NULL);
    for (size_t i = 0; i < RJ_COUNT_OF(layouts); i++) {
        struct rj_builder once = rj_builder_growing();
        struct rj_builder twice = rj_builder_growing();
        if (rewrite(rj_slice_after(frame, header.body_at), header.dialect, layouts[i], &once)) {
            bool again = rewrite(rj_builder_slice(&once), header.dialect, layouts[i], &twice);
            RJ_ASSERT(again && rj_slice_equal(rj_builder_slice(&once), rj_builder_slice(&twice)));
        }
        rj_builder_fini(&once);
        rj_builder_fini(&twice);
    }
}

static void cross_over(const struct rj_kafka_record *record)
{
    static uint8_t properties[RJ_KAFKA_PROPERTIES_BYTES];
    static uint8_t headers[RJ_KAFKA_HEADERS_BYTES];
    struct rj_record message = rj_kafka_record_to_rocketmq(record, properties);
    struct rj_slice name;
    struct rj_slice value;
    for (struct rj_slice rest = message.properties; rj_properties_next(&rest, &name, &value);) {
        RJ_ASSERT(!rj_property_is_reserved(name) || rj_slice_equal(name, RJ_LITERAL("KEYS")) ||
                  rj_slice_equal(name, RJ_LITERAL("TAGS")));
    }
    struct rj_kafka_record back;
    enum rj_err err = rj_kafka_record_from_rocketmq(&message, &inflater, headers, &back);
    RJ_ASSERT(err == RJ_OK && rj_slice_equal(back.value, record->value));
    RJ_ASSERT((back.value.data == NULL) == (record->value.data == NULL));
}

static void take_batch(struct rj_slice bytes)
{
    struct rj_kafka_check check = {&inflater, RJ_MIB, RJ_MIB, .allows_zstd = true};
    if (rj_kafka_batch_check(bytes, &check) != RJ_KAFKA_OK) {
        RJ_ASSERT(check.problem != NULL);
        return;
    }
    struct rj_slice rest;
    enum rj_err err = rj_inflate(&inflater, rj_kafka_batch_codec(&check.batch), check.batch.packed,
                                 RJ_MIB, &rest);
    for (int32_t i = 0; i < check.batch.count; i++) {
        struct rj_kafka_record record;
        bool whole = err == RJ_OK && rj_kafka_record_next(&rest, &check.batch, &record);
        RJ_ASSERT(whole && record.time_ms <= check.batch.max_time_ms);
        cross_over(&record);
    }
}

/* Gets past the checksum, which a fuzzer cannot. The first byte is the count. */
static void take_records(struct rj_slice input, uint16_t codec)
{
    struct rj_cursor cur = rj_cursor_over(input);
    struct rj_kafka_batch batch = {.count = rj_cursor_u8(&cur), .attributes = codec};
    batch.packed = cur.rest;
    uint8_t *bytes = malloc(RJ_KAFKA_BATCH_HEADER_BYTES + batch.packed.len);
    RJ_ASSERT(bytes != NULL);
    (void)rj_slice_copy(bytes + RJ_KAFKA_BATCH_HEADER_BYTES, batch.packed);
    rj_kafka_batch_seal(bytes, &batch);
    take_batch(rj_slice_of(bytes, RJ_KAFKA_BATCH_HEADER_BYTES + batch.packed.len));
    free(bytes);
}

/* The client's two messages, with a line end between. No proof fits a key of zeros. */
static void take_scram(struct rj_slice input)
{
    static struct rj_scram scram;
    static const uint8_t zeros[EVP_MAX_MD_SIZE];
    if (rj_scram_begin(&scram, rj_slice_cut(&input, '\n'))) {
        (void)rj_scram_challenge(&scram, zeros, rj_slice_of(zeros, sizeof zeros), 4096);
        RJ_ASSERT(!scram.transcript.failed);
        bool proven = rj_scram_finish(&scram, input, EVP_sha256(), zeros, zeros, NULL);
        RJ_ASSERT(!proven);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct rj_cursor cur = rj_cursor_over(rj_slice_of(data, size));
    uint8_t choice = rj_cursor_u8(&cur);
    if (choice == 'R') {
        take_request(cur.rest);
    } else if (choice == 'S') {
        take_scram(cur.rest);
    } else if (choice == 'B') {
        take_batch(cur.rest);
    } else {
        take_records(cur.rest, choice % 8);
    }
    return 0;
}
