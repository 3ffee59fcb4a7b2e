/* Turns what a connection has to say into segments. Nothing waits for more output, as with Nagle's
 * algorithm, because a turn has already gathered what there is. */
#include "dataplane/tcp/stack.h"

/* What one connection sends before the others get their turn. */
#define BURST_BYTES (64 * RJ_KIB)
/* With the one that ends the turn, enough to survive a loss and to make three duplicates. */
#define PROMPT_ACKS_PER_TURN 2

static inline struct rj_tcp_header header_of(const struct rj_tcp *tcp, const struct rj_tcb *tcb,
                                             uint32_t seq, uint8_t flags)
{
    return (struct rj_tcp_header){
        .flow = tcb->flow,
        .seq = seq,
        .ack = tcb->rx.next,
        .flags = flags,
        .window = (uint16_t)(rj_tcb_window_bytes(tcb) >> tcb->rx.window_shift),
        .timestamps = tcb->timestamps,
        .timestamp = tcp->now_ms + tcb->timestamp_offset,
        .echo = tcb->rx.timestamp,
    };
}

/* Every segment acknowledges. What finds no room in the link is not lost, but tried again. */
static inline bool emit(struct rj_tcp *tcp, struct rj_tcb *tcb, const struct rj_tcp_header *header,
                        struct rj_tcp_link_frame *frame)
{
    struct rj_tcb_receiver *rx = &tcb->rx;

    if (RJ_UNLIKELY(tcb->route_generation != rj_neighbours_generation(tcp->settings.neighbours))) {
        rj_arp_follow(tcp, tcb);
    }
    if (!rj_ip_send_segment(tcp, tcb->mac, header, frame, frame->payload_bytes == 0)) {
        return false;
    }
    rx->edge = rj_seq_max(rx->edge, rx->next + ((uint32_t)header->window << rx->window_shift));
    rx->acked = rx->next;
    rx->unacked_segments = 0;
    rx->ack_due = false;
    rx->ack_ns = RJ_NEVER;
    return true;
}

/* Only these carry SACK blocks, so every segment of text has room for a whole MSS. */
static bool emit_ack(struct rj_tcp *tcp, struct rj_tcb *tcb)
{
    struct rj_tcp_header header = header_of(tcp, tcb, tcb->tx.next, RJ_ACK);
    if (tcb->rx.duplicate_due) {
        header.sacks[header.sack_count++] = tcb->duplicate;
    }
    if (tcb->rx.holding && tcb->sack) {
        rj_reassembly_describe(tcb, &header);
    }
    if (!emit(tcp, tcb, &header, &(struct rj_tcp_link_frame){0})) {
        return false;
    }
    tcb->rx.duplicate_due = false;
    return true;
}

void rj_tcb_send_ack(struct rj_tcp *tcp, struct rj_tcb *tcb)
{
    rj_tcb_ack_this_turn(tcp, tcb);
    if (tcb->rx.prompt_acks < PROMPT_ACKS_PER_TURN) {
        tcb->rx.prompt_acks += emit_ack(tcp, tcb);
    }
}

void rj_tcb_send_nudge(struct rj_tcp *tcp, struct rj_tcb *tcb)
{
    /* The peer drops it unread, so it must not pass for an acknowledgement. */
    struct rj_tcp_header header = header_of(tcp, tcb, tcb->tx.una - 1, RJ_ACK);
    header.ack = tcb->rx.acked;
    header.window =
        (uint16_t)rj_min((tcb->rx.edge - header.ack) >> tcb->rx.window_shift, UINT16_MAX);
    (void)rj_ip_send_once(tcp, tcb->mac, &header);
}

void rj_tcb_abort(struct rj_tcp *tcp, struct rj_tcb *tcb, enum rj_err err)
{
    struct rj_tcp_header header = header_of(tcp, tcb, tcb->tx.next, RJ_RST | RJ_ACK);
    if (tcb->state != RJ_TCB_SYN_SENT && rj_ip_send_once(tcp, tcb->mac, &header)) {
        rj_tcp_count(tcp, RJ_TCP_RESETS_OUT);
    }
    rj_tcb_end(tcp, tcb, err);
}

