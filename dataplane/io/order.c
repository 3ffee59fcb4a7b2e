/* Keeps the requests of an ordered protocol in order; see `schedule` in request.h. */
#include "dataplane/io/internal.h"

/* Requests that each stay on one dispatcher keep their order there, whichever that is. */
#define DIRECT_PATH 1

static void start(struct rj_connection *conn, struct rj_request *req)
{
    struct rj_order_line *line = &conn->order;
    req->order.next = NULL;
    req->order.over = false;
    *(line->first != NULL ? &line->last->order.next : &line->first) = req;
    line->last = req;
    line->blocked = line->path == RJ_ALONE;
    rj_io_dispatch(conn->io, req);
}

bool rj_order_submit(struct rj_connection *conn, struct rj_request *req)
{
    struct rj_order_line *line = &conn->order;
    uint64_t path =
        req->step != NULL ? conn->peer.protocol->schedule(&conn->io->station, req) : RJ_ALONE;
    if (path != RJ_ALONE) {
        req->owner = (uint8_t)__builtin_ctzll(path);
        path = (path & (path - 1)) == 0 ? DIRECT_PATH : path;
    }
    bool starts = line->first == NULL || (path != RJ_ALONE && path == line->path);
    line->path = path;
    if (starts) {
        start(conn, req);
        return true;
    }
    line->next = req;
    line->blocked = true;
    if (!rj_request_keep_frame(req, conn->io->station.pool)) {
        rj_connection_close(conn, RJ_CLOSE_NO_MEMORY);
    }
    return false;
}

void rj_order_finish(struct rj_connection *conn, struct rj_request *req)
{
    struct rj_order_line *line = &conn->order;
    req->order.over = true;
    while ((req = line->first) != NULL && req->order.over) {
        line->first = req->order.next;
        bool closes = req->closes;
        rj_outlet_end_request(req);
        if (RJ_UNLIKELY(closes)) {
            rj_connection_dismiss(conn);
        }
    }
    if (line->first != NULL) {
        return;
    }
    line->blocked = false;
    if ((req = line->next) != NULL) {
        line->next = NULL;
        if (conn->closing || conn->dismissed) {
            req->failed = true; /* Its `cleanup` must undo what its plan has begun. */
            req->step = NULL;
            req->verdict = RJ_MOVE;
        }
        start(conn, req);
    }
}
