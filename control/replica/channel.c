/* Members prove themselves by a TLS 1.3 handshake whose pre-shared key is the group's secret. Then
 * each tells the other whether it sees the connection as loopback, and if both do they drop TLS. */
#include "control/replica/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

#include "codec/base/tls.h"
#include "control/private_file.h"
#include "dataplane/net/kernel_socket.h"
#include "store/os/clock.h"

#define IDENTITY "ramjet replica link 1"
#define MIN_SECRET_BYTES 32
#define RECORD_BYTES SSL3_RT_MAX_PLAIN_LENGTH

enum rj_err rj_channel_secret_load(const struct rj_config *config, struct rj_channel_secret *out)
{
    *out = (struct rj_channel_secret){0};
    const char *path = config->cluster_secret_file;
    if (path[0] == '\0') {
        return RJ_OK;
    }
    struct rj_private_file file;
    const char *problem = rj_private_file_read(&file, path);
    struct rj_slice secret = rj_private_file_secret(&file);
    /* Whoever sees a handshake can try guesses against it at leisure. */
    if (problem == NULL && secret.len < MIN_SECRET_BYTES) {
        problem = "a secret needs 32 characters or more; `openssl rand -hex 32` makes one";
    }
    if (problem == NULL && SHA256(secret.data, secret.len, out->bytes) == NULL) {
        problem = "OpenSSL cannot derive a key from it";
    }
    rj_private_file_fini(&file);
    if (problem != NULL) {
        rj_origin_report(&config->at.cluster_secret_file, RJ_ERROR, "cannot use %s: %s", path,
                         problem);
    }
    return problem == NULL ? RJ_OK : RJ_ERR_INVALID;
}

struct rj_channel_secret rj_channel_secret_mix(const struct rj_channel_secret *operators,
                                               const uint8_t key[RJ_GROUP_KEY_BYTES])
{
    struct rj_channel_secret mixed;
    if (HMAC(EVP_sha256(), operators->bytes, sizeof operators->bytes, key, RJ_GROUP_KEY_BYTES,
             mixed.bytes, NULL) == NULL) {
        /* For want of memory. No link then opens, to a member or to anyone else. */
        (void)!getrandom(mixed.bytes, sizeof mixed.bytes, 0);
    }
    return mixed;
}

static enum rj_err fail(struct rj_channel *channel, enum rj_err err, const char *problem)
{
    (void)snprintf(channel->problem, sizeof channel->problem, "%s", problem);
    channel->failure = err;
    return err;
}

/* An `error` of 0 is the end of the stream. */
static enum rj_err fail_in_socket(struct rj_channel *channel, int error)
{
    return fail(channel, RJ_ERR_CLOSED,
                error != 0 ? strerrordesc_np(error) : "it closed the connection");
}

static bool would_block(void)
{
    return errno == EAGAIN || errno == EINTR;
}

static enum rj_err send_plain(struct rj_pipe *pipe, struct rj_slice head, struct rj_slice body,
                              size_t *sent)
{
    struct rj_channel *channel = RJ_CONTAINER_OF(pipe, struct rj_channel, pipe);
    struct iovec parts[] = {{(void *)head.data, head.len}, {(void *)body.data, body.len}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = RJ_COUNT_OF(parts)};
    ssize_t result = sendmsg(channel->fd, &message, MSG_NOSIGNAL);
    *sent = result > 0 ? (size_t)result : 0;
    return result >= 0 || would_block() ? RJ_OK : fail_in_socket(channel, errno);
}

static enum rj_err receive_plain(struct rj_pipe *pipe, uint8_t *to, size_t bytes, size_t *received)
{
    struct rj_channel *channel = RJ_CONTAINER_OF(pipe, struct rj_channel, pipe);
    ssize_t result = bytes > 0 ? recv(channel->fd, to, bytes, 0) : 0;
    *received = result > 0 ? (size_t)result : 0;
    if (bytes == 0 || result > 0 || (result < 0 && would_block())) {
        return RJ_OK;
    }
    return fail_in_socket(channel, result < 0 ? errno : 0);
}

