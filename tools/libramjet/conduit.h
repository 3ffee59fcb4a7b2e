/* One non-blocking TCP connection, with or without TLS, that carries frames. Thread: one owner. */
#pragma once
#include <netdb.h>

#include "codec/client/tls.h"
#include "tools/libramjet/ramjet.h"

#define RJ_HOST_BYTES 256
/* From here on, a system call of their own costs less than copying the bytes. */
#define RJ_CONDUIT_DIRECT_BYTES (32 * RJ_KIB)

struct rj_place {
    char host[RJ_HOST_BYTES];
    uint16_t port;
};

/* Reads "HOST:PORT". An IPv6 host may be in brackets; Apache's broker registers it without. */
enum ramjet_status rj_place_parse(struct rj_slice address, struct rj_place *out,
                                  struct ramjet_error *error);

/* Returns what getaddrinfo does. With AI_NUMERICHOST among the flags it does not block. */
int rj_place_resolve(const struct rj_place *place, int flags, struct addrinfo **out);

struct rj_conduit {
    int fd; /* -1 while it is closed. */
    const char *address;
    bool connected;
    struct rj_frames input;
    struct rj_builder output; /* The owner adds frames while rj_conduit_idle, and then flushes. */

    struct rj_cipher *cipher;
    struct rj_builder sealed; /* With TLS, what goes on the wire. */
    size_t sent;
};

/* `address` is borrowed, for errors. */
void rj_conduit_init(struct rj_conduit *conduit, const char *address);
/* Leaves it as after init. */
void rj_conduit_close(struct rj_conduit *conduit);

/* Ends the output, and blocks until the server has closed its side or the deadline comes. Closing
 * while input is unread would reset the connection, and lose what the server has not read yet. */
void rj_conduit_linger(struct rj_conduit *conduit, uint64_t deadline_ns);

/* After false from any of these, the owner closes the conduit. */

/* Starts to connect. `trust` is NULL for plain TCP. */
RJ_MUST_USE bool rj_conduit_dial(struct rj_conduit *conduit, const struct addrinfo *to,
                                 struct rj_trust *trust, const char *host,
                                 struct ramjet_error *error);
/* Call it when a socket that is not `connected` has an event. */
RJ_MUST_USE bool rj_conduit_establish(struct rj_conduit *conduit, struct ramjet_error *error);
/* Reads once, into `input`. */
RJ_MUST_USE bool rj_conduit_fill(struct rj_conduit *conduit, struct ramjet_error *error);
/* Adds `bytes` to the output, none of which has left yet. From RJ_CONDUIT_DIRECT_BYTES on it may
 * write at once and copy only what the socket does not take, so a flush comes next. `more` says
 * that further frames follow without delay. */
void rj_conduit_put(struct rj_conduit *conduit, struct rj_slice bytes, bool more);
/* Writes as much as the socket takes. */
RJ_MUST_USE bool rj_conduit_flush(struct rj_conduit *conduit, struct ramjet_error *error);

/* Whether it is connected, and past its handshake. */
bool rj_conduit_ready(const struct rj_conduit *conduit);
/* Whether all has been written. */
bool rj_conduit_idle(const struct rj_conduit *conduit);
