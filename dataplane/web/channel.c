/* The side of a WebSocket or SockJS session that faces its stream's user. */
#include "codec/base/assert.h"
#include "codec/base/utf8.h"
#include "codec/stomp/extent.h"
#include "codec/stomp/text_frame.h"
#include "dataplane/net/derived_input.h"
#include "dataplane/web/internal.h"

bool rj_web_channel_open(struct rj_web_channel *channel, const struct rj_incoming *incoming)
{
    struct rj_incoming offered = *incoming;
    offered.handle = (uintptr_t)channel;
    channel->web->host.offer(channel->web->host.context, &offered);
    return channel->stream != NULL;
}

void rj_web_channel_stir(struct rj_web_channel *channel)
{
    if (!channel->stirred) {
        channel->stirred = true;
        TAILQ_INSERT_TAIL(&channel->web->stirred, channel, link);
    }
}

void rj_web_channel_deliver(struct rj_web_channel *channel, struct rj_input *input)
{
    if (input->bytes > 0 && !channel->closed && !channel->ended) {
        channel->stream->events->received(channel->stream, input);
    } else {
        rj_input_release(input);
    }
}

enum rj_err rj_web_channel_deliver_json(struct rj_web_channel *channel, struct rj_slice json,
                                        struct rj_input *source)
{
    struct rj_input *input = rj_input_derive(channel->web->host.pool, json.len, source);
    if (input == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    size_t bytes = json.len;
    (void)rj_slice_copy(input->data, json);
    enum rj_err err = rj_sockjs_decode(input->data, &bytes);
    input->bytes = err == RJ_OK ? (uint32_t)bytes : 0;
    rj_web_channel_deliver(channel, input);
    return err;
}

void rj_web_channel_end(struct rj_web_channel *channel, enum rj_err err)
{
    if (!channel->closed && (!channel->ended || err != RJ_OK)) {
        channel->ended = true;
        channel->stream->events->ended(channel->stream, err);
    }
}

void rj_web_channel_release(struct rj_web_channel *channel)
{
    if (channel->stirred) {
        TAILQ_REMOVE(&channel->web->stirred, channel, link);
    }
    channel->stream->state = NULL;
    channel->stream->events->closed(channel->stream);
}

/* A frame that spans blocks is copied, in steps that double until its end is among them. */
struct rj_slice rj_web_channel_peek(struct rj_web_channel *channel)
{
    const struct rj_output *output = &channel->stream->output;
    struct rj_builder *copy = rj_builder_reset(&channel->web->frame);
    struct iovec piece = {0};
    if (channel->closed || rj_output_peek(output, 0, SIZE_MAX, &piece, 1) == 0) {
        return rj_slice_of(NULL, 0);
    }
    struct rj_slice view = rj_slice_of(piece.iov_base, piece.iov_len);
    struct rj_stomp_extent extent = {.bytes = rj_stomp_gap_bytes(view)};
    for (bool whole = extent.bytes > 0; !whole && rj_stomp_measure(view, &extent) != RJ_OK;) {
        RJ_ASSERT(view.len < output->bytes);
        size_t wanted = rj_min(extent.bytes > 0 ? extent.bytes : 2 * view.len, output->bytes);
        while (copy->len < wanted && !copy->failed) {
            (void)rj_output_peek(output, copy->len, wanted - copy->len, &piece, 1);
            rj_builder_put(copy, rj_slice_of(piece.iov_base, piece.iov_len));
        }
        if (copy->failed) {
            rj_web_channel_end(channel, RJ_ERR_NO_MEMORY);
            return rj_slice_of(NULL, 0);
        }
        view = rj_builder_slice(copy);
    }
    return rj_slice_of(view.data, extent.bytes);
}

void rj_web_channel_consume(struct rj_web_channel *channel, size_t bytes)
{
    if (!channel->closed) {
        rj_output_consume(&channel->stream->output, bytes);
        channel->stream->events->sent(channel->stream, bytes);
    }
}

struct rj_slice rj_web_channel_take_sockjs(struct rj_web_channel *channel)
{
    struct rj_builder *out = rj_builder_reset(&channel->web->text);
    size_t window_bytes = rj_web_window_bytes(channel->web);
    for (struct rj_slice frame; out->len < window_bytes && !out->failed &&
                                (frame = rj_web_channel_peek(channel)).len > 0;) {
        struct rj_builder *mended = rj_builder_reset(&channel->web->mended);
        if (!rj_utf8_is_valid(frame)) {
            rj_stomp_put_as_text(mended, frame);
        }
        if (!(out->failed = mended->failed)) {
            rj_sockjs_add_message(out, mended->len > 0 ? rj_builder_slice(mended) : frame);
            rj_web_channel_consume(channel, frame.len);
        }
    }
    if (out->failed) {
        rj_web_channel_end(channel, RJ_ERR_NO_MEMORY);
        (void)rj_builder_reset(out);
    }
    return rj_builder_slice(out);
}

static enum rj_err adopt(struct rj_transport *transport, const struct rj_incoming *incoming,
                         struct rj_stream *stream)
{
    (void)transport;
    struct rj_web_channel *channel =
        (struct rj_web_channel *)incoming->handle; /* NOLINT: a handle. */
    channel->stream = stream;
    stream->state = channel;
    return RJ_OK;
}

static void reject(struct rj_transport *transport, const struct rj_incoming *incoming)
{
    (void)transport;
    (void)incoming;
}

static struct rj_web_channel *stirred(struct rj_transport *transport, struct rj_stream *stream)
{
    (void)transport;
    rj_web_channel_stir(stream->state);
    return stream->state;
}

static void pause_stream(struct rj_transport *transport, struct rj_stream *stream)
{
    stirred(transport, stream)->paused = true;
}

static void resume_stream(struct rj_transport *transport, struct rj_stream *stream)
{
    stirred(transport, stream)->paused = false;
}

static void flush_stream(struct rj_transport *transport, struct rj_stream *stream)
{
    (void)stirred(transport, stream);
}

static void close_stream(struct rj_transport *transport, struct rj_stream *stream)
{
    stirred(transport, stream)->closed = true;
}

const struct rj_transport rj_web_channel_calls = {
    .adopt = adopt,
    .reject = reject,
    .pause = pause_stream,
    .resume = resume_stream,
    .flush = flush_stream,
    .close = close_stream,
};
