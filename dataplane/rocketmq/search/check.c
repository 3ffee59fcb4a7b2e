/* Code 46: a consumer that starts asks whether its expression is valid. */
#include "dataplane/access/guard.h"
#include "dataplane/rocketmq/body.h"
#include "dataplane/rocketmq/consume/filter.h"
#include "dataplane/rocketmq/reply.h"
#include "dataplane/rocketmq/table.h"

enum rj_verdict rj_process_check_subscription(struct rj_station *at, struct rj_request *req)
{
    struct rj_json_document *doc = rj_body_attach(at, req, sizeof *doc);
    if (doc == NULL) {
        return rj_body_refuse(at, req);
    }
    rj_json_document_init(doc, rj_command_body(&req->command));
    json_t *subscription = json_object_get(doc->root, "subscriptionData");
    struct rj_slice type = rj_json_get_text(doc, subscription, "expressionType");
    struct rj_slice text = rj_json_get_text(doc, subscription, "subString");
    struct rj_slice group = rj_json_get_text(doc, doc->root, "group");
    if (doc->err != RJ_OK) {
        return rj_body_refuse(at, req);
    }
    if (!rj_guard_require(at, req, RJ_ON_GROUP, group, RJ_MAY_SUB)) {
        return RJ_DONE;
    }
    bool is_sql = false;
    if (!rj_filter_read_type(at, req, type, &is_sql)) {
        return RJ_DONE;
    }
    struct rj_sql *sql = NULL;
    char problem[RJ_SQL_PROBLEM_BYTES];
    enum rj_err err = is_sql ? rj_sql_compile(text, &sql, problem) : RJ_OK;
    rj_sql_destroy(sql);
    return err == RJ_OK ? rj_reply_success(at, req) : rj_filter_refuse_sql(at, req, err, problem);
}
