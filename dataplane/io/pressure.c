/* What the I/O role does when its connections together overdraw its pool. */
#include <inttypes.h>

#include "dataplane/io/internal.h"
#include "store/os/report.h"

/* Looking at every connection is costly, so the pool must grow by this much between looks. */
#define LOOK_AGAIN_BYTES RJ_MIB

enum {
    HOLDING_CLASSES = 64
};

static void set_scarce(struct rj_io *io, bool scarce)
{
    io->scarce = io->transport->frugal = scarce;
}

/* A receive that is under way may bring a whole window, so each is started again. */
static void become_frugal(struct rj_io *io)
{
    set_scarce(io, true);
    for (struct rj_map_node *node = io->connections.first; node != NULL; node = rj_map_next(node)) {
        struct rj_connection *conn = (struct rj_connection *)node;
        if (!conn->closing && !conn->paused) {
            conn->transport->pause(conn->transport, &conn->stream);
            conn->transport->resume(conn->transport, &conn->stream);
        }
    }
}

static uint64_t held_bytes(const struct rj_connection *conn)
{
    uint64_t replies =
        conn->stream.output.bytes - rj_min(conn->bulk_bytes, conn->stream.output.bytes);
    return conn->input_bytes + (conn->assembly != NULL ? conn->assembly->capacity : 0) + replies;
}

static unsigned class_of(uint64_t bytes)
{
    return HOLDING_CLASSES - 1 - (unsigned)__builtin_clzll(bytes | 1);
}

/* Closes those that hold most until `excess_bytes` are on their way back. */
static void shed(struct rj_io *io, uint64_t excess_bytes)
{
    uint64_t by_class[HOLDING_CLASSES] = {0};
    uint64_t leaving_bytes = 0;
    for (struct rj_map_node *node = io->connections.first; node != NULL; node = rj_map_next(node)) {
        const struct rj_connection *conn = (struct rj_connection *)node;
        *(conn->closing ? &leaving_bytes : &by_class[class_of(held_bytes(conn))]) +=
            held_bytes(conn);
    }
    excess_bytes -= rj_min(leaving_bytes, excess_bytes);
    /* All above this class go, and as many of its own as it takes. A client that only has a small
     * request or reply on its way is never the cause. */
    unsigned last = HOLDING_CLASSES - 1;
    for (; last > class_of(RJ_KIB) && by_class[last] < excess_bytes; last--) {
        excess_bytes -= by_class[last];
    }
    for (struct rj_map_node *node = io->connections.first; node != NULL; node = rj_map_next(node)) {
        struct rj_connection *conn = (struct rj_connection *)node;
        uint64_t bytes = held_bytes(conn);
        if (conn->closing || class_of(bytes) < last + (excess_bytes == 0)) {
            continue;
        }
        excess_bytes -= class_of(bytes) == last ? rj_min(bytes, excess_bytes) : 0;
        char text[RJ_ADDRESS_TEXT_BYTES];
        rj_report(RJ_WARNING,
                  "closing the connection from %s: memory.budget has no room for the %" PRIu64
                  " KiB of unfinished frames and unread replies that it holds",
                  rj_address_format(&conn->peer.remote, text), bytes / RJ_KIB);
        rj_connection_close(conn, RJ_CLOSE_NO_MEMORY);
    }
}

void rj_pressure_relieve(struct rj_io *io)
{
    uint64_t budget_bytes = io->plant->settings.io_pool_bytes;
    uint64_t overdraft_bytes = rj_pool_overdraft_bytes(io->station.pool);
    if (RJ_LIKELY(overdraft_bytes <= budget_bytes / 4)) {
        return;
    }
    if (!io->scarce) {
        become_frugal(io);
    }
    io->shed_at_bytes = rj_min(io->shed_at_bytes, overdraft_bytes);
    if (overdraft_bytes > budget_bytes && overdraft_bytes >= io->shed_at_bytes + LOOK_AGAIN_BYTES) {
        shed(io, overdraft_bytes - (budget_bytes - budget_bytes / 8));
        io->shed_at_bytes = rj_pool_overdraft_bytes(io->station.pool);
    }
}

void rj_pressure_ease(struct rj_io *io)
{
    if (io->scarce && TAILQ_EMPTY(&io->hungry) && rj_pool_overdraft_bytes(io->station.pool) == 0) {
        set_scarce(io, false);
    }
}
