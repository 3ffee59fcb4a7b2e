#include "dataplane/stomp/table.h"

/* Every plan replaces it. */
static enum rj_verdict process_unplanned(struct rj_station *at, struct rj_request *req)
{
    return rj_stomp_refuse(at, req, "the frame was not processed");
}

static const struct {
    struct rj_row row;
    rj_stomp_plan_fn *plan;
} table[] = {
#define X(command, planner, permission)                                                        \
    [RJ_STOMP_##                                                                               \
        command] = {{"STOMP_" #command, process_unplanned, rj_route_anywhere, RJ_LANE_FAST, 0, \
                     RJ_FIRST_STOMP_ROW + RJ_STOMP_##command, permission},                     \
                    rj_stomp_plan_##planner},
    RJ_STOMP_ROWS(X)
#undef X
};

static_assert(RJ_FIRST_STOMP_ROW + RJ_COUNT_OF(table) <= RJ_MAX_ROWS, "rows have counters");

const struct rj_row *rj_stomp_row(unsigned index)
{
    return index < RJ_COUNT_OF(table) ? &table[index].row : NULL;
}

uint64_t rj_stomp_schedule(struct rj_station *at, struct rj_request *req)
{
    struct rj_stomp_session *session = *rj_stomp_session_at(req->peer);
    if (RJ_UNLIKELY(session == NULL) && req->row->permission.scope != RJ_SCOPE_OPEN) {
        return RJ_STOMP_REFUSED(at, req, "the first frame must be CONNECT");
    }
    return table[req->stomp.command].plan(session, at, req);
}

uint64_t rj_stomp_plan_unknown(struct rj_stomp_session *session, struct rj_station *at,
                               struct rj_request *req)
{
    (void)session;
    if (req->stomp.command == RJ_STOMP_MALFORMED) {
        return RJ_STOMP_REFUSED(at, req, "malformed frame: %s", req->stomp.problem);
    }
    struct rj_slice rest = rj_slice_of(req->frame, rj_min(req->frame_bytes, 32));
    struct rj_slice command = rj_slice_cut(&rest, '\n');
    return RJ_STOMP_REFUSED(at, req, "unknown command \"%.*s\"", RJ_SLICE_ARGS(command));
}