void rj_tcp_refuse(struct rj_tcp *tcp, const struct rj_tcp_segment *segment)
{
    struct rj_tcp_header reset = {.flow = segment->header.flow, .flags = RJ_RST};

    if (segment->header.flags & RJ_RST) {
        return;
    }
    if (segment->header.flags & RJ_ACK) {
        reset.seq = segment->header.ack;
    } else {
        reset.flags |= RJ_ACK;
        reset.ack = rj_tcp_segment_end(segment);
    }
    if (rj_ip_send_once(tcp, segment->source_mac, &reset)) {
        rj_tcp_count(tcp, RJ_TCP_RESETS_OUT);
    }
}

static struct rj_output_cursor cursor_at(const struct rj_tcb *tcb, uint32_t seq)
{
    return (struct rj_output_cursor){tcb->tx.output->first, seq - tcb->tx.una};
}

/* Sends `count` sequence numbers from `seq`, where `cur` stands. One past the output is the FIN. */
static inline bool emit_text(struct rj_tcp *tcp, struct rj_tcb *tcb, uint32_t seq, uint32_t count,
                             struct rj_output_cursor *cur)
{
    size_t left = tcb->tx.output->bytes - (seq - tcb->tx.una);
    uint8_t flags = RJ_ACK | (count >= left ? RJ_PSH : 0) | (count > left ? RJ_FIN : 0);
    struct rj_tcp_header header = header_of(tcp, tcb, seq, flags);
    struct rj_tcp_link_frame frame = {
        .payload_bytes = (uint32_t)rj_min(count, left), .mss = tcb->tx.mss, .payload = cur};
    return emit(tcp, tcb, &header, &frame);
}

static bool resend(struct rj_tcp *tcp, struct rj_tcb *tcb, uint32_t seq, uint32_t count)
{
    struct rj_output_cursor cur = cursor_at(tcb, seq);
    if (!emit_text(tcp, tcb, seq, count, &cur)) {
        return false;
    }
    tcb->tx.timed_ns = RJ_NEVER; /* Karn's rule. */
    rj_tcp_count(tcp, RJ_TCP_RETRANSMITS);
    return true;
}

static bool send_probe(struct rj_tcp *tcp, struct rj_tcb *tcb)
{
    uint32_t count = (uint32_t)rj_min(rj_tcb_flight_bytes(tcb), tcb->tx.mss);
    if (count > 0 && !resend(tcp, tcb, tcb->tx.next - count, count)) {
        return false;
    }
    tcb->tx.probe_due = false;
    return true;
}

static bool send_lost(struct rj_tcp *tcp, struct rj_tcb *tcb)
{
    struct rj_tcb_sender *tx = &tcb->tx;
    uint32_t pipe = rj_recovery_pipe_bytes(tcb);

    for (;;) {
        struct rj_seq_range lost = {tx->resend_next, tx->lost_end};
        if (!rj_seq_set_first_gap(&tcb->sacked, &lost)) {
            tx->resend_next = tx->lost_end;
            return true;
        }
        uint32_t count = (uint32_t)rj_min(lost.end - lost.start, tx->mss);
        if (!tx->resend_due && pipe + count > tx->cubic.window) {
            tx->window_limited = true;
            return true;
        }
        if (!resend(tcp, tcb, lost.start, count)) {
            return false;
        }
        tx->resend_due = false;
        tx->resend_next = lost.start + count;
        tx->resend_fence = tx->next;
        pipe += count;
    }
}

static uint32_t room_in(uint64_t window, uint32_t used)
{
    return window > used ? (uint32_t)(window - used) : 0;
}

