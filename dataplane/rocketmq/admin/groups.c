/* A consumer group's settings: changing them (200, 225, 353) and reading them (201, 352). */
#include "codec/kafka/group_name.h"
#include "dataplane/rocketmq/access/checks.h"
#include "dataplane/rocketmq/admin/bodies.h"
#include "dataplane/rocketmq/admin/changes.h"
#include "dataplane/rocketmq/admin/group_rules.h"
#include "dataplane/rocketmq/body.h"
#include "dataplane/rocketmq/resolve.h"
#include "dataplane/rocketmq/table.h"

enum {
    MAX_RETRY_QUEUES = 1024,
    MAX_JSON_BYTES = 4096,      /* Of the attributes, and of the retry policy. */
    FORBIDDEN_TO_READ = 1 << 2, /* In `forbiddenTable`. */
};

static const struct switch_member {
    const char *name;
    enum rj_group_flag flag;
    bool when_set;
} switches[] = {
    {"consumeEnable", RJ_GROUP_DISABLED, false},
    {"consumeBroadcastEnable", RJ_GROUP_NO_BROADCAST, false},
    {"notifyConsumerIdsChangedEnable", RJ_GROUP_NOT_NOTIFIED, false},
    {"consumeFromMinEnable", RJ_GROUP_NOT_FROM_MIN, false},
    {"consumeMessageOrderly", RJ_GROUP_ORDERLY, true},
};

#define WORD(member) (offsetof(struct rj_group_settings, member) / sizeof(uint64_t))

static const struct number_member {
    const char *name;
    size_t word;
    int64_t min;
    int64_t max;
} numbers[] = {
    {"retryQueueNums", WORD(retry_queues), 0, MAX_RETRY_QUEUES},
    {"retryMaxTimes", WORD(max_retries), 0, INT32_MAX},
    {"brokerId", WORD(broker_id), INT64_MIN, INT64_MAX},
    {"whichBrokerWhenConsumeSlowly", WORD(broker_id_when_slow), INT64_MIN, INT64_MAX},
    {"groupSysFlag", WORD(sys_flag), INT32_MIN, INT32_MAX},
    {"consumeTimeoutMinute", WORD(timeout_minutes), INT32_MIN, INT32_MAX},
};

struct wish {
    struct rj_definition group; /* Without its text. */
    json_t *attributes;         /* Changes, such as {"+name":"value","-name":""}. */
    json_t *retry_policy;
};

static bool is_given(json_t *object, const char *name)
{
    json_t *value = json_object_get(object, name);
    return value != NULL && !json_is_null(value);
}

static json_t *get_small_object(struct rj_json_document *doc, json_t *object, const char *name)
{
    json_t *value = is_given(object, name) ? json_object_get(object, name) : NULL;
    if (value != NULL &&
        (!json_is_object(value) || json_dumpb(value, NULL, 0, JSON_COMPACT) > MAX_JSON_BYTES)) {
        rj_json_document_reject(doc, name);
    }
    return value;
}

static void read_wish(struct rj_json_document *doc, json_t *object, void *item)
{
    struct wish *wish = item;
    wish->group = rj_group_default(rj_json_require_text(doc, object, "groupName"));
    for (size_t i = 0; i < RJ_COUNT_OF(switches); i++) {
        if (is_given(object, switches[i].name) &&
            rj_json_get_bool(doc, object, switches[i].name) == switches[i].when_set) {
            wish->group.group.flags |= switches[i].flag;
        }
    }
    for (size_t i = 0; i < RJ_COUNT_OF(numbers); i++) {
        if (is_given(object, numbers[i].name)) {
            int64_t value = rj_json_get_i64(doc, object, numbers[i].name);
            wish->group.words[numbers[i].word] = (uint64_t)value;
            if (value < numbers[i].min || value > numbers[i].max) {
                rj_json_document_reject(doc, numbers[i].name);
            }
        }
    }
    wish->retry_policy = get_small_object(doc, object, "groupRetryPolicy");
    wish->attributes = get_small_object(doc, object, "attributes");
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (wish->attributes, name, value) {
        if (!json_is_string(value) && name[0] != '-') {
            rj_json_document_reject(doc, "attributes");
        }
    }
}

/* False if it is too large. */
static bool put_line(struct rj_builder *out, const json_t *object)
{
    char text[MAX_JSON_BYTES];
    size_t bytes = json_object_size(object) > 0
                       ? json_dumpb(object, text, sizeof text, JSON_COMPACT | JSON_SORT_KEYS)
                       : 0;
    rj_builder_put(out, rj_slice_of(text, rj_min(bytes, sizeof text)));
    rj_builder_u8(out, '\n');
    return bytes <= sizeof text;
}

