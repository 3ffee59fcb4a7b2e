#include "tools/libramjet/conduit.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "codec/base/number.h"
#include "store/os/clock.h"
#include "store/os/congestion.h"
#include "store/os/socket_address.h"
#include "tools/libramjet/failure.h"

#define SEALED_READ_BYTES (64 * RJ_KIB)
/* An output buffer that one long frame has stretched beyond this is not kept. */
#define KEPT_OUTPUT_BYTES RJ_MIB

enum ramjet_status rj_place_parse(struct rj_slice address, struct rj_place *out,
                                  struct ramjet_error *error)
{
    const uint8_t *colon = address.len > 0 ? memrchr(address.data, ':', address.len) : NULL;
    struct rj_slice host = rj_slice_of(address.data, colon ? (size_t)(colon - address.data) : 0);
    int32_t port = 0;
    bool valid = colon != NULL && rj_number_parse_i32(rj_slice_after(address, host.len + 1), &port);
    if (host.len >= 2 && host.data[0] == '[' && host.data[host.len - 1] == ']') {
        host = rj_slice_of(host.data + 1, host.len - 2);
    }
    if (!valid || port < 1 || port > UINT16_MAX || host.len == 0 || host.len >= sizeof out->host) {
        return rj_fail(error, RAMJET_ERR_INVALID,
                       "\"%.*s\" is not an address of the form HOST:PORT", RJ_SLICE_ARGS(address));
    }
    *rj_slice_copy((uint8_t *)out->host, host) = '\0';
    out->port = (uint16_t)port;
    return RAMJET_OK;
}

int rj_place_resolve(const struct rj_place *place, int flags, struct addrinfo **out)
{
    char port[8];
    (void)snprintf(port, sizeof port, "%u", place->port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV | flags};
    return getaddrinfo(place->host, port, &hints, out);
}

void rj_conduit_init(struct rj_conduit *conduit, const char *address)
{
    *conduit = (struct rj_conduit){
        .fd = -1,
        .address = address,
        .output = rj_builder_growing(),
        .sealed = rj_builder_growing(),
    };
}

void rj_conduit_close(struct rj_conduit *conduit)
{
    if (conduit->fd >= 0) {
        (void)close(conduit->fd);
    }
    rj_cipher_destroy(conduit->cipher);
    rj_frames_fini(&conduit->input);
    rj_builder_fini(&conduit->output);
    rj_builder_fini(&conduit->sealed);
    rj_conduit_init(conduit, conduit->address);
}

void rj_conduit_linger(struct rj_conduit *conduit, uint64_t deadline_ns)
{
    uint8_t ignored[4096];
    struct pollfd watched = {conduit->fd, POLLIN, 0};
    bool open = shutdown(conduit->fd, SHUT_WR) == 0;
    for (uint64_t now_ns = 0; open && (now_ns = rj_clock_mono_ns()) < deadline_ns;) {
        open = poll(&watched, 1, (int)((deadline_ns - now_ns) / RJ_NS_PER_MS)) > 0 &&
               recv(conduit->fd, ignored, sizeof ignored, 0) > 0;
    }
}

static bool fail(const struct rj_conduit *conduit, int cause, struct ramjet_error *error)
{
    rj_fail_errno(error,
                  cause == EMFILE || cause == ENOMEM ? RAMJET_ERR_SYSTEM : RAMJET_ERR_NETWORK,
                  conduit->connected ? "lost the connection to" : "cannot connect to",
                  conduit->address, cause);
    return false;
}

static struct rj_address address_of(const struct addrinfo *info)
{
    union rj_socket_address address = {.v6 = {0}};
    memcpy(&address, info->ai_addr, rj_min(info->ai_addrlen, sizeof address));
    return rj_socket_address_read(&address);
}

