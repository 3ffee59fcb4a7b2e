/* Makes any Remoting request through a client, with its signing and TLS, and waits for the reply.
 * For the programs of this project, which link the library statically. Thread: any but the
 * client's own. */
#pragma once
#include "codec/client/request.h"
#include "codec/client/routing.h"
#include "tools/libramjet/ramjet.h"

struct rj_invocation {
    const char *address; /* "HOST:PORT", or NULL for the first name server that answers. */
    int32_t code;
    const struct rj_request_field *fields; /* May be NULL. */
    struct rj_slice body;
    int timeout_ms; /* 0 for the client's. */
};

/* A code other than 0 is an error that quotes the remark, and leaves `*reply` NULL. Release
 * `*reply` with free(). `reply` itself may be NULL. */
enum ramjet_status rj_invoke_ok(struct ramjet_client *client,
                                const struct rj_invocation *invocation, struct rj_command **reply,
                                struct ramjet_error *error);

/* The same for a request that asks.h has made, but any reply is RAMJET_OK, whatever its code. */
enum ramjet_status rj_invoke_ask(struct ramjet_client *client, const char *address,
                                 const struct rj_ask *ask, struct rj_command **reply,
                                 struct ramjet_error *error);

/* The address of each name server in turn, and then NULL. */
const char *rj_nameserver_at(const struct ramjet_client *client, size_t index);

/* Takes one record, as in the reply to a query, off the front of `records`. Returns NULL if it is
 * malformed, or without memory. Release it with ramjet_received_free. */
struct ramjet_received *rj_received_take(struct rj_slice *records, const char *broker_name);

/* Is handed a body for a moment, and returns whether it has taken it. It must not block. */
typedef bool rj_body_fn(void *context, struct rj_slice body);

/* For a reader that wants only bodies, at a fraction of the cost of polling for each. Offers those
 * that are in stock, in order, and skips the hook `on_receive`. It stops at one that is declined or
 * compressed, which the next poll brings. */
void rj_reader_skim(struct ramjet_consumer *reader, rj_body_fn *take, void *context);

/* Reads a name server's reply about `topic`. Release `*out` with free(). */
enum ramjet_status rj_route_read(const struct rj_command *reply, const char *address,
                                 const char *topic, struct rj_routing **out,
                                 struct ramjet_error *error);
/* Asks for that reply, and reads it. */
enum ramjet_status rj_route_fetch(struct ramjet_client *client, const char *topic,
                                  struct rj_routing **out, struct ramjet_error *error);