static enum rj_err put_attributes(struct rj_builder *out, struct rj_slice old, json_t *changes)
{
    json_t *all =
        old.len > 0 ? json_loadb((const char *)old.data, old.len, 0, NULL) : json_object();
    enum rj_err err = all != NULL ? RJ_OK : RJ_ERR_NO_MEMORY;
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (changes, name, value) {
        if (name[0] == '-') {
            (void)json_object_del(all, name + 1);
        } else if (json_object_set(all, name + (name[0] == '+'), value) != 0) {
            err = RJ_ERR_NO_MEMORY;
        }
    }
    if (err == RJ_OK && !put_line(out, all)) {
        err = RJ_ERR_TOO_LARGE;
    }
    json_decref(all);
    return err;
}

/* Retries are spread over the group's number of queues, so its topic must have that many. */
static enum rj_err widen_retry_topic(struct rj_station *at, const struct rj_definition *group)
{
    uint8_t name[RJ_GROUP_TOPIC_NAME_MAX_BYTES];
    const struct rj_object *old =
        rj_catalog_find(at->catalog, RJ_TOPIC, rj_topic_retry_of(group->name, name));
    if (old == NULL) {
        return RJ_OK;
    }
    struct rj_definition topic = old->is;
    topic.topic.read_queues = rj_max(topic.topic.read_queues, group->group.retry_queues);
    topic.topic.write_queues = rj_max(topic.topic.write_queues, group->group.retry_queues);
    return rj_shard_define(at->shard, &topic);
}

static enum rj_err grant(struct rj_station *at, const void *item)
{
    const struct wish *wish = item;
    struct rj_definition group = wish->group;
    const struct rj_object *stored = rj_catalog_find(at->catalog, RJ_GROUP, group.name);
    struct rj_group_text old = rj_group_text_of(stored != NULL ? &stored->is : &group);
    struct rj_builder *text = rj_station_text(at);
    enum rj_err err = put_attributes(text, old.attributes, wish->attributes);
    (void)put_line(text, wish->retry_policy);
    rj_builder_put(text, old.forbidden);
    group.text = rj_builder_slice(text);
    group.group.flags |= old.forbidden.len > 0 ? RJ_GROUP_HAS_FORBIDDEN : 0;
    if (err == RJ_OK) {
        err = text->failed ? RJ_ERR_NO_MEMORY : widen_retry_topic(at, &group);
    }
    return err == RJ_OK ? rj_shard_define(at->shard, &group) : err;
}

enum rj_verdict rj_process_update_groups(struct rj_station *at, struct rj_request *req)
{
    bool is_list = req->command.code == RJ_REQUEST_UPDATE_AND_CREATE_SUBSCRIPTIONGROUP_LIST;
    struct rj_changes *changes = rj_changes_attach(at, req);
    if (changes != NULL) {
        rj_changes_read(changes, is_list ? "groupConfigList" : NULL, read_wish,
                        sizeof(struct wish));
    }
    if (changes == NULL || changes->doc.err != RJ_OK) {
        return rj_body_refuse(at, req);
    }
    const struct wish *wishes = changes->items;
    for (size_t i = 0; i < changes->count; i++) {
        if (!rj_check_setup(at, req, RJ_GROUP, wishes[i].group.name)) {
            return RJ_DONE;
        }
        const char *problem = rj_group_name_problem(wishes[i].group.name);
        if (problem != NULL) {
            return rj_refuse(at, req, RJ_REPLY_INVALID_PARAMETER, "%s", problem);
        }
    }
    return rj_changes_make(req, grant, rj_reply_success);
}

static void put_members(struct rj_json_writer *json, const struct rj_object *group)
{
    rj_json_text(json, "groupName", group->is.name);
    for (size_t i = 0; i < RJ_COUNT_OF(switches); i++) {
        bool set = (group->is.group.flags & switches[i].flag) != 0;
        rj_json_bool(json, switches[i].name, set == switches[i].when_set);
    }
    for (size_t i = 0; i < RJ_COUNT_OF(numbers); i++) {
        rj_json_number(json, numbers[i].name, (int64_t)group->is.words[numbers[i].word]);
    }
    struct rj_group_text text = rj_group_text_of(&group->is);
    rj_json_raw(json, "attributes", text.attributes.len > 0 ? text.attributes : RJ_LITERAL("{}"));
    rj_json_raw(json, "groupRetryPolicy",
                text.retry_policy.len > 0 ? text.retry_policy
                                          : RJ_LITERAL("{\"type\":\"CUSTOMIZED\"}"));
}

enum rj_verdict rj_process_get_group(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    struct rj_slice name = rj_field_text(&in, "group");
    if (in.err != RJ_OK) {
        return rj_refuse_field(at, req, &in);
    }
    enum rj_verdict verdict = RJ_DONE;
    const struct rj_object *group = rj_resolve_group(at, req, name, true, &verdict);
    if (group == NULL) {
        return verdict;
    }
    struct rj_json_reply reply = rj_json_reply_begin(at, req);
    put_members(&reply.json, group);
    return rj_json_reply_end(at, req, &reply);
}

