#include "tests/support/test_transport.h"

#include <sys/queue.h>

#include "tests/support/test_memory.h"

#define MAX_LISTENERS 32
#define INPUTS_PER_STEP 4
#define FRUGAL_BYTES 4000

struct piece {
    struct rj_input input;
    struct test_transport *lender;
    STAILQ_ENTRY(piece) link;
    uint8_t data[]; /* Exactly as long as the input, so that ASan sees any overrun. */
};

struct rj_test_client {
    struct rj_incoming incoming;
    STAILQ_ENTRY(rj_test_client) connected_link;
    TAILQ_ENTRY(rj_test_client) adopted_link;
    struct rj_stream *stream; /* From adoption until the `closed` event. */
    bool announced;
    bool closed;

    STAILQ_HEAD(, piece) unsent;
    size_t unsent_bytes;
    bool paused;
    bool straggler; /* The first unsent piece was on its way when the pause came. */
    bool half_closed;
    bool broken;
    bool told_of_end;
    bool told_of_break;

    bool flushed;
    size_t unconfirmed_bytes; /* Received, but still in the stream's output. */
    size_t window_bytes;
    uint8_t *received;
    size_t received_from;
    size_t received_to;
    size_t received_capacity;
};

struct test_transport {
    struct rj_transport transport;
    const struct rj_stream_events *events;
    void *context;
    struct rj_listen_options listeners[MAX_LISTENERS];
    unsigned listener_count;
    STAILQ_HEAD(, rj_test_client) connected; /* Owned. */
    TAILQ_HEAD(, rj_test_client) adopted;
    unsigned adopted_count;
    unsigned held_inputs;
    unsigned max_inputs;
};

static struct test_transport *self_of(struct rj_transport *transport)
{
    return RJ_CONTAINER_OF(transport, struct test_transport, transport);
}

static struct rj_test_client *client_of(const struct rj_stream *stream)
{
    RJ_ASSERT(stream->state != NULL);
    return stream->state;
}

static const struct rj_listen_options *find_listener(struct test_transport *self, uint16_t port)
{
    for (unsigned i = 0; i < self->listener_count; i++) {
        if (self->listeners[i].address.port == port) {
            return &self->listeners[i];
        }
    }
    return NULL;
}

static enum rj_err start_listening(struct rj_transport *transport,
                                   const struct rj_listen_options *options)
{
    struct test_transport *self = self_of(transport);
    if (find_listener(self, options->address.port) != NULL) {
        return RJ_ERR_LOCKED;
    }
    RJ_ASSERT(self->listener_count < MAX_LISTENERS);
    self->listeners[self->listener_count++] = *options;
    return RJ_OK;
}

static void stop_listening(struct rj_transport *transport)
{
    struct test_transport *self = self_of(transport);
    self->listener_count = 0;
    struct rj_test_client *client;
    STAILQ_FOREACH (client, &self->connected, connected_link) {
        client->closed |= !client->announced;
        client->announced = true;
    }
}

static struct rj_test_client *undecided_client(const struct rj_incoming *incoming)
{
    struct rj_test_client *client = NULL;
    memcpy(&client, &incoming->handle, sizeof incoming->handle);
    RJ_ASSERT(client->stream == NULL && !client->closed);
    return client;
}

static enum rj_err adopt(struct rj_transport *transport, const struct rj_incoming *incoming,
                         struct rj_stream *stream)
{
    struct rj_test_client *client = undecided_client(incoming);
    client->stream = stream;
    stream->state = client;
    TAILQ_INSERT_TAIL(&self_of(transport)->adopted, client, adopted_link);
    self_of(transport)->adopted_count++;
    return RJ_OK;
}

static void reject(struct rj_transport *transport, const struct rj_incoming *incoming)
{
    (void)transport;
    undecided_client(incoming)->closed = true;
}

