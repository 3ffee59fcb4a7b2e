/* Keys and values (codes 100 to 102 and 219), and the name server's settings (318 and 319). */
#include "dataplane/rocketmq/nameserver/values.h"

#include "codec/base/trim.h"
#include "codec/rocketmq/json_writer.h"
#include "dataplane/core/plant.h"
#include "dataplane/rocketmq/reply.h"
#include "dataplane/rocketmq/table.h"

enum {
    MAX_PART_BYTES = 255,
    MAX_VALUE_BYTES = 4096
};

/* An object's name is the namespace's length, the namespace and the key. The one setting has the
 * empty namespace, which no request can name. */
#define ORDER_SETTING "orderMessageEnable"
#define ORDER_SETTING_OBJECT RJ_LITERAL("\0" ORDER_SETTING)

/* Empty when a part is empty or too long. */
static struct rj_slice object_name(struct rj_slice space, struct rj_slice key,
                                   uint8_t memory[RJ_MAX_OBJECT_NAME_BYTES])
{
    struct rj_builder name = rj_builder_over(memory, RJ_MAX_OBJECT_NAME_BYTES);
    if (rj_min(space.len, key.len) > 0 && rj_max(space.len, key.len) <= MAX_PART_BYTES) {
        rj_builder_u8(&name, (uint8_t)space.len);
        rj_builder_put(&name, space);
        rj_builder_put(&name, key);
    }
    return rj_builder_slice(&name);
}

static struct rj_slice name_in(struct rj_field_reader *in, uint8_t memory[RJ_MAX_OBJECT_NAME_BYTES])
{
    struct rj_slice space = rj_field_text(in, "namespace");
    return object_name(space, rj_field_text(in, "key"), memory);
}

static bool shows_order(const struct rj_station *at)
{
    return rj_catalog_find(at->catalog, RJ_KEY_VALUE, ORDER_SETTING_OBJECT) != NULL;
}

struct rj_slice rj_values_order_of(const struct rj_station *at, struct rj_slice topic)
{
    uint8_t memory[RJ_MAX_OBJECT_NAME_BYTES];
    const struct rj_object *order =
        rj_catalog_find(at->catalog, RJ_KEY_VALUE, object_name(RJ_ORDER_NAMESPACE, topic, memory));
    return order != NULL && shows_order(at) ? order->is.text : RJ_LITERAL("");
}

size_t rj_values_encode(const struct rj_station *at, struct rj_slice space, struct rj_builder *out)
{
    struct rj_json_writer json = rj_json_writer_over(out);
    rj_json_open_object(&json, NULL);
    rj_json_open_object(&json, "table");
    size_t count = 0;
    struct rj_directory_walk walk = {0};
    for (const struct rj_object *object;
         space.len > 0 && (object = rj_catalog_next(at->catalog, RJ_KEY_VALUE, &walk)) != NULL;) {
        struct rj_slice rest = rj_slice_after(object->is.name, 1);
        if (object->is.name.data[0] == space.len && rj_slice_starts_with(rest, space)) {
            rj_json_key(&json, rj_slice_after(rest, space.len));
            rj_json_text(&json, NULL, object->is.text);
            count++;
        }
    }
    rj_json_close_object(&json);
    rj_json_close_object(&json);
    return count;
}

/* Stores the value, or with NULL removes it, and answers once that is committed. */
static enum rj_verdict store(struct rj_station *at, struct rj_request *req, struct rj_slice name,
                             const struct rj_slice *value)
{
    enum rj_err err =
        value == NULL
            ? rj_shard_undefine(at->shard, RJ_KEY_VALUE, name)
            : rj_shard_define(at->shard, &(struct rj_definition){
                                             .kind = RJ_KEY_VALUE, .name = name, .text = *value});
    if (err == RJ_ERR_FULL) {
        return rj_refuse(at, req, RJ_REPLY_SYSTEM_ERROR, "the name server holds at most %d keys",
                         RJ_MAX_KEY_VALUES);
    }
    return err == RJ_OK ? rj_reply_success(at, req) : rj_wait_or_refuse(at, req, err);
}

