/* Serves GET and HEAD over HTTP or HTTPS. Each connection has a thread, which has the CPUs of the
 * thread that made the server, so a slow answer never holds up a health check. */
#pragma once
#include "codec/base/address.h"
#include "codec/base/builder.h"

struct MHD_Connection;
struct rj_http;

/* One request and its answer. Texts are borrowed for the call. */
struct rj_exchange {
    struct MHD_Connection *connection;
    const char *path;
    struct rj_address from;
    struct rj_slice name; /* Both from Basic authentication, or empty. */
    struct rj_slice password;

    unsigned status;  /* It starts as 200. */
    const char *type; /* It starts as plain text. */
    bool challenges;  /* The client is to ask its user for a password. */
    struct rj_builder body;
};

typedef void rj_serve_fn(void *context, struct rj_exchange *exchange);

/* The paths of PEM files, or empty texts for plain HTTP. */
struct rj_http_identity {
    const char *certificate;
    const char *key;
};

/* Port 0 takes any free one. A failure is reported. */
RJ_MUST_USE enum rj_err rj_http_create(const struct rj_address *address,
                                       struct rj_http_identity identity, rj_serve_fn *serve,
                                       void *context, struct rj_http **out);
uint16_t rj_http_port(const struct rj_http *http);
/* Reads the files again, and ends the connections. A failure is reported, and changes nothing. */
void rj_http_renew(struct rj_http *http, struct rj_http_identity identity);
/* Waits for the answers that are under way. Takes NULL. */
void rj_http_destroy(struct rj_http *http);

/* Both are empty when absent. */
struct rj_slice rj_exchange_header(const struct rj_exchange *exchange, const char *name);
struct rj_slice rj_exchange_argument(const struct rj_exchange *exchange, const char *name);

/* Makes the answer one line of plain text. */
RJ_PRINTF(3, 4)
void rj_exchange_say(struct rj_exchange *exchange, unsigned status, const char *format, ...);
