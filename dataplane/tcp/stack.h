/* What the files of the stack share. Only they include this.
 *
 * An event may close its stream, which changes the connection's state but never ends it. A function
 * that may end a connection says so, and its caller does not touch the connection afterwards. */
#pragma once
#include "codec/base/assert.h"
#include "dataplane/tcp/tcb.h"
#include "dataplane/tcp/tcp.h"

#define RJ_TCP_MAX_LISTENERS 16
#define RJ_TCP_ACK_DELAY_NS RJ_NS_PER_MS
#define RJ_TCP_LOSSY_NS RJ_NS_PER_S
/* The silence after which keep-alives begin, and FIN-WAIT-2 and TIME-WAIT end. */
#define RJ_TCP_IDLE_NS (60 * RJ_NS_PER_S)
#define RJ_TCP_INITIAL_RTO_NS RJ_NS_PER_S
#define RJ_TCP_MAX_RTO_NS (30 * RJ_NS_PER_S)

struct rj_tcp {
    struct rj_tcp_settings settings;
    uint64_t now_ns;
    uint32_t now_ms;
    bool backed_up; /* The link refused a frame in the last rj_tcp_transmit. */
    TAILQ_HEAD(rj_tcb_list, rj_tcb) ready;
    STAILQ_HEAD(, rj_tcb) chores;

    struct rj_tcb **buckets;
    uint64_t bucket_mask;
    uint64_t bucket_salt;
    struct rj_tcb *tcbs;
    uint32_t tcbs_touched;
    struct rj_tcb *free_tcbs;
    struct rj_tcb_queue half_open;
    struct rj_tcb_queue time_wait;
    struct rj_tcb_queue orphans; /* Closed by their user, and not yet by their peer. */
    uint32_t finishing;

    struct rj_pool *copies;
    struct rj_tcp_secret *secret;
    uint64_t cookies_until_ns; /* Until then, a cookie of ours may come back. */
    unsigned listener_count;
    struct rj_listen_options listeners[RJ_TCP_MAX_LISTENERS];
    struct rj_tcp_wheel wheel;
};

/* A received segment. Whoever keeps or hands on the packet sets `packet` to NULL. */
struct rj_tcp_segment {
    struct rj_tcp_header header;
    struct rj_slice payload;
    uint64_t source_mac;
    struct rj_packet *packet;
};

static inline void rj_tcp_count(struct rj_tcp *tcp, enum rj_tcp_figure figure)
{
    rj_counter_add(&tcp->settings.counters->figures[figure], 1);
}

static inline uint32_t rj_tcp_segment_end(const struct rj_tcp_segment *segment)
{
    const struct rj_tcp_header *header = &segment->header;
    return header->seq + (uint32_t)segment->payload.len + !!(header->flags & RJ_SYN) +
           !!(header->flags & RJ_FIN);
}

/* The connection gets a chance to send at the end of the turn. */
static inline void rj_tcb_make_ready(struct rj_tcp *tcp, struct rj_tcb *tcb)
{
    if (!tcb->ready) {
        tcb->ready = true;
        TAILQ_INSERT_TAIL(&tcp->ready, tcb, ready_link);
    }
}

static inline void rj_tcb_ack_this_turn(struct rj_tcp *tcp, struct rj_tcb *tcb)
{
    tcb->rx.ack_due = true;
    rj_tcb_make_ready(tcp, tcb);
}

/* Deadlines mostly move later, which costs nothing: the timer fires in vain and is set again. */
static inline void rj_tcb_wake_by(struct rj_tcp *tcp, struct rj_tcb *tcb, uint64_t at_ns)
{
    if (at_ns < tcb->timer.at_ns) {
        rj_tcp_wheel_set(&tcp->wheel, &tcb->timer, at_ns);
    }
}

static inline void rj_tcb_set_alarm(struct rj_tcp *tcp, struct rj_tcb *tcb, enum rj_tcb_alarm alarm,
                                    uint64_t at_ns)
{
    tcb->tx.alarm = alarm;
    tcb->tx.alarm_ns = at_ns;
    rj_tcb_wake_by(tcp, tcb, at_ns);
}

/* ip.c */

/* Takes the packet. */
void rj_ip_receive(struct rj_tcp *tcp, struct rj_packet *packet);
/* Whether a host other than this one can have the address. */
bool rj_ip_is_peer(const struct rj_tcp *tcp, uint32_t ip);
/* Whether this core serves the flow. */
bool rj_ip_owns(struct rj_tcp *tcp, uint64_t flow);
/* Opens a control frame and writes its Ethernet header, whose end it returns. NULL when there is no
 * room, which counts as a drop. */
