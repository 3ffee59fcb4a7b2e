/* Deletes topics (215, 5002) and groups (207, 5003), with all that belongs to them. */
#include "dataplane/access/guard.h"
#include "dataplane/rocketmq/admin/changes.h"
#include "dataplane/rocketmq/admin/survey.h"
#include "dataplane/rocketmq/body.h"
#include "dataplane/rocketmq/reply.h"
#include "dataplane/rocketmq/resolve.h"
#include "dataplane/rocketmq/table.h"
#include "store/shard/lending.h"

/* By id, so that one that a client creates anew meanwhile is left alone. */
static enum rj_err undefine(struct rj_station *at, const void *id)
{
    const struct rj_object *object = rj_catalog_get(at->catalog, *(const uint64_t *)id);
    return object != NULL ? rj_shard_undefine(at->shard, object->is.kind, object->is.name) : RJ_OK;
}

static enum rj_err visit_wake(struct rj_station *at, struct rj_survey *survey,
                              struct rj_queue *queue, struct rj_finding *finding)
{
    (void)survey;
    (void)finding;
    if (queue != NULL) {
        rj_shard_stir(at->shard, queue);
    }
    return RJ_OK;
}

static enum rj_err visit_release(struct rj_station *at, struct rj_survey *survey,
                                 struct rj_queue *queue, struct rj_finding *finding)
{
    (void)survey;
    (void)finding;
    return queue != NULL ? rj_shard_release_queue(at->shard, queue) : RJ_OK;
}

static enum rj_verdict release_queues(struct rj_station *at, struct rj_request *req)
{
    (void)at;
    return rj_survey_run(req, visit_release, rj_reply_success);
}

/* Whatever waits for a message looks again, and learns that the topic has gone. */
static enum rj_verdict wake_waiters(struct rj_station *at, struct rj_request *req)
{
    (void)at;
    return rj_survey_run(req, visit_wake, release_queues);
}

static int compare_ids(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* Adds to the sorted `ids` the subscriptions that involve one of them, while there is room. */
static size_t add_subscriptions(const struct rj_station *at, uint64_t *ids, size_t count,
                                size_t capacity)
{
    size_t end = count;
    struct rj_directory_walk walk = {0};
    for (const struct rj_object *subscription;
         end < capacity &&
         (subscription = rj_catalog_next(at->catalog, RJ_SUBSCRIPTION, &walk)) != NULL;) {
        struct rj_slice name = subscription->is.name;
        uint64_t group_id = rj_load_le64(name.data);
        uint64_t topic_id = rj_id_named(at, RJ_TOPIC, rj_slice_after(name, sizeof group_id));
        if (bsearch(&group_id, ids, count, sizeof *ids, compare_ids) != NULL ||
            bsearch(&topic_id, ids, count, sizeof *ids, compare_ids) != NULL ||
            rj_catalog_get(at->catalog, group_id) == NULL) {
            ids[end++] = subscription->id;
        }
    }
    return end;
}

static enum rj_verdict delete_named(struct rj_station *at, struct rj_request *req,
                                    enum rj_object_kind kind, const struct rj_slice *names,
                                    size_t name_count)
{
    struct rj_changes *changes = rj_body_of(req);
    size_t capacity = name_count + rj_counter_read(&at->catalog->counts[RJ_SUBSCRIPTION]);
    uint64_t *ids = rj_json_document_allocate(&changes->doc, &capacity, sizeof *ids);
    if (changes->doc.err != RJ_OK) {
        return rj_body_refuse(at, req);
    }
    struct rj_survey *survey = rj_survey_begin(req);
    size_t count = 0;
    for (size_t i = 0; i < name_count; i++) {
        if (names[i].len == 0 || (kind == RJ_TOPIC && rj_topic_is_reserved(names[i]))) {
            return rj_refuse(at, req, RJ_REPLY_INVALID_PARAMETER,
                             "cannot delete \"%.*s\": the name is empty or reserved for the broker",
                             RJ_SLICE_ARGS(names[i]));
        }
        if (!rj_guard_require(at, req, kind == RJ_TOPIC ? RJ_ON_TOPIC : RJ_ON_GROUP, names[i],
                              RJ_MAY_DELETE)) {
            return RJ_DONE;
        }
        const struct rj_object *object = rj_catalog_find(at->catalog, kind, names[i]);
        if (object != NULL) {
            ids[count++] = object->id;
        }
        if (object != NULL && kind == RJ_TOPIC) {
            rj_survey_add_topic(survey, object, 0);
        }
    }
    qsort(ids, count, sizeof *ids, compare_ids);
    changes->items = ids;
    changes->item_bytes = sizeof *ids;
    changes->count = add_subscriptions(at, ids, count, capacity);
    return rj_changes_make(req, undefine, kind == RJ_TOPIC ? wake_waiters : rj_reply_success);
}

enum rj_verdict rj_process_delete(struct rj_station *at, struct rj_request *req)
{
    bool is_topic = req->command.code == RJ_REQUEST_DELETE_TOPIC_IN_BROKER;
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    struct rj_slice name = rj_field_text(&in, is_topic ? "topic" : "groupName");
    if (in.err != RJ_OK) {
        return rj_refuse_field(at, req, &in);
    }
    return rj_body_attach(at, req, sizeof(struct rj_changes)) != NULL
               ? delete_named(at, req, is_topic ? RJ_TOPIC : RJ_GROUP, &name, 1)
               : rj_body_refuse(at, req);
}

enum rj_verdict rj_process_delete_list(struct rj_station *at, struct rj_request *req)
{
    bool of_topics = req->command.code == RJ_REQUEST_DELETE_TOPIC_IN_BROKER_LIST;
    const char *member = of_topics ? "topicList" : "groupNameList";
    struct rj_changes *changes = rj_changes_attach(at, req);
    if (changes == NULL) {
        return rj_body_refuse(at, req);
    }
    json_t *list = json_object_get(changes->doc.root, member);
    if (!json_is_array(list)) {
        rj_json_document_reject(&changes->doc, member);
    }
    size_t count = json_array_size(list);
    struct rj_slice *names = rj_json_document_allocate(&changes->doc, &count, sizeof *names);
    for (size_t i = 0; i < count; i++) {
        json_t *name = json_array_get(list, i);
        names[i] = rj_slice_of(json_string_value(name), json_string_length(name));
    }
    return delete_named(at, req, of_topics ? RJ_TOPIC : RJ_GROUP, names, count);
}

/* Apache's broker leaves expired and deleted data until it is asked, or until a set hour. Here both
 * go as soon as they can, so the wish is met already (306, 316, 329). */
enum rj_verdict rj_process_clean_up(struct rj_station *at, struct rj_request *req)
{
    return rj_reply_success(at, req);
}
