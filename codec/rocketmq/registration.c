#include "codec/rocketmq/registration.h"

#define ZLIB_CONST
#include <zlib.h>

#include "codec/base/cursor.h"
#include "codec/base/number.h"

#define ZLIB_FIRST_BYTE 0x78
#define INFLATE_STEP_BYTES (64 * RJ_KIB)
/* A length, and "t 1 1 6". */
#define MIN_TOPIC_LINE_BYTES 11

static struct rj_data_version read_version(struct rj_json_document *doc, json_t *object)
{
    struct rj_data_version version;
    version.counter = rj_json_get_i64(doc, object, "counter");
    version.timestamp = rj_json_get_i64(doc, object, "timestamp");
    version.state = rj_json_get_i64(doc, object, "stateVersion");
    return version;
}

enum rj_err rj_data_version_decode(struct rj_json_document *doc, struct rj_slice body,
                                   struct rj_data_version *out)
{
    rj_json_document_init(doc, body);
    *out = read_version(doc, doc->root);
    return doc->err;
}

bool rj_registered_topic_is_sound(const struct rj_registered_topic *topic)
{
    return topic->name.len > 0 && topic->name.len <= RJ_REGISTERED_TOPIC_MAX_BYTES &&
           topic->shape.read_count >= 0 && topic->shape.write_count >= 0 && topic->shape.perm >= 0;
}

static void read_json(struct rj_json_document *doc, struct rj_slice body,
                      struct rj_registration *out)
{
    rj_json_document_init(doc, body);
    json_t *wrapper = json_object_get(doc->root, "topicConfigSerializeWrapper");
    json_t *table = json_object_get(wrapper, "topicConfigTable");
    out->version = read_version(doc, json_object_get(wrapper, "dataVersion"));
    out->topic_count = json_object_size(table);
    struct rj_registered_topic *topics =
        rj_json_document_allocate(doc, &out->topic_count, sizeof *topics);
    bool sound = json_is_object(table);
    void *entry = json_object_iter(table);
    for (size_t i = 0; sound && i < out->topic_count; i++) {
        json_t *config = json_object_iter_value(entry);
        topics[i].name = rj_slice_of_text(json_object_iter_key(entry));
        topics[i].shape.read_count = rj_json_get_i32(doc, config, "readQueueNums");
        topics[i].shape.write_count = rj_json_get_i32(doc, config, "writeQueueNums");
        topics[i].shape.perm = rj_json_get_i32(doc, config, "perm");
        topics[i].shape.sys_flag = rj_json_get_i32(doc, config, "topicSysFlag");
        sound = json_is_object(config) && rj_registered_topic_is_sound(&topics[i]);
        entry = json_object_iter_next(table, entry);
    }
    if (!sound) {
        rj_json_document_reject(doc, "topicConfigTable");
    }
    out->topics = topics;
}

/* False unless `packed` is one whole zlib stream within the limit. */
static bool unfold(struct rj_slice packed, struct rj_builder *out)
{
    z_stream stream = {.next_in = packed.data, .avail_in = (uInt)packed.len};
    int status = inflateInit(&stream);
    while (status == Z_OK && out->len <= RJ_REGISTRATION_MAX_BYTES &&
           (stream.next_out = rj_builder_extend(out, INFLATE_STEP_BYTES)) != NULL) {
        stream.avail_out = INFLATE_STEP_BYTES;
        status = inflate(&stream, Z_NO_FLUSH);
        out->len -= stream.avail_out;
    }
    (void)inflateEnd(&stream);
    return status == Z_STREAM_END && out->len <= RJ_REGISTRATION_MAX_BYTES;
}

static struct rj_slice take_item(struct rj_cursor *cur)
{
    uint32_t bytes = rj_cursor_be32(cur);
    return rj_cursor_take(cur, bytes);
}

static int32_t take_count(struct rj_slice *line)
{
    int32_t number;
    return rj_number_parse_i32(rj_slice_cut(line, ' '), &number) ? number : -1;
}

