/* The life of a TCP connection to a web listener. */
#include <stdlib.h>

#include "dataplane/web/internal.h"

/* For a client to start a request and finish it. */
#define REQUEST_NS (60 * RJ_NS_PER_S)
/* For the last output to leave, without any progress. */
#define PARTING_NS (2 * RJ_NS_PER_S)

void rj_web_line_write(struct rj_web_line *line, struct rj_slice bytes)
{
    if (line->stage >= RJ_LINE_PARTING || bytes.len == 0) {
        return;
    }
    uint8_t *to = rj_output_reserve(&line->wire.output, line->web->host.pool, bytes.len);
    if (to == NULL) {
        rj_web_line_close(line);
        return;
    }
    (void)rj_slice_copy(to, bytes);
    rj_output_commit(&line->wire.output, bytes.len);
    line->below->flush(line->below, &line->wire);
}

static void close_wire(struct rj_web_line *line)
{
    line->stage = RJ_LINE_CLOSED;
    line->below->close(line->below, &line->wire);
}

/* A WebSocket's line lasts until its user has closed it too. */
void rj_web_line_close(struct rj_web_line *line)
{
    if (line->stage == RJ_LINE_SOCKET) {
        rj_socket_on_ended(line, RJ_ERR_CLOSED);
    } else if (line->stage != RJ_LINE_CLOSED) {
        if (line->stage == RJ_LINE_WAITING) {
            rj_web_exchange_abandon(line);
        }
        close_wire(line);
    }
}

void rj_web_line_part(struct rj_web_line *line)
{
    if (line->stage < RJ_LINE_PARTING) {
        line->stage = RJ_LINE_PARTING;
        line->deadline_ns = line->web->now_ns + PARTING_NS;
        if (line->wire.output.bytes == 0) {
            close_wire(line);
        }
    }
}

void rj_web_line_inspect(struct rj_web_line *line)
{
    uint64_t now_ns = line->web->now_ns;
    if (line->deadline_ns == 0) {
        line->deadline_ns = now_ns + REQUEST_NS;
    }
    bool due = now_ns >= line->deadline_ns;
    if (line->stage == RJ_LINE_SOCKET) {
        if (due) {
            rj_socket_send_heartbeat(line);
        }
    } else if (due) {
        rj_web_line_close(line);
    } else if (line->web->stopping) {
        rj_web_line_part(line);
    }
}

static struct rj_web_line *line_of(struct rj_stream *wire)
{
    return RJ_CONTAINER_OF(wire, struct rj_web_line, wire);
}

static void on_received(struct rj_stream *wire, struct rj_input *input)
{
    struct rj_web_line *line = line_of(wire);
    struct rj_slice bytes = rj_slice_of(input->data, input->bytes);
    if (line->stage < RJ_LINE_SOCKET) {
        rj_web_exchange_read(line, &bytes);
    }
    if (line->stage == RJ_LINE_SOCKET) {
        rj_socket_read(line, input, bytes);
    } else {
        rj_input_release(input);
    }
}

static void on_sent(struct rj_stream *wire, size_t bytes)
{
    (void)bytes;
    struct rj_web_line *line = line_of(wire);
    if (line->stage == RJ_LINE_SOCKET) {
        rj_socket_on_sent(line);
    } else if (line->stage != RJ_LINE_PARTING) {
        line->deadline_ns = 0;
        if (wire->output.bytes == 0) {
            rj_web_exchange_on_drained(line);
        }
    } else if (wire->output.bytes == 0) {
        close_wire(line);
    } else if (!line->web->stopping) {
        line->deadline_ns = line->web->now_ns + PARTING_NS;
    }
}

static void on_ended(struct rj_stream *wire, enum rj_err err)
{
    struct rj_web_line *line = line_of(wire);
    if (line->stage == RJ_LINE_SOCKET) {
        rj_socket_on_ended(line, err);
    } else if (err != RJ_OK || line->stage == RJ_LINE_WAITING) {
        rj_web_line_close(line);
    } else {
        rj_web_line_part(line);
    }
}

static void on_closed(struct rj_stream *wire)
{
    struct rj_web_line *line = line_of(wire);
    if (line->socket != NULL) {
        rj_socket_destroy(line);
    } else {
        rj_admission_leave(line->web->host.admission, &line->incoming.remote);
    }
    rj_output_consume(&wire->output, wire->output.bytes);
    rj_block_release(line->gathered);
    rj_block_release(line->origin);
    rj_map_remove(&line->web->lines, &line->node);
    free(line);
}

static const struct rj_stream_events events = {
    .received = on_received,
    .sent = on_sent,
    .ended = on_ended,
    .closed = on_closed,
};

enum rj_err rj_web_take(struct rj_web *web, struct rj_transport *below,
                        const struct rj_incoming *incoming)
{
    struct rj_web_line *line = malloc(sizeof *line);
    if (line != NULL) {
        *line = (struct rj_web_line){
            .node.key = ++web->serial,
            .wire.events = &events,
            .web = web,
            .below = below,
            .incoming = *incoming,
        };
    }
    if (line == NULL || rj_map_add(&web->lines, &line->node) != RJ_OK) {
        free(line);
        below->reject(below, incoming);
        return RJ_ERR_NO_MEMORY;
    }
    enum rj_err err = below->adopt(below, incoming, &line->wire);
    if (err != RJ_OK) {
        rj_map_remove(&web->lines, &line->node);
        free(line);
    }
    return err;
}