static void pause_stream(struct rj_transport *transport, struct rj_stream *stream)
{
    (void)transport;
    struct rj_test_client *client = client_of(stream);
    client->straggler |= !client->paused && client->unsent_bytes > 0;
    client->paused = true;
}

static void resume_stream(struct rj_transport *transport, struct rj_stream *stream)
{
    (void)transport;
    client_of(stream)->paused = false;
}

static void flush_stream(struct rj_transport *transport, struct rj_stream *stream)
{
    (void)transport;
    client_of(stream)->flushed = true;
}

static void close_stream(struct rj_transport *transport, struct rj_stream *stream)
{
    (void)transport;
    client_of(stream)->closed = true;
}

static void recycle(struct rj_input *input)
{
    struct piece *piece = RJ_CONTAINER_OF(input, struct piece, input);
    piece->lender->held_inputs--;
    free(piece);
}

static struct piece *pop_piece(struct rj_test_client *client)
{
    struct piece *piece = STAILQ_FIRST(&client->unsent);
    STAILQ_REMOVE_HEAD(&client->unsent, link);
    client->unsent_bytes -= piece->input.bytes;
    client->straggler = false;
    return piece;
}

/* The start of the first piece, whose rest stays. */
static struct piece *pop_start(struct rj_test_client *client)
{
    struct rj_input *whole = &STAILQ_FIRST(&client->unsent)->input;
    if (whole->bytes > FRUGAL_BYTES) {
        struct piece *start = rj_test_resize(NULL, sizeof *start + FRUGAL_BYTES);
        start->input = *whole;
        start->input.data = memcpy(start->data, whole->data, FRUGAL_BYTES);
        start->input.bytes = FRUGAL_BYTES;
        whole->data += FRUGAL_BYTES;
        whole->bytes -= FRUGAL_BYTES;
        STAILQ_INSERT_HEAD(&client->unsent, start, link);
    }
    return pop_piece(client);
}

enum event {
    NO_EVENT,
    CLOSED,
    BROKE,
    SENT,
    RECEIVED,
    ENDED
};

static enum event next_event(const struct test_transport *self, const struct rj_test_client *client)
{
    if (client->closed) {
        return CLOSED;
    }
    if (client->unconfirmed_bytes > 0) {
        return SENT;
    }
    if (client->broken) {
        /* A real transport learns of a reset only by receiving or sending. */
        bool noticed = (!client->paused && !client->told_of_end) || client->flushed;
        return noticed && !client->told_of_break ? BROKE : NO_EVENT;
    }
    if (client->paused && !client->straggler) {
        return NO_EVENT;
    }
    if (client->unsent_bytes > 0) {
        return self->held_inputs < self->max_inputs ? RECEIVED : NO_EVENT;
    }
    return client->half_closed && !client->told_of_end ? ENDED : NO_EVENT;
}

static void raise_event(struct test_transport *self, struct rj_test_client *client,
                        enum event event)
{
    struct rj_stream *stream = client->stream;
    if (event == CLOSED) {
        TAILQ_REMOVE(&self->adopted, client, adopted_link);
        self->adopted_count--;
        client->stream = NULL;
        stream->state = NULL;
        self->events->closed(stream);
    } else if (event == SENT) {
        size_t bytes = client->unconfirmed_bytes;
        client->unconfirmed_bytes = 0;
        rj_output_consume(&stream->output, bytes);
        client->flushed &= stream->output.bytes > 0;
        self->events->sent(stream, bytes);
    } else if (event == RECEIVED) {
        struct piece *piece = self->transport.frugal ? pop_start(client) : pop_piece(client);
        piece->lender = self;
        self->held_inputs++;
        self->events->received(stream, &piece->input);
    } else {
        client->told_of_end = true;
        client->told_of_break = event == BROKE;
        self->events->ended(stream, event == BROKE ? RJ_ERR_CLOSED : RJ_OK);
    }
}

