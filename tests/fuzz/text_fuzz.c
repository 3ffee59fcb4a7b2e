/* Takes the input as each kind of text that a field holds, as a configuration, and as what a
 * replica group keeps in etcd. */
#include <stdlib.h>

#include "codec/base/number.h"
#include "codec/rocketmq/names.h"
#include "codec/rocketmq/offset_id.h"
#include "codec/rocketmq/properties.h"
#include "codec/rocketmq/recall.h"
#include "codec/rocketmq/tags.h"
#include "control/config/file.h"
#include "control/replica/charter_json.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/test_reports.h"

static void read_properties(struct rj_slice text)
{
    struct rj_known_properties known;
    rj_properties_scan(text, &known);
    for (unsigned i = 0; i < RJ_PROPERTY_COUNT; i++) {
        struct rj_slice found = rj_properties_find(text, rj_property_name(i));
        RJ_ASSERT(rj_slice_equal(rj_properties_get(&known, i), found));
    }
}

static void read_tags(struct rj_slice text)
{
    struct rj_tag_filter filter = rj_tag_filter_compile(text);
    const uint8_t *bar = memmem(text.data, text.len, "||", 2);
    uint32_t first = rj_tag_hash(bar ? rj_slice_of(text.data, (size_t)(bar - text.data)) : text);
    RJ_ASSERT(first == 0 || rj_tag_filter_matches(&filter, first));
}

static void read_addresses(struct rj_slice text)
{
    struct rj_address address;
    uint64_t offset = 0;
    if (rj_offset_id_decode(text, &address, &offset) == RJ_OK) {
        uint8_t id[RJ_OFFSET_ID_MAX_BYTES];
        size_t len = rj_offset_id_encode(id, &address, offset);
        RJ_ASSERT(rj_slice_equal_nocase(rj_slice_of(id, len), text));
    }
    if (rj_address_parse(text, &address) == RJ_OK) {
        char printed[RJ_ADDRESS_TEXT_BYTES];
        struct rj_address again;
        enum rj_err err =
            rj_address_parse(rj_slice_of_text(rj_address_format(&address, printed)), &again);
        RJ_ASSERT(err == RJ_OK && memcmp(&again, &address, sizeof again) == 0);
    }
}

static void read_configuration(struct rj_slice text)
{
    static struct rj_config config;
    rj_test_capture_reports();
    rj_config_init(&config);
    if (rj_config_read_text(&config, "fuzz.conf", text) == RJ_OK) {
        struct rj_builder out = rj_builder_growing();
        rj_config_put_values(&config, &out);
        rj_builder_fini(&out);
    } else {
        RJ_ASSERT(rj_test_reports.count > 0);
    }
}

static void read_charter(struct rj_slice text)
{
    static struct rj_charter charter;
    static struct rj_presence presence;
    if (rj_charter_decode(text, &charter) == RJ_OK) {
        char *written = rj_charter_encode(&charter);
        RJ_ASSERT(rj_charter_decode(rj_slice_of_text(written), &charter) == RJ_OK);
        free(written);
    }
    if (rj_presence_decode(text, &presence) == RJ_OK) {
        char *written = rj_presence_encode(&presence);
        RJ_ASSERT(rj_presence_decode(rj_slice_of_text(written), &presence) == RJ_OK);
        free(written);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct rj_slice text = rj_slice_of(data, size);
    read_properties(text);
    read_tags(text);
    read_addresses(text);
    if (rj_slice_starts_with(text, RJ_LITERAL("{"))) {
        read_charter(text);
    }
    if (memchr(data, '=', size) != NULL) {
        read_configuration(text);
    }

    uint8_t memory[RJ_RECALL_TEXT_BYTES];
    struct rj_recall_handle handle;
    if (rj_recall_handle_decode(text, memory, &handle) == RJ_OK) {
        RJ_ASSERT(handle.topic.len + handle.broker.len + handle.key.len < size);
    }
    int64_t number = 0;
    if (rj_number_parse_i64(text, &number) && number != 0) {
        uint8_t digits[RJ_NUMBER_MAX_BYTES];
        size_t len = rj_number_format_i64(digits, number) - (number < 0);
        RJ_ASSERT(memcmp(digits + (number < 0), data + size - len, len) == 0);
    }
    if (rj_group_name_problem(text) == NULL) {
        uint8_t topic[RJ_GROUP_TOPIC_NAME_MAX_BYTES];
        RJ_ASSERT(rj_topic_name_problem(rj_topic_retry_of(text, topic)) == NULL);
    }
    return 0;
}
