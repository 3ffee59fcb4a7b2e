/* Deletes topics (215, 5002) and groups (207, 5003), with all that belongs to them. */
#include "dataplane/access/guard.h"
#include "dataplane/core/objects.h"
#include "dataplane/core/removal.h"
#include "dataplane/rocketmq/admin/changes.h"
#include "dataplane/rocketmq/body.h"
#include "dataplane/rocketmq/reply.h"
#include "dataplane/rocketmq/table.h"

static enum rj_verdict answer(struct rj_station *at, struct rj_request *req)
{
    enum rj_err err = rj_removal_of(req)->result;
    return err == RJ_OK ? rj_reply_success(at, req) : rj_wait_or_refuse(at, req, err);
}

static enum rj_verdict delete_named(struct rj_station *at, struct rj_request *req,
                                    enum rj_object_kind kind, const struct rj_slice *names,
                                    size_t name_count)
{
    struct rj_removal *removal = rj_removal_begin(req);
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
            rj_removal_add(removal, object);
        }
    }
    return rj_removal_run(at, req, answer);
}

enum rj_verdict rj_process_delete(struct rj_station *at, struct rj_request *req)
{
    bool is_topic = req->command.code == RJ_REQUEST_DELETE_TOPIC_IN_BROKER;
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    struct rj_slice name = rj_field_text(&in, is_topic ? "topic" : "groupName");
    if (in.err != RJ_OK) {
        return rj_refuse_field(at, req, &in);
    }
    return delete_named(at, req, is_topic ? RJ_TOPIC : RJ_GROUP, &name, 1);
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
    return changes->doc.err == RJ_OK
               ? delete_named(at, req, of_topics ? RJ_TOPIC : RJ_GROUP, names, count)
               : rj_body_refuse(at, req);
}

/* Apache's broker leaves expired and deleted data until it is asked, or until a set hour. Here both
 * go as soon as they can, so the wish is met already (306, 316, 329). */
enum rj_verdict rj_process_clean_up(struct rj_station *at, struct rj_request *req)
{
    return rj_reply_success(at, req);
}