/* How much that is new may leave now. */
static uint32_t allowance(struct rj_tcb *tcb, size_t unsent)
{
    struct rj_tcb_sender *tx = &tcb->tx;
    RJ_ASSERT(tx->mss > 0);
    uint32_t flight = rj_tcb_flight_bytes(tcb);
    uint32_t peer_room = room_in(rj_min(tx->window, tx->max_flight_bytes), flight);
    uint32_t path_room = room_in(tx->cubic.window, rj_recovery_pipe_bytes(tcb));
    uint32_t room = (uint32_t)rj_min(peer_room, path_room);

    tx->window_limited = path_room < rj_min(unsent, peer_room);
    if (unsent <= room + (size_t)rj_tcb_is_finishing(tcb)) { /* A FIN needs no room. */
        return (uint32_t)unsent;
    }
    /* Slivers of a window are left until it has grown, if an ACK is coming that may grow it. */
    return room >= tx->mss || flight > 0 ? room - room % tx->mss : room;
}

static bool send_new(struct rj_tcp *tcp, struct rj_tcb *tcb, size_t unsent)
{
    struct rj_tcb_sender *tx = &tcb->tx;
    /* Intel's 700 series and its virtual functions refuse to cut segments any smaller. */
    const uint32_t min_offload_mss = 256;
    uint32_t offload_bytes = tx->mss >= min_offload_mss ? tcp->settings.link->max_offload_bytes : 0;
    uint32_t most = offload_bytes > tx->mss ? offload_bytes - offload_bytes % tx->mss : tx->mss;
    struct rj_output_cursor cur = cursor_at(tcb, tx->next);
    uint32_t first = tx->next;

    if (tx->una == tx->next && tcp->now_ns - tx->progress_ns > tx->rto_ns) {
        rj_cubic_restart(&tx->cubic, RJ_INITIAL_WINDOW_SEGMENTS,
                         tx->mss); /* After an idle spell. */
    }
    for (uint32_t left = allowance(tcb, unsent); left > 0;) {
        if (tx->next - first >= BURST_BYTES) {
            rj_tcb_make_ready(tcp, tcb);
            break;
        }
        uint32_t count = (uint32_t)rj_min(left, most);
        if (!emit_text(tcp, tcb, tx->next, count, &cur)) {
            return false;
        }
        if (tx->una == tx->next) {
            tx->progress_ns = tcp->now_ns;
            tx->probes = 0;
        }
        tx->next += count;
        left -= count;
        if (tx->timed_ns == RJ_NEVER) {
            tx->timed_ns = tcp->now_ns;
            tx->timed_end = tx->next;
        }
    }
    return true;
}

static bool send_text(struct rj_tcp *tcp, struct rj_tcb *tcb)
{
    struct rj_tcb_sender *tx = &tcb->tx;

    if (RJ_UNLIKELY(tx->probe_due) && !send_probe(tcp, tcb)) {
        return false;
    }
    if (RJ_UNLIKELY(tx->resend_next != tx->lost_end) && !send_lost(tcp, tcb)) {
        return false;
    }
    size_t unsent = rj_tcb_unsent_bytes(tcb);
    return unsent == 0 || tx->resend_next != tx->lost_end || send_new(tcp, tcb, unsent);
}

bool rj_tcb_transmit(struct rj_tcp *tcp, struct rj_tcb *tcb)
{
    struct rj_tcb_receiver *rx = &tcb->rx;

    rx->prompt_acks = 0;
    if (RJ_UNLIKELY(tcb->state < RJ_TCB_ESTABLISHED)) {
        return !tcb->tx.syn_due || rj_handshake_send_syn(tcp, tcb);
    }
    if (RJ_UNLIKELY(rx->duplicate_due || (rx->holding && rx->ack_due)) && !emit_ack(tcp, tcb)) {
        return false;
    }
    uint32_t next = tcb->tx.next;
    bool had_room = send_text(tcp, tcb);
    if (tcb->tx.next != next || tcb->tx.alarm == RJ_ALARM_NONE) {
        rj_recovery_set_alarm(tcp, tcb);
    }
    return (!rx->ack_due || emit_ack(tcp, tcb)) && had_room;
}
