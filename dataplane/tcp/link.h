/* What a TCP stack needs of the device beneath it. Thread: the stack's core. */
#pragma once
#include <string.h>

#include "dataplane/net/transport.h"

/* A received frame. The stack narrows `input` to the payload, and hands that to its user. */
struct rj_packet {
    struct rj_input input;
    bool verified; /* The device has checked the checksums of IPv4 and TCP. */
};

/* A place in a stream's output. */
struct rj_output_cursor {
    const struct rj_block *block;
    size_t skip; /* From the start of the block's bytes; it may reach into later blocks. */
};

/* Copies the next `bytes`, which must be there, and moves past them. */
static inline void rj_output_cursor_read(struct rj_output_cursor *cur, uint8_t *to, size_t bytes)
{
    while (bytes > 0) {
        size_t held = cur->block->end - cur->block->start;
        if (cur->skip >= held) {
            cur->skip -= held;
            cur->block = cur->block->next;
            continue;
        }
        size_t count = rj_min(bytes, held - cur->skip);
        memcpy(to, cur->block->data + cur->block->start + cur->skip, count);
        cur->skip += count;
        to += count;
        bytes -= count;
    }
}

/* How to finish a frame whose first `written_bytes` are in place. */
struct rj_tcp_link_frame {
    uint16_t written_bytes;
    /* For TCP, where the IPv4 header starts, and the link fills in TCP's checksum. Otherwise 0. */
    uint16_t ip_offset;
    uint32_t payload_bytes; /* To append from `payload`. */
    uint32_t mss;           /* A longer payload is for the device to cut up. */
    struct rj_output_cursor *payload;
};

struct rj_tcp_link {
    /* The most payload that the device cuts into segments itself, or 0 when it does not. */
    uint32_t max_offload_bytes;
    /* Set while so many packets are unreleased that the rest must be kept for control traffic. */
    bool scarce;

    /* Room for a frame of the MTU, or NULL while the device is backed up. The last of the room
     * goes only to `control` frames, which carry no stream's bytes. `send` must follow. */
    uint8_t *(*open)(struct rj_tcp_link *link, bool control);
    void (*send)(struct rj_tcp_link *link, const struct rj_tcp_link_frame *frame);

    /* Whether this core serves `flow`. NULL when it serves all. */
    bool (*owns)(struct rj_tcp_link *link, uint64_t flow);
    /* Takes a packet of a flow that another core serves. */
    void (*steer)(struct rj_tcp_link *link, struct rj_packet *packet, uint64_t flow);
};