/* OpenSSL judges each call by the errors that the thread has gathered. */
static void forget_errors(void)
{
    ERR_clear_error();
    errno = 0;
}

/* Takes the result of a call of OpenSSL's that did not succeed. RJ_OK: the socket is not ready. */
static enum rj_err explain(struct rj_channel *channel, int result)
{
    int error = errno;
    switch (SSL_get_error(channel->tls, result)) {
    case SSL_ERROR_WANT_READ:
    case SSL_ERROR_WANT_WRITE:
        return RJ_OK;
    case SSL_ERROR_ZERO_RETURN:
        return fail_in_socket(channel, 0);
    case SSL_ERROR_SYSCALL:
        return fail_in_socket(channel, error);
    default:
        break;
    }
    int cause = rj_tls_reason_of(ERR_peek_error());
    const char *reason = rj_tls_take_error();
    switch (cause) {
    case SSL_R_UNEXPECTED_EOF_WHILE_READING:
        return fail_in_socket(channel, 0);
    case SSL_R_BINDER_DOES_NOT_VERIFY:
    /* The alert that tells the dialler of that depends on the release of OpenSSL. */
    case SSL_R_SSLV3_ALERT_ILLEGAL_PARAMETER:
    case SSL_R_TLSV1_ALERT_DECRYPT_ERROR:
        return fail(channel, RJ_ERR_DENIED,
                    "it has another secret; cluster.secret_file and cluster.etcd must be the same "
                    "on every member");
    default:
        break;
    }
    char problem[RJ_CHANNEL_PROBLEM_BYTES];
    (void)snprintf(problem, sizeof problem, "it does not speak as a member does (TLS: %s)", reason);
    return fail(channel, RJ_ERR_MALFORMED, problem);
}

/* The start of what is unsent, whose length does not depend on where the head ends. */
static struct rj_slice next_record(struct rj_slice head, struct rj_slice body,
                                   uint8_t joined[RECORD_BYTES])
{
    if (head.len == 0 || body.len == 0 || head.len >= RECORD_BYTES) {
        struct rj_slice only = head.len > 0 ? head : body;
        return rj_slice_of(only.data, rj_min(only.len, RECORD_BYTES));
    }
    body.len = rj_min(body.len, RECORD_BYTES - head.len);
    (void)rj_slice_copy(rj_slice_copy(joined, head), body);
    return rj_slice_of(joined, head.len + body.len);
}

static enum rj_err send_sealed(struct rj_pipe *pipe, struct rj_slice head, struct rj_slice body,
                               size_t *sent)
{
    struct rj_channel *channel = RJ_CONTAINER_OF(pipe, struct rj_channel, pipe);
    uint8_t joined[RECORD_BYTES];
    *sent = 0;
    while (channel->failure == RJ_OK && head.len + body.len > 0) {
        struct rj_slice record = next_record(head, body, joined);
        /* OpenSSL needs a write that blocked to be repeated with the same bytes, and no more. */
        if (channel->blocked_bytes > 0) {
            record.len = rj_min(record.len, channel->blocked_bytes);
        } else {
            rj_tls_renew_key(channel->tls, &channel->worn_bytes);
        }
        size_t written = 0;
        forget_errors();
        if (!rj_tls_write(channel->tls, record, &written, &channel->worn_bytes)) {
            channel->blocked_bytes = record.len;
            return explain(channel, 0);
        }
        channel->blocked_bytes = 0;
        *sent += written;
        size_t of_head = rj_min(written, head.len);
        head = rj_slice_after(head, of_head);
        body = rj_slice_after(body, written - of_head);
    }
    return channel->failure;
}

