#include "control/replica/charter_json.h"

#include <jansson.h>
#include <stdio.h>

#include "codec/base/number.h"
#include "control/config/text.h"
#include "control/replica/settings.h"

#define VERSION 1

static const char *const services[] = {
    [RJ_SERVICE_NAMESERVER] = "nameserver", [RJ_SERVICE_BROKER] = "broker",
    [RJ_SERVICE_KAFKA] = "kafka",           [RJ_SERVICE_STOMP] = "stomp",
    [RJ_SERVICE_WEBSOCKET] = "websocket",
};

/* Each pack_ function gives NULL for want of memory, which json_pack passes on. */
static json_t *pack_hex(const uint8_t *bytes, size_t count)
{
    char text[2 * RJ_GROUP_KEY_BYTES + 1];
    for (size_t i = 0; i < count; i++) {
        (void)snprintf(&text[2 * i], 3, "%02x", bytes[i]);
    }
    return json_stringn(text, 2 * count);
}

/* As text, because many readers of JSON round numbers this large. */
static json_t *pack_id(uint64_t id)
{
    uint8_t bytes[sizeof id];
    rj_store_be64(bytes, id);
    return pack_hex(bytes, sizeof bytes);
}

static json_t *append(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) != 0) {
        json_decref(array);
        return NULL;
    }
    return array;
}

/* What a seat and a presence have in common, and then the fields of `more`, which it takes. */
static json_t *pack_member(const struct rj_whereabouts *at, uint64_t id, json_t *more)
{
    char text[RJ_ADDRESS_TEXT_BYTES];
    json_t *doors = json_array();
    for (const struct rj_door *door = at->doors; door < at->doors + at->door_count; door++) {
        doors = append(doors, json_pack("{ss ss ss}", "listener", door->listener, "service",
                                        services[door->service], "broker",
                                        rj_address_format(&door->broker, text)));
    }
    json_t *member = json_pack("{ss so ss}", "name", at->name, "id", pack_id(id), "link",
                               rj_address_format(&at->link, text));
    bool whole = json_object_update_new(member, more) == 0;
    if (json_object_set_new(member, "doors", doors) != 0 || !whole) {
        json_decref(member);
        return NULL;
    }
    return member;
}

static char *dump(json_t *value)
{
    char *text = json_dumps(value, JSON_COMPACT);
    json_decref(value);
    return text;
}

char *rj_charter_encode(const struct rj_charter *charter)
{
    json_t *seats = json_array();
    for (unsigned i = 0; i < RJ_MAX_REPLICAS; i++) {
        const struct rj_seat *seat = &charter->seats[i];
        bool vacant = seat->at.name[0] == '\0' && seat->id == 0;
        seats = append(seats, vacant ? json_null()
                                     : pack_member(&seat->at, seat->id,
                                                   json_pack("{sb}", "in_sync", seat->in_sync)));
    }
    return dump(json_pack("{si so sI so so so so}", "version", VERSION, "group",
                          pack_id(charter->group_id), "epoch", (json_int_t)charter->epoch, "leader",
                          pack_id(charter->leader), "successor", pack_id(charter->successor), "key",
                          pack_hex(charter->key, sizeof charter->key), "seats", seats));
}

char *rj_presence_encode(const struct rj_presence *presence)
{
    json_t *more =
        json_pack("{si so sI sb}", "version", VERSION, "group", pack_id(presence->group_id),
                  "committed", (json_int_t)presence->committed, "has_log", presence->has_log);
    return dump(pack_member(&presence->at, presence->id, more));
}

/* It is empty unless the field is a string. */
static struct rj_slice text_of(const json_t *object, const char *field)
{
    const json_t *value = json_object_get(object, field);
    return rj_slice_of(json_string_value(value), json_string_length(value));
}

static bool read_hex(struct rj_slice text, uint8_t *bytes, size_t count)
{
    bool valid = text.len == 2 * count;
    for (size_t i = 0; valid && i < text.len; i++) {
        int digit = rj_number_hex_digit(text.data[i]);
        valid = digit >= 0;
        bytes[i / 2] = (uint8_t)(bytes[i / 2] << 4 | (digit & 0xf));
    }
    return valid;
}

static bool read_id(const json_t *object, const char *field, uint64_t *out)
{
    uint8_t bytes[sizeof *out] = {0};
    bool valid = read_hex(text_of(object, field), bytes, sizeof bytes);
    *out = rj_load_be64(bytes);
    return valid;
}

