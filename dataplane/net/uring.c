#include "dataplane/net/uring.h"

#include <stdlib.h>
#include <unistd.h>

#include "dataplane/net/uring_listeners.h"
#include "dataplane/net/uring_streams.h"
#include "store/os/report.h"

struct uring {
    struct rj_transport transport;
    struct rj_uring_listeners listeners;
    struct rj_uring_streams streams;
};

static struct uring *uring_of(struct rj_transport *transport)
{
    return RJ_CONTAINER_OF(transport, struct uring, transport);
}

static enum rj_err start_listening(struct rj_transport *transport,
                                   const struct rj_listen_options *options)
{
    return rj_uring_listeners_add(&uring_of(transport)->listeners, options);
}

static void stop_listening(struct rj_transport *transport)
{
    rj_uring_listeners_stop(&uring_of(transport)->listeners);
}

static void reject(struct rj_transport *transport, const struct rj_incoming *incoming)
{
    (void)transport;
    (void)close((int)incoming->handle);
}

static enum rj_err adopt(struct rj_transport *transport, const struct rj_incoming *incoming,
                         struct rj_stream *stream)
{
    enum rj_err err =
        rj_uring_streams_adopt(&uring_of(transport)->streams, (int)incoming->handle, stream);
    if (err != RJ_OK) {
        reject(transport, incoming);
    }
    return err;
}

static unsigned step(struct rj_transport *transport, uint64_t now_ns)
{
    struct uring *uring = uring_of(transport);
    (void)rj_uring_listeners_tend(&uring->listeners, now_ns);
    return rj_uring_streams_step(&uring->streams, now_ns);
}

static void finish_turn(struct rj_transport *transport)
{
    uring_of(transport)->streams.frugal = transport->frugal;
    rj_uring_streams_finish_turn(&uring_of(transport)->streams);
}

static uint64_t prepare_sleep(struct rj_transport *transport, uint64_t now_ns)
{
    struct uring *uring = uring_of(transport);
    if (rj_uring_streams_have_work(&uring->streams)) {
        return now_ns;
    }
    return rj_uring_listeners_tend(&uring->listeners, now_ns);
}

static void destroy(struct rj_transport *transport)
{
    struct uring *uring = uring_of(transport);
    rj_uring_listeners_fini(&uring->listeners);
    rj_uring_streams_fini(&uring->streams);
    free(uring);
}

enum rj_err rj_uring_create(struct rj_reactor *reactor, uint64_t buffer_bytes,
                            const struct rj_stream_events *events, void *context,
                            struct rj_transport **out)
{
    struct uring *uring = malloc(sizeof *uring);
    if (uring == NULL) {
        rj_report(RJ_ERROR, "cannot set up the io_uring transport: out of memory");
        return RJ_ERR_NO_MEMORY;
    }
    uring->transport = (struct rj_transport){
        .portable = true,
        .listen = start_listening,
        .stop_listening = stop_listening,
        .adopt = adopt,
        .reject = reject,
        .pause = rj_uring_stream_pause,
        .resume = rj_uring_stream_resume,
        .flush = rj_uring_stream_flush,
        .close = rj_uring_stream_close,
        .step = step,
        .finish_turn = finish_turn,
        .prepare_sleep = prepare_sleep,
        .destroy = destroy,
    };
    uring->listeners =
        (struct rj_uring_listeners){.reactor = reactor, .events = events, .context = context};
    enum rj_err err = rj_uring_streams_init(&uring->streams, reactor, buffer_bytes, events);
    if (err != RJ_OK) {
        destroy(&uring->transport);
        return err;
    }
    *out = &uring->transport;
    return RJ_OK;
}
