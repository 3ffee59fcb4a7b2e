/* TCP, IPv4, ICMP and ARP for one address. Frames and the time go in; frames, stream events and the
 * next deadline come out. Thread: one I/O core for each stack. No I/O and no clock.
 *
 * Streams behave as dataplane/net/transport.h says. Output is sent, and sent again, from the
 * stream's own blocks, and `sent` reports what the peer has acknowledged. Input that is in order is
 * handed over where it lies in its packet; the stack itself never keeps a packet. */
#pragma once
#include "dataplane/tcp/counters.h"
#include "dataplane/tcp/link.h"
#include "dataplane/tcp/neighbours.h"
#include "dataplane/tcp/secret.h"

#define RJ_MIN_MTU 576

/* In host order. */
struct rj_tcp_interface {
    uint64_t mac;
    uint32_t ip;
    uint32_t netmask;
    uint32_t gateway; /* 0 for none. */
    uint16_t mtu;
    uint16_t vlan; /* 0 for none. */
};

/* Whether `ip` can name one host, as seen from the interface. */
bool rj_ip_is_host(const struct rj_tcp_interface *interface, uint32_t ip);

/* The pointers are borrowed for the life of the stack. */
struct rj_tcp_settings {
    struct rj_tcp_interface interface;
    uint32_t max_connections; /* In any state. Closed and half-open ones give way to new ones. */
    uint32_t max_half_open;   /* Past this, SYNs are answered with cookies. */
    uint64_t
        copy_bytes; /* For input after a gap, and for the unacknowledged end of closed streams. */
    uint8_t key[RJ_TCP_KEY_BYTES]; /* Random. */

    struct rj_tcp_link *link;
    struct rj_neighbours *neighbours;
    struct rj_tcp_counters *counters;
    const struct rj_stream_events *events;
    void *context;
};

struct rj_tcp;

/* The stack fills in the calls about listeners and streams. Those that take turns, and `destroy`,
 * are left to the owner of the device.
 *   adopt    RJ_ERR_CLOSED when the peer has gone meanwhile.
 *   connect  RJ_ERR_INVALID for an address that no IPv4 peer has, RJ_ERR_NOT_FOUND without a route,
 *            RJ_ERR_FULL without a free port or connection. A refusal ends the stream with
 *            RJ_ERR_CLOSED, and silence with RJ_ERR_TIMEOUT.
 *   close    What has been sent once is still delivered, and a FIN follows it. */
struct rj_tcp_transport {
    struct rj_transport transport;
    struct rj_tcp *tcp;
};

RJ_MUST_USE enum rj_err rj_tcp_create(const struct rj_tcp_settings *settings,
                                      struct rj_tcp_transport *out);
/* Every stream has closed, and every input has been released. */
void rj_tcp_destroy(struct rj_tcp *tcp);

/* Begins a turn: takes the packets, then does a bounded batch of what is due. Every event comes
 * from here. Returns how much it did. */
unsigned rj_tcp_step(struct rj_tcp *tcp, struct rj_packet *const *packets, unsigned count,
                     uint64_t now_ns);
/* Ends a turn: gives the link the output and acknowledgements that are due. */
void rj_tcp_transmit(struct rj_tcp *tcp);
/* When the next turn is due if no packet comes, or RJ_NEVER. */
uint64_t rj_tcp_deadline_ns(const struct rj_tcp *tcp);

/* Tells the network where our address is (gratuitous ARP). */
void rj_tcp_announce(struct rj_tcp *tcp);
/* Whether a closed stream still awaits the acknowledgement of its end. */
bool rj_tcp_lingers(const struct rj_tcp *tcp);
