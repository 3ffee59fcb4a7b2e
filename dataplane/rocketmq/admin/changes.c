#include "dataplane/rocketmq/admin/changes.h"

#include "dataplane/core/objects.h"
#include "dataplane/rocketmq/body.h"
#include "dataplane/rocketmq/reply.h"

struct rj_changes *rj_changes_attach(struct rj_station *at, struct rj_request *req)
{
    struct rj_changes *changes = rj_body_attach(at, req, sizeof *changes);
    if (changes != NULL) {
        rj_json_document_init(&changes->doc, rj_command_body(&req->command));
    }
    return changes;
}

void rj_changes_read(struct rj_changes *changes, const char *member, rj_json_item_fn *read,
                     size_t item_bytes)
{
    struct rj_json_document *doc = &changes->doc;
    changes->item_bytes = item_bytes;
    if (member != NULL) {
        changes->items =
            rj_json_get_array(doc, doc->root, member, read, item_bytes, &changes->count);
        return;
    }
    changes->count = 1;
    if ((changes->items = rj_json_document_allocate(doc, &changes->count, item_bytes)) != NULL) {
        read(doc, doc->root, changes->items);
    }
}

static enum rj_verdict make_some(struct rj_station *at, struct rj_request *req)
{
    struct rj_changes *changes = rj_body_of(req);
    size_t end = rj_min(changes->count, changes->made + RJ_MAX_CHANGES_AT_ONCE);
    for (size_t i = changes->made; i < end; i++) {
        enum rj_err err = changes->make(at, (uint8_t *)changes->items + i * changes->item_bytes);
        if (err == RJ_ERR_FULL) {
            return rj_refuse(at, req, RJ_REPLY_SYSTEM_ERROR,
                             "broker.max_topics, broker.max_groups or memory.budget is reached");
        }
        if (err != RJ_OK && err != RJ_ERR_WAIT) {
            return rj_wait_or_refuse(at, req, err);
        }
        changes->made += err == RJ_OK && i == changes->made;
    }
    if (changes->made < changes->count) {
        return RJ_RETRY;
    }
    return rj_objects_announce(at, req, changes->then);
}

enum rj_verdict rj_changes_make(struct rj_request *req, rj_change_fn *make, rj_step_fn *then)
{
    struct rj_changes *changes = rj_body_of(req);
    changes->make = make;
    changes->then = then;
    req->step = make_some;
    return rj_move(req, RJ_COORDINATOR);
}
