#include "control/metrics/http.h"

#include <errno.h>
#include <fcntl.h>
#include <microhttpd.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "store/os/report.h"
#include "store/os/socket_address.h"

#define MAX_CONNECTIONS 96U
#define MAX_CONNECTIONS_PER_IP 32U
#define IDLE_TIMEOUT_S 10U
/* While clients have this much to read, only small answers are given. */
#define MAX_UNSENT_BYTES (64 * RJ_MIB)
#define SMALL_BYTES (64 * RJ_KIB)
#define PLAIN_TEXT "text/plain; charset=utf-8"

struct rj_http {
    struct MHD_Daemon *daemon;
    int listener;
    rj_serve_fn *serve;
    void *context;
    uint16_t port;
    _Atomic size_t unsent_bytes;
};

struct parcel {
    struct rj_http *http;
    struct rj_builder body;
};

/* A page loads only its own files, cannot turn text into markup, and is shown in no other. */
static const char *const constant_headers[][2] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'; trusted-types 'none'"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "no-referrer"},
    {"Cache-Control", "no-store"},
    {"Allow", "GET, HEAD"},
};

static struct rj_slice look_up(const struct rj_exchange *exchange, enum MHD_ValueKind kind,
                               const char *name)
{
    const char *value = NULL;
    size_t bytes = 0;
    (void)MHD_lookup_connection_value_n(exchange->connection, kind, name, strlen(name), &value,
                                        &bytes);
    return rj_slice_of(value, value != NULL ? bytes : 0);
}

struct rj_slice rj_exchange_header(const struct rj_exchange *exchange, const char *name)
{
    return look_up(exchange, MHD_HEADER_KIND, name);
}

struct rj_slice rj_exchange_argument(const struct rj_exchange *exchange, const char *name)
{
    return look_up(exchange, MHD_GET_ARGUMENT_KIND, name);
}

void rj_exchange_say(struct rj_exchange *exchange, unsigned status, const char *format, ...)
{
    char line[1024];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(line, sizeof line, format, args);
    va_end(args);
    rj_builder_fini(&exchange->body);
    exchange->body = rj_builder_growing();
    rj_builder_printf(&exchange->body, "%s\n", line);
    exchange->status = status;
    exchange->type = PLAIN_TEXT;
}

static void drop_parcel(void *context)
{
    struct parcel *parcel = context;
    atomic_fetch_sub(&parcel->http->unsent_bytes, parcel->body.len);
    rj_builder_fini(&parcel->body);
    free(parcel);
}

/* Takes the exchange's body. */
static enum MHD_Result respond(struct rj_http *http, struct rj_exchange *exchange)
{
    if (exchange->body.failed) {
        rj_exchange_say(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "The broker is out of memory.");
    } else if (exchange->body.len > SMALL_BYTES && http->unsent_bytes > MAX_UNSENT_BYTES) {
        rj_exchange_say(exchange, MHD_HTTP_SERVICE_UNAVAILABLE,
                        "Too many large answers are yet to be read.");
    }
    struct parcel *parcel = malloc(sizeof *parcel);
    if (parcel == NULL) {
        rj_builder_fini(&exchange->body);
        return MHD_NO;
    }
    *parcel = (struct parcel){http, exchange->body};
    atomic_fetch_add(&http->unsent_bytes, parcel->body.len);
    struct MHD_Response *response = MHD_create_response_from_buffer_with_free_callback_cls(
        parcel->body.len, parcel->body.data, drop_parcel, parcel);
    if (response == NULL) {
        drop_parcel(parcel);
        return MHD_NO;
    }
    bool whole = MHD_add_response_header(response, "Content-Type", exchange->type) == MHD_YES;
    for (size_t i = 0; i < RJ_COUNT_OF(constant_headers); i++) {
        whole &= MHD_add_response_header(response, constant_headers[i][0],
                                         constant_headers[i][1]) == MHD_YES;
    }
    if (exchange->challenges) {
        (void)MHD_add_response_header(response, "WWW-Authenticate",
                                      "Basic realm=\"Ramjet\", charset=\"UTF-8\"");
    }
    enum MHD_Result result =
        whole ? MHD_queue_response(exchange->connection, exchange->status, response) : MHD_NO;
    MHD_destroy_response(response);
    return result;
}

static struct rj_address address_of(struct MHD_Connection *connection)
{
    const union rj_socket_address *peer =
        (const void *)MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)
            ->client_addr;
    return rj_socket_address_read(peer);
}

static void serve_with_credentials(struct rj_http *http, struct rj_exchange *exchange)
{
    char *password = NULL;
    char *name = MHD_basic_auth_get_username_password(exchange->connection, &password);
    if (name != NULL && password != NULL) {
        exchange->name = rj_slice_of_text(name);
        exchange->password = rj_slice_of_text(password);
    }
    http->serve(http->context, exchange);
    if (password != NULL) {
        explicit_bzero(password, strlen(password));
    }
    MHD_free(password);
    MHD_free(name);
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *upload, size_t *upload_bytes, void **request)
{
    (void)version;
    (void)upload;
    bool reads = strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0;
    /* The first call brings the headers. An answer before the last would end the connection. */
    if (reads && (*request == NULL || *upload_bytes != 0)) {
        *request = connection;
        *upload_bytes = 0;
        return MHD_YES;
    }
    struct rj_exchange exchange = {
        .connection = connection,
        .path = path,
        .from = address_of(connection),
        .status = MHD_HTTP_OK,
        .type = PLAIN_TEXT,
        .body = rj_builder_growing(),
    };
    if (reads) {
        serve_with_credentials(context, &exchange);
    } else {
        rj_exchange_say(&exchange, MHD_HTTP_METHOD_NOT_ALLOWED, "Only GET and HEAD are served.");
    }
    return respond(context, &exchange);
}