/* What came before a failure is delivered, and the next call fails. */
static enum rj_err receive_sealed(struct rj_pipe *pipe, uint8_t *to, size_t bytes, size_t *received)
{
    struct rj_channel *channel = RJ_CONTAINER_OF(pipe, struct rj_channel, pipe);
    *received = 0;
    while (channel->failure == RJ_OK && *received < bytes) {
        size_t count = 0;
        forget_errors();
        if (SSL_read_ex(channel->tls, to + *received, bytes - *received, &count) != 1) {
            (void)explain(channel, 0);
            break;
        }
        *received += count;
    }
    return *received > 0 ? RJ_OK : channel->failure;
}

/* OpenSSL's own socket would raise SIGPIPE. */
static int write_to_socket(BIO *bio, const char *data, int bytes)
{
    ssize_t result = send((int)(intptr_t)BIO_get_data(bio), data, (size_t)bytes, MSG_NOSIGNAL);
    BIO_clear_retry_flags(bio);
    if (result < 0 && would_block()) {
        BIO_set_retry_write(bio);
    }
    return (int)result;
}

/* OpenSSL takes a pre-shared key in the form of a session. */
static SSL_SESSION *make_session(SSL *tls)
{
    static const uint8_t aes_128_gcm_sha256[] = {0x13, 0x01};
    const struct rj_channel_secret *secret = SSL_get_app_data(tls);
    const SSL_CIPHER *cipher = SSL_CIPHER_find(tls, aes_128_gcm_sha256);
    SSL_SESSION *session = secret != NULL && cipher != NULL ? SSL_SESSION_new() : NULL;
    if (session == NULL ||
        SSL_SESSION_set1_master_key(session, secret->bytes, sizeof secret->bytes) != 1 ||
        SSL_SESSION_set_cipher(session, cipher) != 1 ||
        SSL_SESSION_set_protocol_version(session, TLS1_3_VERSION) != 1) {
        SSL_SESSION_free(session);
        return NULL;
    }
    return session;
}

static int offer_key(SSL *tls, const EVP_MD *digest, const uint8_t **identity, size_t *bytes,
                     SSL_SESSION **session)
{
    (void)digest;
    *identity = (const uint8_t *)IDENTITY;
    *bytes = strlen(IDENTITY);
    *session = make_session(tls);
    return *session != NULL;
}

static int find_key(SSL *tls, const uint8_t *identity, size_t bytes, SSL_SESSION **session)
{
    bool known = rj_slice_equal(rj_slice_of(identity, bytes), RJ_LITERAL(IDENTITY));
    *session = known ? make_session(tls) : NULL;
    return *session != NULL;
}

static SSL_CTX *shared_context; /* NULL if it could not be made. */
static BIO_METHOD *socket_writer;

static void make_shared(void)
{
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    socket_writer = rj_tls_method_create();
    if (context == NULL || socket_writer == NULL ||
        BIO_meth_set_write(socket_writer, write_to_socket) != 1 ||
        SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) != 1 ||
        SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256") != 1 ||
        SSL_CTX_set_num_tickets(context, 0) != 1) {
        SSL_CTX_free(context);
        return;
    }
    (void)SSL_CTX_clear_options(context, SSL_OP_ALLOW_NO_DHE_KEX | SSL_OP_ENABLE_MIDDLEBOX_COMPAT);
    (void)SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    (void)SSL_CTX_set_mode(context,
                           SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    SSL_CTX_set_psk_use_session_callback(context, offer_key);
    SSL_CTX_set_psk_find_session_callback(context, find_key);
    shared_context = context;
}

static enum rj_err start_tls(struct rj_channel *channel)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, make_shared);
    channel->tls = shared_context != NULL ? SSL_new(shared_context) : NULL;
    BIO *writer = channel->tls != NULL ? BIO_new(socket_writer) : NULL;
    if (writer == NULL || SSL_set_rfd(channel->tls, channel->fd) != 1) {
        BIO_free(writer);
        return fail(channel, RJ_ERR_NO_MEMORY, "OpenSSL cannot start a connection");
    }
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the pointer only carries the descriptor. */
    BIO_set_data(writer, (void *)(intptr_t)channel->fd);
    BIO_set_init(writer, 1);
    SSL_set0_wbio(channel->tls, writer);
    return RJ_OK;
}

