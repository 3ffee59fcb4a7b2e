#include "dataplane/io/resident.h"

#include "dataplane/io/internal.h"

static struct rj_connection *connection_of(const struct rj_peer *peer)
{
    return RJ_CONTAINER_OF(peer, struct rj_connection, peer);
}

void rj_io_send_own(struct rj_station *at, struct rj_request *req)
{
    req->io = (uint8_t)at->number;
    req->own = true;
    req->verdict = RJ_MOVE;
    rj_io_dispatch(RJ_CONTAINER_OF(at, struct rj_io, station), req);
}

bool rj_peer_is_open(const struct rj_peer *peer)
{
    const struct rj_connection *conn = connection_of(peer);
    return !conn->closing && !conn->dismissed && !rj_io_is_draining(conn->io);
}

size_t rj_peer_backlog_bytes(const struct rj_peer *peer)
{
    return connection_of(peer)->stream.output.bytes;
}

uint8_t *rj_peer_write(struct rj_peer *peer, size_t bytes)
{
    struct rj_connection *conn = connection_of(peer);
    uint8_t *to = rj_outlet_reserve(conn, bytes);
    if (to != NULL) {
        rj_output_commit(&conn->stream.output, bytes);
    }
    return to;
}

void rj_peer_dismiss(struct rj_peer *peer)
{
    rj_connection_dismiss(connection_of(peer));
}

void rj_peer_keep(struct rj_peer *peer)
{
    connection_of(peer)->kept = true;
}

uint64_t rj_peer_silence_ns(const struct rj_peer *peer)
{
    const struct rj_connection *conn = connection_of(peer);
    return conn->io->station.now.mono_ns - conn->heard_ns;
}

uint64_t rj_peer_lull_ns(const struct rj_peer *peer)
{
    const struct rj_connection *conn = connection_of(peer);
    return conn->stream.output.bytes > 0 ? 0
                                         : conn->io->station.now.mono_ns - conn->output_moved_ns;
}