uint8_t *rj_ip_open_frame(struct rj_tcp *tcp, uint64_t mac, uint16_t type, uint8_t **start);
/* Sends a frame that is whole. */
void rj_ip_send_frame(struct rj_tcp *tcp, const uint8_t *start, const uint8_t *end);
/* `frame` describes the payload; the rest of it is filled in here. False when there is no room. */
bool rj_ip_send_segment(struct rj_tcp *tcp, uint64_t mac, const struct rj_tcp_header *header,
                        struct rj_tcp_link_frame *frame, bool control);
/* For a segment without text that nobody will try again. Without room it counts as a drop. */
bool rj_ip_send_once(struct rj_tcp *tcp, uint64_t mac, const struct rj_tcp_header *header);

/* arp.c */

enum rj_tcp_drop rj_arp_receive(struct rj_tcp *tcp, struct rj_slice wire);
/* 0 when there is no route. */
uint32_t rj_arp_next_hop(const struct rj_tcp *tcp, uint32_t ip);
/* Brings `tcb->mac` up to date with what is known. It asks nothing, since each answer would have
 * every connection look again, and without end once the neighbours outnumber the table. */
void rj_arp_follow(struct rj_tcp *tcp, struct rj_tcb *tcb);
/* Brings `tcb->mac` up to date, and asks the network if it is unknown, old or in `doubt`. */
void rj_arp_route(struct rj_tcp *tcp, struct rj_tcb *tcb, bool doubt);

/* icmp.c */

/* Sets `*packet` to NULL when it hands the packet on. */
enum rj_tcp_drop rj_icmp_receive(struct rj_tcp *tcp, const struct rj_ipv4 *datagram,
                                 uint64_t source_mac, struct rj_packet **packet);

/* table.c */

RJ_MUST_USE enum rj_err rj_tcb_table_init(struct rj_tcp *tcp);
void rj_tcb_table_fini(struct rj_tcp *tcp);
struct rj_tcb *rj_tcb_find(const struct rj_tcp *tcp, uint64_t flow);
/* A connection that is still CLOSED, or NULL when all are in use. It may end another. */
struct rj_tcb *rj_tcb_create(struct rj_tcp *tcp, uint64_t flow);
void rj_tcb_set_state(struct rj_tcp *tcp, struct rj_tcb *tcb, enum rj_tcb_state state);
/* Puts the connection last among those that give way to new ones, if it is one of them. */
void rj_tcb_requeue(struct rj_tcp *tcp, struct rj_tcb *tcb);
/* Ends the connection. Its stream, if it has one, gets an `ended` event with `err`. */
void rj_tcb_end(struct rj_tcp *tcp, struct rj_tcb *tcb, enum rj_err err);
/* Frees a connection that has ended, unless its user or a lent copy may still name it. */
void rj_tcb_free_if_unused(struct rj_tcp *tcp, struct rj_tcb *tcb);

/* handshake.c */

const struct rj_listen_options *rj_handshake_listener(const struct rj_tcp *tcp, uint16_t port);
/* For a segment of no connection. */
enum rj_tcp_drop rj_handshake_receive_stray(struct rj_tcp *tcp, struct rj_tcp_segment *segment);
/* For a segment in SYN_SENT. It may end the connection. */
enum rj_tcp_drop rj_handshake_receive_reply(struct rj_tcp *tcp, struct rj_tcb *tcb,
                                            const struct rj_tcp_segment *segment);
/* For an acceptable ACK in SYN_RECEIVED. It has ended the connection unless it drops nothing or
 * says RJ_DROP_BAD_ACK. */
enum rj_tcp_drop rj_handshake_complete(struct rj_tcp *tcp, struct rj_tcb *tcb,
                                       const struct rj_tcp_segment *segment);
RJ_MUST_USE enum rj_err rj_handshake_start(struct rj_tcp *tcp, uint64_t flow, struct rj_tcb **out);
/* False when the link has no room. */
bool rj_handshake_send_syn(struct rj_tcp *tcp, struct rj_tcb *tcb);

/* segment.c */

/* It may end the connection. */
enum rj_tcp_drop rj_tcb_receive_segment(struct rj_tcp *tcp, struct rj_tcb *tcb,
                                        struct rj_tcp_segment *segment);