static enum rj_err wait_for(struct rj_channel *channel, short event, uint64_t deadline_ns)
{
    for (uint64_t now_ns = rj_clock_mono_ns(); now_ns < deadline_ns; now_ns = rj_clock_mono_ns()) {
        int wait_ms = (int)rj_min((deadline_ns - now_ns) / RJ_NS_PER_MS + 1, INT_MAX);
        if (poll(&(struct pollfd){.fd = channel->fd, .events = event}, 1, wait_ms) > 0) {
            return RJ_OK;
        }
    }
    return fail(channel, RJ_ERR_TIMEOUT, "it did not answer in time");
}

/* Takes the result of a call that did not succeed. RJ_OK: it is time to repeat the call. */
static enum rj_err wait_to_repeat(struct rj_channel *channel, int result, uint64_t deadline_ns)
{
    enum rj_err err = explain(channel, result);
    short event = SSL_want_write(channel->tls) ? POLLOUT : POLLIN;
    return err != RJ_OK ? err : wait_for(channel, event, deadline_ns);
}

static enum rj_err shake_hands(struct rj_channel *channel, const struct rj_channel_secret *secret,
                               uint64_t deadline_ns)
{
    enum rj_err err = RJ_OK;
    int result = 0;
    (void)SSL_set_app_data(channel->tls, (void *)secret);
    forget_errors();
    while (err == RJ_OK && (result = SSL_do_handshake(channel->tls)) != 1) {
        err = wait_to_repeat(channel, result, deadline_ns);
    }
    (void)SSL_set_app_data(channel->tls, NULL);
    /* A server may pass over the key, and show a certificate instead. */
    if (err == RJ_OK && !SSL_session_reused(channel->tls)) {
        return fail(channel, RJ_ERR_MALFORMED, "it is a TLS server, but no member of a group");
    }
    return err;
}

/* Behind a proxy the two ends can see the connection differently. Until they agree, OpenSSL reads
 * no byte beyond the record that it needs, and there are no tickets that could follow. */
static enum rj_err agree_on_mode(struct rj_channel *channel, bool loopback, uint64_t deadline_ns)
{
    uint8_t ours = loopback;
    uint8_t theirs = 0;
    size_t moved = 0;
    enum rj_err err = RJ_OK;
    while (err == RJ_OK && SSL_write_ex(channel->tls, &ours, 1, &moved) != 1) {
        err = wait_to_repeat(channel, 0, deadline_ns);
    }
    while (err == RJ_OK && SSL_read_ex(channel->tls, &theirs, 1, &moved) != 1) {
        err = wait_to_repeat(channel, 0, deadline_ns);
    }
    if (ours == 1 && theirs == 1) {
        SSL_free(channel->tls);
        channel->tls = NULL;
        channel->pipe = (struct rj_pipe){.send = send_plain, .receive = receive_plain};
    } else {
        SSL_set_read_ahead(channel->tls, 1);
    }
    return err;
}

static enum rj_err authenticate(struct rj_channel *channel, void (*take_side)(SSL *),
                                const struct rj_channel_secret *secret, uint64_t deadline_ns)
{
    struct rj_address local;
    if (!rj_kernel_socket_ends(channel->fd, &local, &channel->remote)) {
        return fail_in_socket(channel, errno);
    }
    enum rj_err err = start_tls(channel);
    if (err == RJ_OK) {
        take_side(channel->tls);
        err = shake_hands(channel, secret, deadline_ns);
    }
    bool loopback = rj_address_is_loopback(&local) && rj_address_is_loopback(&channel->remote);
    return err != RJ_OK ? err : agree_on_mode(channel, loopback, deadline_ns);
}