static unsigned serve(struct test_transport *self, struct rj_test_client *client)
{
    unsigned count = 0;
    while (count < INPUTS_PER_STEP && client->stream != NULL) {
        enum event event = next_event(self, client);
        if (event == NO_EVENT) {
            break;
        }
        raise_event(self, client, event);
        count++;
    }
    return count;
}

static unsigned step(struct rj_transport *transport, uint64_t now_ns)
{
    (void)now_ns;
    struct test_transport *self = self_of(transport);
    unsigned count = 0;
    struct rj_test_client *client;
    STAILQ_FOREACH (client, &self->connected, connected_link) {
        if (!client->announced) {
            client->announced = true;
            self->events->incoming(self->context, &client->incoming);
            count++;
        }
    }
    /* A client that was served goes to the back, so that a shortage of inputs starves none. */
    client = TAILQ_FIRST(&self->adopted);
    for (unsigned left = self->adopted_count; left > 0; left--) {
        struct rj_test_client *next = TAILQ_NEXT(client, adopted_link);
        unsigned events = serve(self, client);
        if (events > 0 && client->stream != NULL) {
            TAILQ_REMOVE(&self->adopted, client, adopted_link);
            TAILQ_INSERT_TAIL(&self->adopted, client, adopted_link);
        }
        count += events;
        client = next;
    }
    return count;
}

static size_t sendable_bytes(const struct rj_test_client *client)
{
    if (!client->flushed || client->closed || client->broken) {
        return 0;
    }
    size_t held = client->received_to - client->received_from;
    return rj_min(client->stream->output.bytes - client->unconfirmed_bytes,
                  client->window_bytes - rj_min(held, client->window_bytes));
}

static void receive(struct rj_test_client *client, struct iovec piece)
{
    if (client->received_to + piece.iov_len > client->received_capacity) {
        size_t held = client->received_to - client->received_from;
        client->received_capacity = rj_max(client->received_capacity, 2 * (held + piece.iov_len));
        client->received = rj_test_resize(client->received, client->received_capacity);
        memmove(client->received, client->received + client->received_from, held);
        client->received_from = 0;
        client->received_to = held;
    }
    memcpy(client->received + client->received_to, piece.iov_base, piece.iov_len);
    client->received_to += piece.iov_len;
    client->unconfirmed_bytes += piece.iov_len;
}

static void finish_turn(struct rj_transport *transport)
{
    struct rj_test_client *client;
    TAILQ_FOREACH (client, &self_of(transport)->adopted, adopted_link) {
        struct iovec piece;
        while (rj_output_peek(&client->stream->output, client->unconfirmed_bytes,
                              sendable_bytes(client), &piece, 1) > 0) {
            receive(client, piece);
        }
    }
}

static uint64_t prepare_sleep(struct rj_transport *transport, uint64_t now_ns)
{
    struct test_transport *self = self_of(transport);
    bool busy = false;
    struct rj_test_client *client;
    STAILQ_FOREACH (client, &self->connected, connected_link) {
        busy |= !client->announced;
    }
    TAILQ_FOREACH (client, &self->adopted, adopted_link) {
        busy |= next_event(self, client) != NO_EVENT || sendable_bytes(client) > 0;
    }
    return busy ? now_ns : RJ_NEVER;
}

static void drop_unsent(struct rj_test_client *client)
{
    while (!STAILQ_EMPTY(&client->unsent)) {
        free(pop_piece(client));
    }
}

static void destroy(struct rj_transport *transport)
{
    struct test_transport *self = self_of(transport);
    RJ_ASSERT(self->adopted_count == 0 && self->held_inputs == 0);
    while (!STAILQ_EMPTY(&self->connected)) {
        struct rj_test_client *client = STAILQ_FIRST(&self->connected);
        STAILQ_REMOVE_HEAD(&self->connected, connected_link);
        RJ_ASSERT(client->stream == NULL);
        drop_unsent(client);
        free(client->received);
        free(client);
    }
    free(self);
}