bool rj_conduit_dial(struct rj_conduit *conduit, const struct addrinfo *to, struct rj_trust *trust,
                     const char *host, struct ramjet_error *error)
{
    if (trust != NULL &&
        (conduit->cipher = rj_cipher_create(trust, host, &conduit->sealed)) == NULL) {
        return fail(conduit, ENOMEM, error);
    }
    conduit->fd = socket(to->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (conduit->fd < 0) {
        return fail(conduit, errno, error);
    }
    struct rj_address peer = address_of(to);
    rj_congestion_choose(conduit->fd, &peer);
    if (setsockopt(conduit->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) != 0 ||
        (connect(conduit->fd, to->ai_addr, to->ai_addrlen) != 0 && errno != EINPROGRESS)) {
        return fail(conduit, errno, error);
    }
    return true;
}

static bool unseal(struct rj_conduit *conduit, struct rj_slice sealed, struct ramjet_error *error)
{
    enum rj_err err = rj_cipher_unseal(conduit->cipher, sealed, &conduit->input);
    if (err != RJ_OK) {
        rj_fail(error, err == RJ_ERR_DENIED ? RAMJET_ERR_TLS : RAMJET_ERR_NETWORK, "%s: %s",
                conduit->address, rj_cipher_problem(conduit->cipher));
    }
    return err == RJ_OK;
}

bool rj_conduit_establish(struct rj_conduit *conduit, struct ramjet_error *error)
{
    int cause = 0;
    socklen_t bytes = sizeof cause;
    if (getsockopt(conduit->fd, SOL_SOCKET, SO_ERROR, &cause, &bytes) != 0 || cause != 0) {
        return fail(conduit, cause != 0 ? cause : errno, error);
    }
    conduit->connected = true;
    return true;
}

/* Returns the bytes read, perhaps 0, or -1. */
static ssize_t receive(struct rj_conduit *conduit, uint8_t *to, size_t bytes,
                       struct ramjet_error *error)
{
    ssize_t got = recv(conduit->fd, to, bytes, 0);
    if (got > 0 || (got < 0 && errno == EAGAIN)) {
        return got > 0 ? got : 0;
    }
    if (!rj_conduit_ready(conduit)) {
        rj_fail(error, RAMJET_ERR_TLS, "%s broke off the TLS handshake; does it have TLS on?",
                conduit->address);
    } else if (got == 0) {
        rj_fail(error, RAMJET_ERR_NETWORK, "%s closed the connection", conduit->address);
    } else {
        (void)fail(conduit, errno, error);
    }
    return -1;
}

bool rj_conduit_fill(struct rj_conduit *conduit, struct ramjet_error *error)
{
    if (conduit->cipher != NULL) {
        uint8_t sealed[SEALED_READ_BYTES];
        ssize_t got = receive(conduit, sealed, sizeof sealed, error);
        return got >= 0 && unseal(conduit, rj_slice_of(sealed, (size_t)got), error);
    }
    size_t room = 0;
    uint8_t *to = rj_frames_room(&conduit->input, &room);
    if (to == NULL) {
        return fail(conduit, ENOMEM, error);
    }
    ssize_t got = receive(conduit, to, room, error);
    rj_frames_fill(&conduit->input, got > 0 ? (size_t)got : 0);
    return got >= 0;
}

static void empty(struct rj_builder *buffer)
{
    buffer->len = 0;
    if (buffer->capacity > KEPT_OUTPUT_BYTES) {
        rj_builder_fini(buffer);
    }
}

void rj_conduit_put(struct rj_conduit *conduit, struct rj_slice bytes, bool more)
{
    struct rj_builder *out = &conduit->output;
    if (bytes.len >= RJ_CONDUIT_DIRECT_BYTES && conduit->cipher == NULL && !out->failed) {
        struct iovec parts[] = {{out->data, out->len}, {(void *)bytes.data, bytes.len}};
        struct msghdr both = {.msg_iov = parts, .msg_iovlen = RJ_COUNT_OF(parts)};
        /* After a failure the flush fails too, and reports it. */
        ssize_t sent = sendmsg(conduit->fd, &both, MSG_NOSIGNAL | (more ? MSG_MORE : 0));
        if (sent >= (ssize_t)out->len) {
            bytes = rj_slice_after(bytes, (size_t)sent - out->len);
            out->len = 0;
        } else if (sent > 0) {
            conduit->sent = (size_t)sent;
        }
    }
    rj_builder_put(out, bytes);
}

bool rj_conduit_flush(struct rj_conduit *conduit, struct ramjet_error *error)
{
    struct rj_builder *wire = &conduit->output;
    if (wire->failed) {
        return fail(conduit, ENOMEM, error);
    }
    if (conduit->cipher != NULL) {
        if (!rj_cipher_seal(conduit->cipher, rj_builder_slice(&conduit->output))) {
            return fail(conduit, ENOMEM, error);
        }
        empty(&conduit->output);
        wire = &conduit->sealed;
    }
    if (wire->len == 0) {
        return true;
    }
    ssize_t sent =
        send(conduit->fd, wire->data + conduit->sent, wire->len - conduit->sent, MSG_NOSIGNAL);
    if (sent < 0) {
        return errno == EAGAIN || fail(conduit, errno, error);
    }
    conduit->sent += (size_t)sent;
    if (conduit->sent == wire->len) {
        conduit->sent = 0;
        empty(wire);
    }
    return true;
}

bool rj_conduit_ready(const struct rj_conduit *conduit)
{
    return conduit->connected && (conduit->cipher == NULL || rj_cipher_ready(conduit->cipher));
}

bool rj_conduit_idle(const struct rj_conduit *conduit)
{
    return conduit->output.len == 0 && conduit->sealed.len == 0;
}
