#include "control/cluster/line.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "control/accounts.h"
#include "store/os/clock.h"
#include "store/os/socket_address.h"

#define MAX_WAIT_NS (60 * RJ_NS_PER_S)

/* The socket's events, or 0 if something else ended the wait. */
static short wait_for(struct rj_line *line, short events, uint64_t deadline_ns)
{
    uint64_t now_ns = rj_clock_mono_ns();
    uint64_t wait_ns = deadline_ns > now_ns ? rj_min(deadline_ns - now_ns, MAX_WAIT_NS) : 0;
    return rj_doorbell_wait_on(line->bell, line->fd, events, (int)(wait_ns / RJ_NS_PER_MS) + 1);
}

/* Returns an errno value. */
static int connect_within(struct rj_line *line, const struct addrinfo *to, uint64_t deadline_ns,
                          const _Atomic uint64_t *stop_ns)
{
    if (connect(line->fd, to->ai_addr, to->ai_addrlen) != 0 && errno != EINPROGRESS) {
        return errno;
    }
    do {
        rj_doorbell_reset(line->bell);
        if (atomic_load(stop_ns) != RJ_NEVER || rj_clock_mono_ns() >= deadline_ns) {
            return ETIMEDOUT;
        }
    } while (wait_for(line, POLLOUT, deadline_ns) == 0);
    int error = 0;
    socklen_t bytes = sizeof error;
    return getsockopt(line->fd, SOL_SOCKET, SO_ERROR, &error, &bytes) == 0 ? error : errno;
}

static struct rj_address local_address(int fd)
{
    union rj_socket_address local = {.v6 = {0}};
    (void)getsockname(fd, &local.any, &(socklen_t){sizeof local});
    struct rj_address address = rj_socket_address_read(&local);
    address.port = 0;
    return address;
}

enum rj_err rj_line_open(struct rj_line *line, const struct rj_endpoint *to,
                         struct rj_doorbell *bell, uint64_t patience_ns,
                         const _Atomic uint64_t *stop_ns)
{
    *line = (struct rj_line){.fd = -1, .bell = bell};
    char port[8];
    (void)snprintf(port, sizeof port, "%u", to->port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found = NULL;
    int status = getaddrinfo(to->host, port, &hints, &found);
    if (status != 0) {
        line->problem = gai_strerror(status);
        return RJ_ERR_NOT_FOUND;
    }
    for (const struct addrinfo *each = found; each != NULL && line->fd < 0; each = each->ai_next) {
        line->fd = socket(each->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        int error = line->fd < 0
                        ? errno
                        : connect_within(line, each, rj_clock_mono_ns() + patience_ns, stop_ns);
        if (error != 0) {
            line->problem = strerrordesc_np(error);
            rj_line_close(line);
        }
    }
    freeaddrinfo(found);
    if (line->fd < 0) {
        return RJ_ERR_SYSTEM;
    }
    (void)setsockopt(line->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    line->local = local_address(line->fd);
    return RJ_OK;
}

enum rj_err rj_line_terms_load(struct rj_line_terms *terms, const struct rj_config *config)
{
    memcpy(terms->authority, config->tls_nameserver_authority, sizeof terms->authority);
    memcpy(terms->certificate, config->tls_certificate, sizeof terms->certificate);
    memcpy(terms->key, config->tls_key, sizeof terms->key);
    return rj_accounts_load_registration(config, &terms->credentials);
}

enum rj_err rj_line_secure(struct rj_line *line, const struct rj_line_terms *terms,
                           const char *host)
{
    if (terms->authority[0] == '\0') {
        return RJ_OK;
    }
    struct rj_trust_terms trusted = {
        .authority = terms->authority,
        .certificate = terms->certificate[0] != '\0' ? terms->certificate : NULL,
        .key = terms->key[0] != '\0' ? terms->key : NULL,
    };
    line->sealed = rj_builder_growing();
    if ((line->trust = rj_trust_create(&trusted, line->trust_problem)) == NULL) {
        line->problem = line->trust_problem;
        return RJ_ERR_INVALID;
    }
    line->cipher = rj_cipher_create(line->trust, host, &line->sealed);
    line->problem = rj_err_text(RJ_ERR_NO_MEMORY);
    return line->cipher != NULL ? RJ_OK : RJ_ERR_NO_MEMORY;
}

void rj_line_close(struct rj_line *line)
{
    rj_cipher_destroy(line->cipher);
    rj_trust_destroy(line->trust);
    line->cipher = NULL;
    line->trust = NULL;
    rj_builder_fini(&line->sealed);
    rj_frames_fini(&line->plain);
    if (line->fd >= 0) {
        (void)close(line->fd);
        line->fd = -1;
    }
}

/* Takes the result of a send or a receive. */
static bool count_moved(struct rj_line *line, ssize_t result, size_t *bytes)
{
    *bytes = result > 0 ? (size_t)result : 0;
    line->problem = result == 0 ? "it closed the connection" : strerrordesc_np(errno);
    return result > 0 || (result < 0 && (errno == EAGAIN || errno == EINTR));
}

static enum rj_err exchange(struct rj_line *line, struct rj_slice output, uint64_t deadline_ns,
                            size_t *sent, struct rj_slice *received)
{
    *sent = 0;
    *received = rj_slice_of(line->received, 0);
    short events = wait_for(line, output.len > 0 ? POLLIN | POLLOUT : POLLIN, deadline_ns);
    bool open = true;
    if ((events & POLLOUT) != 0) {
        open = count_moved(line, send(line->fd, output.data, output.len, MSG_NOSIGNAL), sent);
    }
    if (open && (events & ~POLLOUT) != 0) {
        open = count_moved(line, recv(line->fd, line->received, sizeof line->received, 0),
                           &received->len);
    }
    return open ? RJ_OK : RJ_ERR_CLOSED;
}

enum rj_err rj_line_exchange(struct rj_line *line, struct rj_slice output, uint64_t deadline_ns,
                             size_t *sent, struct rj_slice *received)
{
    if (line->cipher == NULL) {
        return exchange(line, output, deadline_ns, sent, received);
    }
    struct rj_builder *sealed = &line->sealed;
    *sent = rj_cipher_ready(line->cipher) && sealed->len == 0 ? output.len : 0;
    if (!rj_cipher_seal(line->cipher, rj_slice_of(output.data, *sent))) {
        line->problem = rj_err_text(RJ_ERR_NO_MEMORY);
        return RJ_ERR_NO_MEMORY;
    }
    size_t written = 0;
    enum rj_err err = exchange(line, rj_builder_slice(sealed), deadline_ns, &written, received);
    sealed->len -= written;
    memmove(sealed->data, sealed->data + written, sealed->len);
    if (err == RJ_OK) {
        err = rj_cipher_unseal(line->cipher, *received, &line->plain);
        line->problem = rj_cipher_problem(line->cipher);
        *received = rj_frames_take_all(&line->plain);
    }
    return err;
}
