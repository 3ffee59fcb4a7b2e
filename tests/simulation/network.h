/* Clients' connections, which split, delay and lose bytes. It knows no protocol.
 *
 * With store.sync = interval it holds each reply back until what the broker had committed by then
 * is on the disk. So clients learn only what that mode promises, and one model serves both modes.
 */
#pragma once
#include "codec/base/builder.h"
#include "tests/simulation/world.h"
#include "tests/support/test_transport.h"

/* The user embeds it, zeroed, sets the first three and hands it to network_add. */
struct connection {
    uint16_t port;
    /* Gives how many of the bytes it has used: 0 to wait for more. It may send. */
    size_t (*received)(struct connection *connection, struct rj_slice bytes);
    /* The next use connects anew. */
    void (*lost)(struct connection *connection);

    struct connection *next;
    struct rj_test_client *client; /* NULL while it is down. */
    struct rj_builder out;
    size_t sent_bytes; /* Of `out`. */
    size_t ripe_bytes; /* Of what the client has received, these may be handed over, */
    size_t held_bytes; /* and these once the log is durable up to `held_until`. */
    uint64_t held_until;
    unsigned lag; /* It moves bytes at one turn in this many, if the network is rough. */
};

/* It is in use until network_end. */
void network_add(struct connection *connection);
void network_end(void);

/* Where to add bytes for the broker. */
struct rj_builder *connection_output(struct connection *connection);

/* Moves all bytes that can move, or if `rough` some of them. */
void network_pump(bool rough);
void network_drop_one(void);
void network_drop_all(void);