/* The filter servers and static topics that follow the topics are not read. */
static void read_compressed(struct rj_json_document *doc, struct rj_slice body,
                            struct rj_registration *out)
{
    struct rj_builder plain = rj_builder_growing();
    bool sound = unfold(body, &plain);
    struct rj_cursor cur = rj_cursor_over(rj_builder_slice(&plain));
    struct rj_slice version = take_item(&cur);
    size_t count = rj_cursor_be32(&cur);
    sound = sound && !cur.failed &&
            count <= rj_min(cur.rest.len / MIN_TOPIC_LINE_BYTES, RJ_REGISTRATION_MAX_TOPICS);
    rj_json_document_init(doc, sound ? version : RJ_LITERAL("{}"));
    out->version = read_version(doc, doc->root);

    size_t kept_bytes = sound ? cur.rest.len : 0;
    uint8_t *kept = rj_json_document_allocate(doc, &kept_bytes, 1);
    out->topic_count = kept_bytes > 0 ? count : 0;
    struct rj_registered_topic *topics =
        rj_json_document_allocate(doc, &out->topic_count, sizeof *topics);
    for (size_t i = 0; sound && i < out->topic_count; i++) {
        struct rj_slice line = take_item(&cur);
        struct rj_slice name = rj_slice_cut(&line, ' ');
        topics[i].name = rj_slice_of(kept, name.len);
        kept = rj_slice_copy(kept, name);
        topics[i].shape.read_count = take_count(&line);
        topics[i].shape.write_count = take_count(&line);
        topics[i].shape.perm = take_count(&line);
        sound = rj_registered_topic_is_sound(&topics[i]);
    }
    if (!sound) {
        rj_json_document_reject(doc,
                                "topicConfigTable (compressed, at most 16 MiB and 200000 topics)");
    }
    out->topics = topics;
    rj_builder_fini(&plain);
}

enum rj_err rj_registration_decode(struct rj_json_document *doc, struct rj_slice body,
                                   struct rj_registration *out)
{
    /* Apache's broker says compressed=false either way. No JSON starts as a zlib stream does. */
    bool compressed = body.len > 0 && body.data[0] == ZLIB_FIRST_BYTE;
    (compressed ? read_compressed : read_json)(doc, body, out);
    return doc->err;
}

void rj_data_version_write(struct rj_json_writer *json, const char *name,
                           const struct rj_data_version *version)
{
    rj_json_open_object(json, name);
    rj_json_number(json, "counter", version->counter);
    rj_json_number(json, "stateVersion", version->state);
    rj_json_number(json, "timestamp", version->timestamp);
    rj_json_close_object(json);
}

void rj_registration_encode(struct rj_builder *out, const struct rj_registration *registration)
{
    struct rj_json_writer json = rj_json_writer_over(out);
    rj_json_open_object(&json, NULL);
    rj_json_open_array(&json, "filterServerList");
    rj_json_close_array(&json);
    rj_json_open_object(&json, "topicConfigSerializeWrapper");
    rj_data_version_write(&json, "dataVersion", &registration->version);
    rj_json_open_object(&json, "topicConfigTable");
    for (size_t i = 0; i < registration->topic_count; i++) {
        const struct rj_registered_topic *topic = &registration->topics[i];
        rj_json_key(&json, topic->name);
        rj_json_open_object(&json, NULL);
        rj_json_number(&json, "perm", topic->shape.perm);
        rj_json_number(&json, "readQueueNums", topic->shape.read_count);
        rj_json_text(&json, "topicName", topic->name);
        rj_json_number(&json, "topicSysFlag", topic->shape.sys_flag);
        rj_json_number(&json, "writeQueueNums", topic->shape.write_count);
        rj_json_close_object(&json);
    }
    rj_json_close_object(&json);
    rj_json_close_object(&json);
    rj_json_close_object(&json);
}