enum rj_verdict rj_process_put_value(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    uint8_t memory[RJ_MAX_OBJECT_NAME_BYTES];
    struct rj_slice name = name_in(&in, memory);
    struct rj_slice value = rj_field_text(&in, "value");
    if (in.err != RJ_OK) {
        return rj_refuse_field(at, req, &in);
    }
    if (name.len == 0 || value.len > MAX_VALUE_BYTES) {
        return rj_refuse(at, req, RJ_REPLY_INVALID_PARAMETER,
                         "a namespace and a key take 1 to %d bytes each, and a value at most %d",
                         MAX_PART_BYTES, MAX_VALUE_BYTES);
    }
    return store(at, req, name, &value);
}

enum rj_verdict rj_process_delete_value(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    uint8_t memory[RJ_MAX_OBJECT_NAME_BYTES];
    struct rj_slice name = name_in(&in, memory);
    return in.err == RJ_OK ? store(at, req, name, NULL) : rj_refuse_field(at, req, &in);
}

enum rj_verdict rj_process_get_value(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    uint8_t memory[RJ_MAX_OBJECT_NAME_BYTES];
    const struct rj_object *object =
        rj_catalog_find(at->catalog, RJ_KEY_VALUE, name_in(&in, memory));
    if (in.err != RJ_OK) {
        return rj_refuse_field(at, req, &in);
    }
    if (object == NULL) {
        return rj_refuse(at, req, RJ_REPLY_QUERY_NOT_FOUND, "the namespace has no such key");
    }
    struct rj_encoder enc = rj_reply_begin(at, req, RJ_REPLY_SUCCESS);
    rj_encoder_text(&enc, "value", object->is.text);
    return rj_reply_end(at, req, &enc);
}

enum rj_verdict rj_process_list_values(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    struct rj_slice space = rj_field_text(&in, "namespace");
    if (in.err != RJ_OK) {
        return rj_refuse_field(at, req, &in);
    }
    struct rj_encoder enc = rj_reply_begin(at, req, RJ_REPLY_SUCCESS);
    return rj_values_encode(at, space, rj_encoder_body(&enc)) > 0
               ? rj_reply_end(at, req, &enc)
               : rj_refuse(at, req, RJ_REPLY_QUERY_NOT_FOUND, "the namespace has no keys");
}

enum rj_verdict rj_process_get_nameserver_config(struct rj_station *at, struct rj_request *req)
{
    const struct rj_dataplane_settings *settings = &at->plant->settings;
    const struct rj_listener_settings *listener = settings->listeners;
    while (listener->service != RJ_SERVICE_NAMESERVER) {
        listener++;
    }
    char ip[RJ_ADDRESS_TEXT_BYTES];
    struct rj_encoder enc = rj_reply_begin(at, req, RJ_REPLY_SUCCESS);
    rj_builder_printf(rj_encoder_body(&enc),
                      "bindAddress=%s\nlistenPort=%u\n" ORDER_SETTING "=%s\n",
                      rj_address_format_ip(&listener->bind, ip), listener->bind.port,
                      shows_order(at) ? "true" : "false");
    return rj_reply_end(at, req, &enc);
}

enum rj_verdict rj_process_update_nameserver_config(struct rj_station *at, struct rj_request *req)
{
    bool shows = shows_order(at);
    for (struct rj_slice rest = rj_command_body(&req->command); rest.len > 0;) {
        struct rj_slice line = rj_text_trim(rj_slice_cut(&rest, '\n'));
        if (line.len == 0 || line.data[0] == '#') {
            continue;
        }
        struct rj_slice key = rj_text_trim(rj_slice_cut(&line, '='));
        if (!rj_slice_equal(key, RJ_LITERAL(ORDER_SETTING))) {
            return rj_refuse(at, req, RJ_REPLY_NO_PERMISSION,
                             "a request can set only " ORDER_SETTING ", not \"%.*s\"",
                             RJ_SLICE_ARGS(key));
        }
        if (!rj_field_parse_bool(rj_text_trim(line), &shows)) {
            return rj_refuse(at, req, RJ_REPLY_INVALID_PARAMETER,
                             ORDER_SETTING " must be true or false");
        }
    }
    return store(at, req, ORDER_SETTING_OBJECT, shows ? &RJ_LITERAL("true") : NULL);
}