static bool stop_blocking(int fd)
{
    int flags = fcntl(fd, F_GETFL);
    return flags >= 0 && fcntl(fd, F_SETFL, flags | O_NONBLOCK) == 0;
}

enum rj_err rj_channel_listen(const struct rj_address *bind, int *listener)
{
    int fd = rj_kernel_socket_listen(&(struct rj_listen_options){.address = *bind});
    if (fd >= 0 && stop_blocking(fd)) {
        *listener = fd;
        return RJ_OK;
    }
    int error = fd < 0 ? -fd : errno;
    if (fd >= 0) {
        (void)close(fd);
    }
    char text[RJ_ADDRESS_TEXT_BYTES];
    rj_report(RJ_ERROR,
              "cannot listen for the other members on %s: %s; see cluster.address and cluster.port",
              rj_address_format(bind, text), strerrordesc_np(error));
    return error == EADDRINUSE ? RJ_ERR_LOCKED : RJ_ERR_SYSTEM;
}

/* Takes a socket, or a negated errno. */
static enum rj_err adopt(struct rj_channel *channel, int fd)
{
    *channel = (struct rj_channel){.pipe = {.send = send_sealed, .receive = receive_sealed},
                                   .fd = fd >= 0 ? fd : -1};
    if (fd < 0 || !stop_blocking(fd)) {
        return fail(channel, RJ_ERR_SYSTEM, strerrordesc_np(fd < 0 ? -fd : errno));
    }
    return RJ_OK;
}

static uint64_t deadline_after(uint64_t patience_ns)
{
    uint64_t now_ns = rj_clock_mono_ns();
    return now_ns + rj_min(patience_ns, RJ_NEVER - now_ns);
}

enum rj_err rj_channel_answer(struct rj_channel *channel, int fd,
                              const struct rj_channel_secret *secret, uint64_t patience_ns)
{
    enum rj_err err = adopt(channel, fd);
    if (err == RJ_OK) {
        err = authenticate(channel, SSL_set_accept_state, secret, deadline_after(patience_ns));
    }
    if (err != RJ_OK) {
        rj_channel_close(channel);
    }
    return err;
}

static enum rj_err connect_before(struct rj_channel *channel, uint64_t deadline_ns)
{
    union rj_socket_address address = rj_socket_address_of(&channel->remote);
    int error = connect(channel->fd, &address.any, sizeof address) == 0 ? 0 : errno;
    if (error == EINPROGRESS) {
        if (wait_for(channel, POLLOUT, deadline_ns) != RJ_OK) {
            return RJ_ERR_TIMEOUT;
        }
        (void)getsockopt(channel->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    }
    if (error == 0) {
        return RJ_OK;
    }
    return fail(channel, error == ECONNREFUSED ? RJ_ERR_NOT_FOUND : RJ_ERR_CLOSED,
                strerrordesc_np(error));
}

enum rj_err rj_channel_dial(struct rj_channel *channel, const struct rj_address *to,
                            const struct rj_channel_secret *secret, uint64_t patience_ns)
{
    uint64_t deadline_ns = deadline_after(patience_ns);
    struct rj_listen_options options = {.address = *to}; /* `to` may be in `channel`. */
    enum rj_err err = adopt(channel, rj_kernel_socket_open(&options));
    channel->remote = options.address;
    if (err == RJ_OK) {
        err = connect_before(channel, deadline_ns);
    }
    if (err == RJ_OK) {
        err = authenticate(channel, SSL_set_connect_state, secret, deadline_ns);
    }
    if (err != RJ_OK) {
        rj_channel_close(channel);
    }
    return err;
}

void rj_channel_close(struct rj_channel *channel)
{
    SSL_free(channel->tls);
    channel->tls = NULL;
    channel->failure = RJ_ERR_CLOSED;
    if (channel->fd >= 0) {
        (void)close(channel->fd);
        channel->fd = -1;
    }
}
