/* Byte streams, whatever carries them. Thread: one I/O core for each transport.
 * Events come only from a transport's `step` or from the core's reactor, never from inside another
 * of its calls, and an event may make any call. */
#pragma once
#include "codec/base/address.h"
#include "dataplane/net/output.h"

/* Received bytes in one of the transport's shared buffers. The receiver may change them. */
struct rj_input {
    uint8_t *data;
    uint32_t bytes;
    uint32_t holders;      /* Arrives as 1. */
    struct rj_input *next; /* The receiver's to use. */
    void (*recycle)(struct rj_input *input);
};

static inline void rj_input_release(struct rj_input *input)
{
    if (--input->holders == 0) {
        input->recycle(input);
    }
}

/* A peer that has connected and is not yet adopted or rejected. Plain data. */
struct rj_incoming {
    uintptr_t handle;
    unsigned listener;
    struct rj_address local;
    struct rj_address remote;
};

/* Embedded in the user's connection, which stays alive until the `closed` event. */
struct rj_stream {
    struct rj_output output; /* The user adds to it, and the transport consumes what is done. */
    void *state;             /* The transport's own. */
    /* The user's own, if it has streams of several kinds to pass the transport's events on to. */
    const struct rj_stream_events *events;
};

struct rj_stream_events {
    void (*incoming)(void *context, const struct rj_incoming *incoming);
    /* A stream that `connect` started has reached its peer. May be NULL. */
    void (*connected)(struct rj_stream *stream);
    /* Hands over `input`. Buffers are shared by the core, so it must be released soon. */
    void (*received)(struct rj_stream *stream, struct rj_input *input);
    /* `bytes` have left the stream's output. */
    void (*sent)(struct rj_stream *stream, size_t bytes);
    /* No more input comes. With RJ_OK the peer finished sending, and output still flows; any other
     * value means that the stream broke, and may follow an RJ_OK. The user must still close it. */
    void (*ended)(struct rj_stream *stream, enum rj_err err);
    /* The only event after `close`: the transport has let go of the stream and of its output,
     * whose rest the user discards. */
    void (*closed)(struct rj_stream *stream);
};

struct rj_listen_options {
    unsigned listener; /* Echoed in each rj_incoming. */
    struct rj_address address;
    uint32_t send_buffer_bytes; /* 0 for the transport's own choice. */
    uint32_t receive_buffer_bytes;
};

struct rj_transport {
    /* True when one core listens and any core's transport may adopt what comes in. Otherwise every
     * core listens, and adopts its own peers. */
    bool portable;
    /* Set by `step` when it stopped early, so that what it brought is worked off while it is in the
     * cache. The core may then finish the transport's turn and step it again within its own. */
    bool cut_short;
    /* Set by the user while its memory is short. Receives that start from then on bring little. */
    bool frugal;

    /* On failure it reports the address, the cause and the remedy. */
    enum rj_err (*listen)(struct rj_transport *transport, const struct rj_listen_options *options);
    void (*stop_listening)(struct rj_transport *transport);
    /* Starts a stream, receiving. On failure the peer is rejected. */
    enum rj_err (*adopt)(struct rj_transport *transport, const struct rj_incoming *incoming,
                         struct rj_stream *stream);
    void (*reject)(struct rj_transport *transport, const struct rj_incoming *incoming);
    /* Starts a stream to `remote`, which takes output at once. Later comes `connected`, or `ended`
     * with the reason. On failure there is no stream to close. NULL where only peers connect. */
    enum rj_err (*connect)(struct rj_transport *transport, const struct rj_address *remote,
                           struct rj_stream *stream);
    /* After a pause, input that is already on its way still arrives: at most a receive window. */
    void (*pause)(struct rj_transport *transport, struct rj_stream *stream);
    void (*resume)(struct rj_transport *transport, struct rj_stream *stream);
    /* The output has grown. It goes on being sent until it is empty. */
    void (*flush)(struct rj_transport *transport, struct rj_stream *stream);
    /* Output that has not been handed to the network is dropped. */
    void (*close)(struct rj_transport *transport, struct rj_stream *stream);

    /* A turn of the core calls `step` first and `finish_turn` last. `step` does a bounded batch and
     * returns how much it did; `finish_turn` sends what the turn flushed. */
    unsigned (*step)(struct rj_transport *transport, uint64_t now_ns);
    void (*finish_turn)(struct rj_transport *transport);
    /* The core is about to sleep in its reactor. Returns the time by which it must step again, or
     * RJ_NEVER; any traffic before then must wake the reactor. */
    uint64_t (*prepare_sleep)(struct rj_transport *transport, uint64_t now_ns);
    /* Every stream has closed, and every input has been released. */
    void (*destroy)(struct rj_transport *transport);
};
