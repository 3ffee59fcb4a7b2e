/* A TCP stack and its app, on a link that keeps what it is given. Each frame is an allocation of
 * its exact size, so that the sanitizers see a read past its end. */
#pragma once
#include <sys/queue.h>

#include "dataplane/tcp/tcp.h"
#include "tests/dataplane/tcp/app.h"

#define HOST_IP 0xc0000201U /* 192.0.2.1, in a /24. */
#define PEER_IP 0xc0000202U
#define GATEWAY_IP 0xc00002feU
#define HOST_PORT 10911
#define MAC_OF(ip) (UINT64_C(0x020000000000) | (ip))
#define MAX_FRAME_BYTES 9100

struct frame {
    struct rj_packet packet;
    TAILQ_ENTRY(frame) link;
    uint64_t due_ns;
    size_t bytes;
    uint8_t *data;
};
TAILQ_HEAD(frames, frame);

struct frame *frame_of(const uint8_t *data, size_t bytes);
void frame_free(struct frame *frame);
void frames_clear(struct frames *frames);

/* A frame that holds a TCP segment. `header.flow` is as the frame's receiver sees it. */
struct parsed {
    struct rj_ethernet ethernet;
    struct rj_ipv4 datagram;
    struct rj_tcp_header header;
    struct rj_slice payload;
};

/* False for any other frame. Asserts that the checksums are right. */
bool frame_parse(const struct frame *frame, struct parsed *out);
/* The inverse, which ignores the slices but `payload`. */
struct frame *frame_build(const struct parsed *parsed);

struct host {
    struct rj_tcp_transport stack;
    struct rj_tcp_link link;
    struct rj_tcp_counters counters;
    struct rj_neighbours neighbours;
    struct app app;
    struct frames outbox;
    uint64_t now_ns;
    uint16_t mtu;
    unsigned room; /* The frames that the link will still take. */
    uint8_t opened[MAX_FRAME_BYTES];
};

/* Settings that a test may change before it creates the host. */
struct rj_tcp_settings host_settings(uint32_t ip);
struct host *host_create(struct rj_tcp_settings settings);
/* Closes what is still open. */
void host_destroy(struct host *host);
void host_listen(struct host *host, uint32_t buffer_bytes);

/* One turn, which takes `frame` unless that is NULL. */
void host_turn(struct host *host, struct frame *frame);
/* Takes the turns that are due as `span_ns` passes. */
void host_wait(struct host *host, uint64_t span_ns);

#define figure_of(host, name) rj_counter_read(&(host)->counters.figures[RJ_TCP_##name])
#define drops_of(host, name) rj_counter_read(&(host)->counters.drops[RJ_DROP_##name])
