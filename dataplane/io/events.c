/* Passes each event of a transport to its stream's user: a connection, or a layer below one. */
#include "dataplane/io/internal.h"

static void on_received(struct rj_stream *stream, struct rj_input *input)
{
    stream->events->received(stream, input);
}

static void on_sent(struct rj_stream *stream, size_t bytes)
{
    stream->events->sent(stream, bytes);
}

static void on_ended(struct rj_stream *stream, enum rj_err err)
{
    stream->events->ended(stream, err);
}

static void on_closed(struct rj_stream *stream)
{
    stream->events->closed(stream);
}

const struct rj_stream_events rj_io_events = {
    .incoming = rj_acceptor_on_incoming,
    .received = on_received,
    .sent = on_sent,
    .ended = on_ended,
    .closed = on_closed,
};
