/* A topic's settings: changing them (17, 18) and reading them (21, 305, 351). A topic's route
 * exists by the time of the reply. */
#include "dataplane/rocketmq/access/checks.h"
#include "dataplane/rocketmq/admin/attributes.h"
#include "dataplane/rocketmq/admin/bodies.h"
#include "dataplane/rocketmq/admin/changes.h"
#include "dataplane/rocketmq/body.h"
#include "dataplane/rocketmq/resolve.h"
#include "dataplane/rocketmq/table.h"

enum {
    ALL_PERMS = RJ_PERM_READ | RJ_PERM_WRITE | RJ_PERM_INHERIT,
    ATTRIBUTES_BYTES = 512,
    LISTED_QUEUES = 16, /* For a topic in a list that does not say. */
};

/* A wish is a topic's definition whose text is the changes to its attributes. Gives the topic with
 * those made, in `memory`, and what rj_topic_attributes_change does. */
static const char *fulfil(const struct rj_station *at, const struct rj_definition *wish,
                          uint8_t memory[ATTRIBUTES_BYTES], struct rj_definition *out,
                          struct rj_slice *culprit)
{
    const struct rj_object *old = rj_catalog_find(at->catalog, RJ_TOPIC, wish->name);
    struct rj_builder attributes = rj_builder_over(memory, ATTRIBUTES_BYTES);
    const char *problem = rj_topic_attributes_change(old != NULL ? old->is.text : RJ_LITERAL(""),
                                                     wish->text, &attributes, culprit);
    *out = *wish;
    out->text = rj_builder_slice(&attributes);
    if (old != NULL) { /* This protocol has no words for these. */
        out->topic.retention_ms = old->is.topic.retention_ms;
        out->topic.max_batch_bytes = old->is.topic.max_batch_bytes;
    }
    out->topic.keeps_unread =
        rj_topic_is_dlq(wish->name) || (old != NULL && old->is.topic.keeps_unread);
    return problem;
}

/* On false the request has been refused. */
static bool check(struct rj_station *at, struct rj_request *req, const struct rj_definition *wish,
                  uint8_t memory[ATTRIBUTES_BYTES], struct rj_definition *out)
{
    const char *problem = rj_topic_name_problem(wish->name);
    if (problem == NULL && rj_topic_is_reserved(wish->name)) {
        problem = "the topic's name is reserved for the broker";
    } else if (wish->topic.read_queues > RJ_MAX_QUEUES ||
               wish->topic.write_queues > RJ_MAX_QUEUES) {
        problem = "readQueueNums and writeQueueNums must be from 0 to 65536";
    } else if (wish->topic.perm > ALL_PERMS) {
        problem = "perm must be from 0 to 7";
    }
    struct rj_slice culprit;
    if (problem != NULL) {
        (void)rj_refuse(at, req, RJ_REPLY_INVALID_PARAMETER, "%s", problem);
    } else if ((problem = fulfil(at, wish, memory, out, &culprit)) != NULL) {
        (void)rj_refuse(at, req, RJ_REPLY_SYSTEM_ERROR, "in attributes, \"%.*s\" %s",
                        RJ_SLICE_ARGS(culprit), problem);
    }
    return problem == NULL;
}

enum rj_verdict rj_process_update_topic(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    struct rj_definition wish = {.kind = RJ_TOPIC, .name = rj_field_text(&in, "topic")};
    wish.topic.read_queues = (uint64_t)rj_field_i32(&in, "readQueueNums");
    wish.topic.write_queues = (uint64_t)rj_field_i32(&in, "writeQueueNums");
    wish.topic.perm = (uint64_t)rj_field_i32(&in, "perm");
    wish.topic.sys_flag = (uint32_t)rj_field_i32_or(&in, "topicSysFlag", 0);
    wish.topic.ordered = rj_field_bool_or(&in, "order", false);
    wish.text = rj_field_text_or(&in, "attributes", RJ_LITERAL(""));
    if (in.err != RJ_OK) {
        return rj_refuse_field(at, req, &in);
    }
    uint8_t memory[ATTRIBUTES_BYTES];
    struct rj_definition topic;
    enum rj_verdict verdict = RJ_DONE;
    return check(at, req, &wish, memory, &topic) && rj_resolve_definition(at, req, &topic, &verdict)
               ? rj_reply_success(at, req)
               : verdict;
}

/* Names with no sign, as in an export, are added. */
static struct rj_slice read_attributes(struct rj_json_document *doc, json_t *attributes)
{
    size_t bytes = json_object_size(attributes) > 0 ? ATTRIBUTES_BYTES : 0;
    void *memory = rj_json_document_allocate(doc, &bytes, 1);
    struct rj_builder changes = rj_builder_over(memory, bytes);
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (attributes, name, value) {
        rj_builder_printf(&changes, "%s%s=%s,", name[0] == '+' || name[0] == '-' ? "" : "+", name,
                          json_is_string(value) ? json_string_value(value) : "");
    }
    if (changes.failed) {
        rj_json_document_reject(doc, "attributes");
    }
    return rj_builder_slice(&changes);
}

static uint64_t get_or(struct rj_json_document *doc, json_t *object, const char *name,
                       uint64_t fallback)
{
    return json_object_get(object, name) != NULL ? (uint64_t)rj_json_get_i32(doc, object, name)
                                                 : fallback;
}