static bool read_number(const json_t *object, const char *field, uint64_t *out)
{
    const json_t *value = json_object_get(object, field);
    *out = (uint64_t)json_integer_value(value);
    return json_is_integer(value);
}

static bool read_flag(const json_t *object, const char *field, bool *out)
{
    const json_t *value = json_object_get(object, field);
    *out = json_is_true(value);
    return json_is_boolean(value);
}

/* Names go into routes, labels and log lines, so only those that a broker can have are read. */
static bool read_name(struct rj_slice text, char *to, size_t bytes)
{
    if (text.len >= bytes || !rj_text_is_name(text, RJ_REPLICA_NAME_PUNCTUATION)) {
        return false;
    }
    (void)rj_slice_copy((uint8_t *)to, text);
    return true;
}

static bool read_address(struct rj_slice text, struct rj_address *out)
{
    return text.len > 0 && rj_address_parse(text, out) == RJ_OK && out->port != 0 &&
           !rj_address_is_wildcard(out);
}

/* It passes over a door for a service that only a later release has. */
static bool read_door(const json_t *value, struct rj_whereabouts *at)
{
    struct rj_slice service = text_of(value, "service");
    for (size_t i = 0; i < RJ_COUNT_OF(services); i++) {
        if (rj_slice_equal(service, rj_slice_of_text(services[i]))) {
            if (at->door_count == RJ_MAX_LISTENERS) {
                return false;
            }
            struct rj_door *door = &at->doors[at->door_count++];
            door->service = (uint16_t)i;
            return read_name(text_of(value, "listener"), door->listener, RJ_LISTENER_NAME_BYTES) &&
                   read_address(text_of(value, "broker"), &door->broker);
        }
    }
    return service.len > 0;
}

static bool read_member(const json_t *value, struct rj_whereabouts *at, uint64_t *id)
{
    const json_t *doors = json_object_get(value, "doors");
    bool valid = json_is_array(doors) && read_id(value, "id", id) &&
                 read_name(text_of(value, "name"), at->name, sizeof at->name) &&
                 read_address(text_of(value, "link"), &at->link);
    for (size_t i = 0; valid && i < json_array_size(doors); i++) {
        valid = read_door(json_array_get(doors, i), at);
    }
    return valid;
}

static bool read_charter(const json_t *value, void *out)
{
    struct rj_charter *charter = out;
    const json_t *seats = json_object_get(value, "seats");
    bool valid = json_is_array(seats) && json_array_size(seats) <= RJ_MAX_REPLICAS &&
                 read_id(value, "group", &charter->group_id) &&
                 read_number(value, "epoch", &charter->epoch) && charter->epoch <= INT64_MAX &&
                 read_id(value, "leader", &charter->leader) &&
                 read_id(value, "successor", &charter->successor) &&
                 read_hex(text_of(value, "key"), charter->key, sizeof charter->key);
    for (size_t i = 0; valid && i < json_array_size(seats); i++) {
        const json_t *item = json_array_get(seats, i);
        struct rj_seat *seat = &charter->seats[i];
        valid = json_is_null(item) || (read_member(item, &seat->at, &seat->id) &&
                                       read_flag(item, "in_sync", &seat->in_sync));
    }
    return valid;
}

static bool read_presence(const json_t *value, void *out)
{
    struct rj_presence *presence = out;
    return read_member(value, &presence->at, &presence->id) &&
           read_id(value, "group", &presence->group_id) &&
           read_number(value, "committed", &presence->committed) &&
           read_flag(value, "has_log", &presence->has_log);
}

static enum rj_err decode(struct rj_slice text, bool (*read)(const json_t *, void *), void *out,
                          size_t bytes)
{
    memset(out, 0, bytes);
    json_t *value = json_loadb((const char *)text.data, text.len, JSON_REJECT_DUPLICATES, NULL);
    json_int_t version = json_integer_value(json_object_get(value, "version"));
    bool valid = version == VERSION && read(value, out);
    json_decref(value);
    if (!valid) {
        memset(out, 0, bytes);
        return version > VERSION ? RJ_ERR_UNSUPPORTED : RJ_ERR_MALFORMED;
    }
    return RJ_OK;
}

enum rj_err rj_charter_decode(struct rj_slice text, struct rj_charter *out)
{
    return decode(text, read_charter, out, sizeof *out);
}

enum rj_err rj_presence_decode(struct rj_slice text, struct rj_presence *out)
{
    return decode(text, read_presence, out, sizeof *out);
}