/* libmicrohttpd could make the socket, but does not pass on why that failed. Returns it or -1. */
static int listen_on(const struct rj_address *address, uint16_t *port)
{
    union rj_socket_address local = rj_socket_address_of(address);
    socklen_t bytes = sizeof local;
    int fd = socket(local.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(fd, &local.any, bytes) == 0 && listen(fd, SOMAXCONN) == 0 &&
        getsockname(fd, &local.any, &bytes) == 0) {
        *port = rj_socket_address_read(&local).port;
        return fd;
    }
    const char *cause = strerror(errno);
    char text[RJ_ADDRESS_TEXT_BYTES];
    rj_report(RJ_ERROR, "cannot listen for HTTP on %s: %s; change http.port or http.bind",
              rj_address_format(address, text), cause);
    if (fd >= 0) {
        (void)close(fd);
    }
    return -1;
}

/* The whole file with a terminator, from malloc. NULL, which is reported, if it cannot be read. */
static char *read_pem(const char *path)
{
    char *text = NULL;
    size_t capacity = 0;
    FILE *file = fopen(path, "re");
    if (file == NULL || getdelim(&text, &capacity, '\0', file) < 0) {
        rj_report(RJ_ERROR, "cannot read %s for HTTPS: %s", path,
                  file != NULL && feof(file) ? "it is empty" : strerror(errno));
        free(text);
        text = NULL;
    }
    if (file != NULL) {
        (void)fclose(file);
    }
    return text;
}

/* `certificate` and `key` are both PEM text, or both NULL. A failure is reported. */
static struct MHD_Daemon *start_with(struct rj_http *http, char *certificate, char *key)
{
    struct MHD_OptionItem tls[] = {
        {key != NULL ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0, key},
        {MHD_OPTION_HTTPS_MEM_CERT, 0, certificate},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"},
        {MHD_OPTION_END, 0, NULL},
    };
    /* Not select(), which cannot watch the high descriptors of a busy broker. */
    unsigned flags = MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC |
                     (key != NULL ? MHD_USE_TLS : 0);
    int fd = fcntl(http->listener, F_DUPFD_CLOEXEC, 0); /* The daemon's to close. */
    struct MHD_Daemon *daemon =
        fd < 0 ? NULL
               : MHD_start_daemon(flags, 0, NULL, NULL, on_request, http, MHD_OPTION_LISTEN_SOCKET,
                                  fd, MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
                                  MHD_OPTION_PER_IP_CONNECTION_LIMIT, MAX_CONNECTIONS_PER_IP,
                                  MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_S, MHD_OPTION_ARRAY,
                                  tls, MHD_OPTION_END);
    if (daemon == NULL) {
        rj_report(RJ_ERROR, "cannot start the HTTP server: %s",
                  key != NULL ? "check tls.certificate and tls.key" : strerror(errno));
    }
    return daemon;
}

static struct MHD_Daemon *start(struct rj_http *http, struct rj_http_identity identity)
{
    if (identity.certificate[0] == '\0') {
        return start_with(http, NULL, NULL);
    }
    char *certificate = read_pem(identity.certificate);
    char *key = certificate != NULL ? read_pem(identity.key) : NULL;
    struct MHD_Daemon *daemon = NULL;
    if (key != NULL) {
        daemon = start_with(http, certificate, key);
        explicit_bzero(key, strlen(key));
    }
    free(key);
    free(certificate);
    return daemon;
}

enum rj_err rj_http_create(const struct rj_address *address, struct rj_http_identity identity,
                           rj_serve_fn *serve, void *context, struct rj_http **out)
{
    struct rj_http *http = malloc(sizeof *http);
    if (http == NULL) {
        rj_report(RJ_ERROR, "cannot start the HTTP server: %s", rj_err_text(RJ_ERR_NO_MEMORY));
        return RJ_ERR_NO_MEMORY;
    }
    *http = (struct rj_http){.serve = serve, .context = context};
    if ((http->listener = listen_on(address, &http->port)) < 0 ||
        (http->daemon = start(http, identity)) == NULL) {
        rj_http_destroy(http);
        return RJ_ERR_SYSTEM;
    }
    *out = http;
    return RJ_OK;
}

uint16_t rj_http_port(const struct rj_http *http)
{
    return http->port;
}

void rj_http_renew(struct rj_http *http, struct rj_http_identity identity)
{
    struct MHD_Daemon *next = start(http, identity);
    if (next != NULL) {
        MHD_stop_daemon(http->daemon);
        http->daemon = next;
    }
}

void rj_http_destroy(struct rj_http *http)
{
    if (http == NULL) {
        return;
    }
    if (http->daemon != NULL) {
        MHD_stop_daemon(http->daemon);
    }
    if (http->listener >= 0) {
        (void)close(http->listener);
    }
    free(http);
}