struct rj_transport *rj_test_transport_create(const struct rj_stream_events *events, void *context)
{
    struct test_transport *self = rj_test_zeroed(sizeof *self);
    self->transport = (struct rj_transport){
        .portable = true,
        .listen = start_listening,
        .stop_listening = stop_listening,
        .adopt = adopt,
        .reject = reject,
        .pause = pause_stream,
        .resume = resume_stream,
        .flush = flush_stream,
        .close = close_stream,
        .step = step,
        .finish_turn = finish_turn,
        .prepare_sleep = prepare_sleep,
        .destroy = destroy,
    };
    self->events = events;
    self->context = context;
    self->max_inputs = 64;
    STAILQ_INIT(&self->connected);
    TAILQ_INIT(&self->adopted);
    return &self->transport;
}

void rj_test_transport_limit_inputs(struct rj_transport *transport, unsigned count)
{
    self_of(transport)->max_inputs = count;
}

unsigned rj_test_transport_held_inputs(struct rj_transport *transport)
{
    return self_of(transport)->held_inputs;
}

struct rj_test_client *rj_test_client_connect(struct rj_transport *transport, uint16_t port,
                                              const char *remote)
{
    static const struct rj_address everywhere;
    struct test_transport *self = self_of(transport);
    const struct rj_listen_options *listener = find_listener(self, port);
    if (listener == NULL) {
        return NULL;
    }
    struct rj_test_client *client = rj_test_zeroed(sizeof *client);
    struct rj_incoming *incoming = &client->incoming;
    *incoming = (struct rj_incoming){
        .handle = (uintptr_t)client, .listener = listener->listener, .local = listener->address};
    if (memcmp(incoming->local.ip, everywhere.ip, sizeof everywhere.ip) == 0) {
        incoming->local = (struct rj_address){.ip = {127, 0, 0, 1}, .port = port, .ip_bytes = 4};
    }
    enum rj_err err = rj_address_parse(rj_slice_of_text(remote), &incoming->remote);
    RJ_ASSERT(err == RJ_OK);
    client->window_bytes = SIZE_MAX;
    client->received = rj_test_zeroed(0);
    STAILQ_INIT(&client->unsent);
    STAILQ_INSERT_TAIL(&self->connected, client, connected_link);
    return client;
}

void rj_test_client_send(struct rj_test_client *client, struct rj_slice bytes, size_t piece_bytes)
{
    RJ_ASSERT(!client->half_closed && !client->broken);
    while (bytes.len > 0) {
        size_t len = piece_bytes == 0 ? bytes.len : rj_min(piece_bytes, bytes.len);
        struct piece *piece = rj_test_resize(NULL, sizeof *piece + len);
        piece->input = (struct rj_input){
            .data = piece->data, .bytes = (uint32_t)len, .holders = 1, .recycle = recycle};
        memcpy(piece->data, bytes.data, len);
        STAILQ_INSERT_TAIL(&client->unsent, piece, link);
        client->unsent_bytes += len;
        bytes = rj_slice_after(bytes, len);
    }
}

size_t rj_test_client_unsent_bytes(const struct rj_test_client *client)
{
    return client->unsent_bytes;
}

void rj_test_client_half_close(struct rj_test_client *client)
{
    client->half_closed = true;
}

void rj_test_client_break(struct rj_test_client *client)
{
    client->broken = true;
    drop_unsent(client);
}

struct rj_slice rj_test_client_received(const struct rj_test_client *client)
{
    return rj_slice_of(client->received + client->received_from,
                       client->received_to - client->received_from);
}

void rj_test_client_consume(struct rj_test_client *client, size_t bytes)
{
    RJ_ASSERT(bytes <= client->received_to - client->received_from);
    client->received_from += bytes;
}

void rj_test_client_set_window(struct rj_test_client *client, size_t bytes)
{
    client->window_bytes = bytes;
}

bool rj_test_client_is_paused(const struct rj_test_client *client)
{
    return client->paused;
}

bool rj_test_client_is_closed(const struct rj_test_client *client)
{
    return client->closed;
}
