/* Shows the replica group, hands its leadership over and vacates a seat (30020 to 30022). */
#include "dataplane/core/roster_report.h"
#include "dataplane/core/standing.h"
#include "dataplane/rocketmq/reply.h"
#include "dataplane/rocketmq/table.h"

static enum rj_verdict refuse_outside_group(struct rj_station *at, struct rj_request *req)
{
    return rj_refuse(at, req, RJ_REPLY_REQUEST_CODE_NOT_SUPPORTED,
                     "this broker is in no replica group, since cluster.etcd is not set");
}

enum rj_verdict rj_process_get_replicas(struct rj_station *at, struct rj_request *req)
{
    if (!rj_plant_is_replicated(at->plant)) {
        return refuse_outside_group(at, req);
    }
    struct rj_encoder enc = rj_reply_begin(at, req, RJ_REPLY_SUCCESS);
    struct rj_json_writer json = rj_json_writer_over(rj_encoder_body(&enc));
    rj_roster_report_write(at->plant, req->peer, &json, NULL);
    return rj_reply_end(at, req, &enc);
}

/* A leader that lacks followers serves these too, since they may be what mends its group. */
enum rj_verdict rj_process_change_replicas(struct rj_station *at, struct rj_request *req)
{
    struct rj_replica_service *service = at->plant->settings.replicas;
    if (service == NULL) {
        return refuse_outside_group(at, req);
    }
    if (rj_plant_standing(at->plant) == RJ_ERR_NOT_LEADER) {
        return rj_wait_or_refuse(at, req, RJ_ERR_NOT_LEADER);
    }
    bool forgets = req->command.code == RJ_REQUEST_FORGET_REPLICA;
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    struct rj_slice name =
        forgets ? rj_field_text(&in, "member") : rj_field_text_or(&in, "member", RJ_LITERAL(""));
    if (name.len >= RJ_REPLICA_NAME_BYTES || (forgets && name.len == 0)) {
        rj_field_reader_fail(&in, "member", RJ_ERR_MALFORMED);
    }
    if (in.err != RJ_OK) {
        return rj_refuse_field(at, req, &in);
    }
    struct rj_builder problem = rj_builder_growing();
    enum rj_err err = (forgets ? service->forget : service->hand_over)(service, name, &problem);
    struct rj_slice why =
        problem.len > 0 ? rj_builder_slice(&problem) : rj_slice_of_text(rj_err_text(err));
    enum rj_verdict verdict =
        err == RJ_OK ? rj_reply_success(at, req)
                     : rj_refuse(at, req, RJ_REPLY_ILLEGAL_OPERATION, "%.*s", RJ_SLICE_ARGS(why));
    rj_builder_fini(&problem);
    return verdict;
}