static void put_forbidden(struct rj_json_writer *json, const struct rj_object *group)
{
    struct rj_slice rest = rj_group_text_of(&group->is).forbidden;
    if (rest.len > 0) {
        rj_json_key(json, group->is.name);
        rj_json_open_object(json, NULL);
        while (rest.len > 0) {
            rj_json_key(json, rj_slice_cut(&rest, '\n'));
            rj_json_number(json, NULL, FORBIDDEN_TO_READ);
        }
        rj_json_close_object(json);
    }
}

static void put_group(struct rj_json_writer *json, const struct rj_object *group)
{
    rj_json_key(json, group->is.name);
    rj_json_open_object(json, NULL);
    put_members(json, group);
    rj_json_close_object(json);
}

static const struct rj_object *next_listed(const struct rj_station *at,
                                           const struct rj_request *req,
                                           struct rj_directory_walk *walk)
{
    const struct rj_object *group = NULL;
    do {
        group = rj_catalog_next(at->catalog, RJ_GROUP, walk);
    } while (group != NULL && !rj_may_list(at, req, RJ_ON_GROUP, group->is.name));
    return group;
}

static void put_table(const struct rj_station *at, const struct rj_request *req,
                      struct rj_json_writer *json, const char *name, const struct rj_page *page,
                      void (*put)(struct rj_json_writer *json, const struct rj_object *group))
{
    rj_json_open_object(json, name);
    struct rj_directory_walk walk = {0};
    const struct rj_object *group = NULL;
    for (size_t i = 0; (group = next_listed(at, req, &walk)) != NULL; i++) {
        if (rj_page_has(page, i)) {
            put(json, group);
        }
    }
    rj_json_close_object(json);
}

enum rj_verdict rj_process_get_all_groups(struct rj_station *at, struct rj_request *req)
{
    struct rj_page page = {0};
    struct rj_directory_walk walk = {0};
    for (const struct rj_object *group; (group = next_listed(at, req, &walk)) != NULL;) {
        rj_page_count(&page, &group->is);
    }
    struct rj_json_reply reply = rj_page_reply_begin(at, req, &page, "groupSeq", "totalGroupNum");
    put_table(at, req, &reply.json, "subscriptionGroupTable", &page, put_group);
    put_table(at, req, &reply.json, "forbiddenTable", &page, put_forbidden);
    return rj_json_reply_end(at, req, &reply);
}

/* The group with the topic forbidden or not. Its text goes to `text`. */
static struct rj_definition with_topic(const struct rj_definition *old, struct rj_slice topic,
                                       bool forbidden, struct rj_builder *text)
{
    struct rj_group_text was = rj_group_text_of(old);
    rj_builder_printf(text, "%.*s\n%.*s\n", RJ_SLICE_ARGS(was.attributes),
                      RJ_SLICE_ARGS(was.retry_policy));
    size_t topics_at = text->len;
    while (was.forbidden.len > 0) {
        struct rj_slice other = rj_slice_cut(&was.forbidden, '\n');
        if (!rj_slice_equal(other, topic)) {
            rj_builder_printf(text, "%.*s\n", RJ_SLICE_ARGS(other));
        }
    }
    if (forbidden) {
        rj_builder_printf(text, "%.*s\n", RJ_SLICE_ARGS(topic));
    }
    struct rj_definition group = *old;
    group.text = rj_builder_slice(text);
    group.group.flags &= ~(uint64_t)RJ_GROUP_HAS_FORBIDDEN;
    group.group.flags |= text->len > topics_at ? RJ_GROUP_HAS_FORBIDDEN : 0;
    return group;
}

enum rj_verdict rj_process_forbid_group(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    struct rj_slice name = rj_field_text(&in, "group");
    struct rj_slice topic = rj_field_text(&in, "topic");
    const struct rj_object *group = rj_catalog_find(at->catalog, RJ_GROUP, name);
    bool was_readable = group == NULL || !rj_group_is_forbidden(&group->is, topic);
    bool readable = rj_field_bool_or(&in, "readable", was_readable);
    if (in.err != RJ_OK) {
        return rj_refuse_field(at, req, &in);
    }
    const char *problem = rj_group_is_kafkas(name) ? "a Kafka group follows access rules alone"
                                                   : rj_topic_name_problem(topic);
    if (problem != NULL) {
        return rj_refuse(at, req, RJ_REPLY_INVALID_PARAMETER, "%s", problem);
    }
    if (readable != was_readable) {
        enum rj_verdict verdict = RJ_DONE;
        if ((group = rj_resolve_group(at, req, name, true, &verdict)) == NULL) {
            return verdict;
        }
        struct rj_builder *text = rj_station_text(at);
        struct rj_definition changed = with_topic(&group->is, topic, !readable, text);
        return rj_wait_or_refuse(
            at, req, text->failed ? RJ_ERR_NO_MEMORY : rj_shard_define(at->shard, &changed));
    }
    struct rj_json_reply reply = rj_json_reply_begin(at, req);
    rj_json_text(&reply.json, "group", name);
    rj_json_text(&reply.json, "topic", topic);
    rj_json_bool(&reply.json, "readable", readable);
    return rj_json_reply_end(at, req, &reply);
}