static void read_wish(struct rj_json_document *doc, json_t *object, void *item)
{
    struct rj_definition *wish = item;
    wish->kind = RJ_TOPIC;
    wish->name = rj_json_require_text(doc, object, "topicName");
    wish->topic.read_queues = get_or(doc, object, "readQueueNums", LISTED_QUEUES);
    wish->topic.write_queues = get_or(doc, object, "writeQueueNums", LISTED_QUEUES);
    wish->topic.perm = get_or(doc, object, "perm", RJ_PERM_READ | RJ_PERM_WRITE);
    wish->topic.sys_flag = (uint32_t)rj_json_get_i32(doc, object, "topicSysFlag");
    wish->topic.ordered = rj_json_get_bool(doc, object, "order");
    wish->text = read_attributes(doc, json_object_get(object, "attributes"));
}

static enum rj_err grant(struct rj_station *at, const void *wish)
{
    uint8_t memory[ATTRIBUTES_BYTES];
    struct rj_definition topic;
    struct rj_slice culprit;
    (void)fulfil(at, wish, memory, &topic, &culprit);
    return rj_shard_define(at->shard, &topic);
}

enum rj_verdict rj_process_update_topics(struct rj_station *at, struct rj_request *req)
{
    struct rj_changes *changes = rj_changes_attach(at, req);
    if (changes != NULL) {
        rj_changes_read(changes, "topicConfigList", read_wish, sizeof(struct rj_definition));
    }
    if (changes == NULL || changes->doc.err != RJ_OK) {
        return rj_body_refuse(at, req);
    }
    const struct rj_definition *wishes = changes->items;
    for (size_t i = 0; i < changes->count; i++) {
        uint8_t memory[ATTRIBUTES_BYTES];
        struct rj_definition topic;
        if (!rj_check_setup(at, req, RJ_TOPIC, wishes[i].name) ||
            !check(at, req, &wishes[i], memory, &topic)) {
            return RJ_DONE;
        }
    }
    return rj_changes_make(req, grant, rj_reply_success);
}

static void put_members(struct rj_json_writer *json, const struct rj_definition *topic)
{
    rj_json_text(json, "topicName", topic->name);
    rj_json_number(json, "readQueueNums", (int64_t)topic->topic.read_queues);
    rj_json_number(json, "writeQueueNums", (int64_t)topic->topic.write_queues);
    rj_json_number(json, "perm", (int64_t)topic->topic.perm);
    rj_json_text(json, "topicFilterType", RJ_LITERAL("SINGLE_TAG"));
    rj_json_number(json, "topicSysFlag", (int32_t)topic->topic.sys_flag);
    rj_json_bool(json, "order", topic->topic.ordered);
    rj_json_open_object(json, "attributes");
    for (struct rj_slice rest = topic->text, name, value;
         rj_attributes_next(&rest, &name, &value);) {
        rj_json_key(json, name);
        rj_json_text(json, NULL, value);
    }
    rj_json_close_object(json);
}

enum rj_verdict rj_process_get_topic(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    struct rj_slice name = rj_field_text(&in, "topic");
    if (in.err != RJ_OK) {
        return rj_refuse_field(at, req, &in);
    }
    const struct rj_object *stored = rj_catalog_find(at->catalog, RJ_TOPIC, name);
    struct rj_definition built_in = {.name = name};
    if (stored == NULL && !rj_topic_describe(at, name, &built_in.topic)) {
        return rj_refuse_topic(at, req, name);
    }
    struct rj_json_reply reply = rj_json_reply_begin(at, req);
    put_members(&reply.json, stored != NULL ? &stored->is : &built_in);
    return rj_json_reply_end(at, req, &reply);
}

static bool next_listed(const struct rj_station *at, const struct rj_request *req,
                        struct rj_topic_walk *walk, struct rj_definition *out)
{
    while (rj_topic_next(at->catalog, at->broker, walk, out)) {
        if (rj_may_list(at, req, RJ_ON_TOPIC, out->name)) {
            return true;
        }
    }
    return false;
}

enum rj_verdict rj_process_get_all_topics(struct rj_station *at, struct rj_request *req)
{
    struct rj_page page = {0};
    struct rj_topic_walk walk = {0};
    struct rj_definition topic;
    while (next_listed(at, req, &walk, &topic)) {
        rj_page_count(&page, &topic);
    }
    struct rj_json_reply reply = rj_page_reply_begin(at, req, &page, "topicSeq", "totalTopicNum");
    rj_json_open_object(&reply.json, "topicConfigTable");
    walk = (struct rj_topic_walk){0};
    for (size_t i = 0; next_listed(at, req, &walk, &topic); i++) {
        if (rj_page_has(&page, i)) {
            rj_json_key(&reply.json, topic.name);
            rj_json_open_object(&reply.json, NULL);
            put_members(&reply.json, &topic);
            rj_json_close_object(&reply.json);
        }
    }
    rj_json_close_object(&reply.json);
    return rj_json_reply_end(at, req, &reply);
}

enum rj_verdict rj_process_get_own_topics(struct rj_station *at, struct rj_request *req)
{
    struct rj_json_reply reply = rj_json_reply_begin(at, req);
    struct rj_topic_walk walk = {0};
    rj_json_open_array(&reply.json, "topicList");
    for (struct rj_definition topic; next_listed(at, req, &walk, &topic);) {
        if (rj_topic_is_reserved(topic.name) || rj_topic_is_built_in(at->broker, topic.name)) {
            rj_json_text(&reply.json, NULL, topic.name);
        }
    }
    rj_json_close_array(&reply.json);
    return rj_json_reply_end(at, req, &reply);
}