/* receive.c */

/* Takes in the payload and FIN of an acceptable segment. */
enum rj_tcp_drop rj_tcb_receive_text(struct rj_tcp *tcp, struct rj_tcb *tcb,
                                     struct rj_tcp_segment *segment);
/* Hands over whatever was held and is now in order. */
void rj_tcb_deliver_held(struct rj_tcp *tcp, struct rj_tcb *tcb);
/* Tells the peer of the window, if it has grown by enough to be worth a segment. */
void rj_tcb_reopen_window(struct rj_tcp *tcp, struct rj_tcb *tcb);
/* Answers a segment whose text has come before. */
void rj_tcb_report_duplicate(struct rj_tcp *tcp, struct rj_tcb *tcb, struct rj_seq_range range);

/* reassembly.c */

/* An input with a copy of `bytes`, or NULL when the budget for copies is spent. It narrows the
 * connection's window until it is released, so that one stream cannot spend the budget of all. */
struct rj_input *rj_reassembly_lend(struct rj_tcp *tcp, struct rj_tcb *tcb, struct rj_slice bytes);
/* Keeps a copy of what is new in `bytes`. */
enum rj_tcp_drop rj_reassembly_hold(struct rj_tcp *tcp, struct rj_tcb *tcb, uint32_t seq,
                                    struct rj_slice bytes);
/* Hands the caller the input that starts at `tcb->rx.next`, or NULL. */
struct rj_input *rj_reassembly_take(struct rj_tcb *tcb);
void rj_reassembly_clear(struct rj_tcb *tcb);
/* Adds the SACK blocks that describe what is held. */
void rj_reassembly_describe(const struct rj_tcb *tcb, struct rj_tcp_header *header);

/* send.c */

/* Sends a bounded burst, and makes the connection ready again if more may follow. False when the
 * link ran out of room. */
bool rj_tcb_transmit(struct rj_tcp *tcp, struct rj_tcb *tcb);
/* At once, for the first few of a turn, and otherwise at its end. */
void rj_tcb_send_ack(struct rj_tcp *tcp, struct rj_tcb *tcb);
/* An old sequence number, which the peer must answer. */
void rj_tcb_send_nudge(struct rj_tcp *tcp, struct rj_tcb *tcb);
/* Sends a reset, and ends the connection. */
void rj_tcb_abort(struct rj_tcp *tcp, struct rj_tcb *tcb, enum rj_err err);
/* Answers a segment that no connection wants with a reset. */
void rj_tcp_refuse(struct rj_tcp *tcp, const struct rj_tcp_segment *segment);

/* ack.c */

/* For an acknowledgement from `una` to `next`. It may end the connection, and returns false then.
 */
bool rj_tcb_receive_ack(struct rj_tcp *tcp, struct rj_tcb *tcb,
                        const struct rj_tcp_segment *segment);
void rj_tcb_sample_rtt(struct rj_tcb *tcb, uint64_t rtt_ns);

/* recovery.c */

/* Follows an ACK that moved `una` by `acked_bytes`. A `repeat` told nothing but its SACK blocks. */
void rj_recovery_receive_ack(struct rj_tcp *tcp, struct rj_tcb *tcb,
                             const struct rj_tcp_header *header, uint32_t acked_bytes, bool repeat);
/* Sets the alarm that suits what is in flight or waiting. */
void rj_recovery_set_alarm(struct rj_tcp *tcp, struct rj_tcb *tcb);
/* The bytes thought to be in the network (RFC 6675). */
uint32_t rj_recovery_pipe_bytes(const struct rj_tcb *tcb);
/* The alarms of the same names. */
void rj_recovery_reorder(struct rj_tcp *tcp, struct rj_tcb *tcb);
void rj_recovery_probe(struct rj_tcp *tcp, struct rj_tcb *tcb);
void rj_recovery_timeout(struct rj_tcp *tcp, struct rj_tcb *tcb);
/* Has everything in flight sent again. */
void rj_recovery_restart(struct rj_tcp *tcp, struct rj_tcb *tcb);

/* timers.c */

/* Does what is due, and sets the timer again. It may end the connection. */
void rj_tcb_expire(struct rj_tcp *tcp, struct rj_tcb *tcb);

/* stream.c */

extern const struct rj_transport rj_tcp_stream_calls;

/* Delivers the events that a call of the user's left for the next step. */
void rj_tcb_do_chore(struct rj_tcp *tcp, struct rj_tcb *tcb);
