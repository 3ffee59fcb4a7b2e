/* Opens connections, in either direction, with SYN cookies when too many are half open. */
#include "dataplane/tcp/stack.h"

#define DEFAULT_MSS 536
#define MIN_MSS 128
#define DEFAULT_RECEIVE_BYTES (256 * RJ_KIB)
#define DEFAULT_FLIGHT_BYTES RJ_MIB
#define MIN_BUFFER_BYTES (4 * RJ_KIB)
#define MAX_BUFFER_BYTES (64 * RJ_MIB)
#define MIN_ROUTE_WAIT_NS (100 * RJ_NS_PER_US)
#define MAX_ROUTE_WAIT_NS (100 * RJ_NS_PER_MS)

const struct rj_listen_options *rj_handshake_listener(const struct rj_tcp *tcp, uint16_t port)
{
    for (unsigned i = 0; i < tcp->listener_count; i++) {
        if (tcp->listeners[i].address.port == port) {
            return &tcp->listeners[i];
        }
    }
    return NULL;
}

static uint16_t local_mss(const struct rj_tcp *tcp)
{
    return (uint16_t)(tcp->settings.interface.mtu - RJ_IPV4_HEADER_BYTES - RJ_TCP_HEADER_BYTES);
}

static uint32_t buffer_bytes(uint32_t wanted, uint64_t otherwise)
{
    return (uint32_t)rj_min(rj_max(wanted ? wanted : otherwise, MIN_BUFFER_BYTES),
                            MAX_BUFFER_BYTES);
}

/* Sets our side of the connection, with every option on offer. */
static void prepare(struct rj_tcb *tcb, struct rj_tcp_origin origin,
                    const struct rj_listen_options *options)
{
    tcb->timestamps = tcb->sack = tcb->scaling = true;
    tcb->timestamp_offset = origin.timestamp_offset;
    tcb->tx.una = origin.seq;
    tcb->tx.next = origin.seq + 1;
    tcb->tx.max_flight_bytes = buffer_bytes(options->send_buffer_bytes, DEFAULT_FLIGHT_BYTES);
    tcb->rx.buffer_bytes = buffer_bytes(options->receive_buffer_bytes, DEFAULT_RECEIVE_BYTES);
    while (tcb->rx.buffer_bytes >> tcb->rx.window_shift > UINT16_MAX) {
        tcb->rx.window_shift++;
    }
}

static uint16_t syn_window(const struct rj_tcb *tcb)
{
    return (uint16_t)rj_min(tcb->rx.buffer_bytes, UINT16_MAX);
}

static uint16_t offered_mss(const struct rj_tcp_offer *offer)
{
    return (uint16_t)rj_max(offer->mss ? offer->mss : DEFAULT_MSS, MIN_MSS);
}

/* Keeps the options that the peer's SYN has too. */
static void agree(const struct rj_tcp *tcp, struct rj_tcb *tcb, const struct rj_tcp_header *syn)
{
    tcb->timestamps = syn->timestamps;
    tcb->sack = syn->offer.sack;
    tcb->scaling = syn->offer.scaling;
    if (!tcb->scaling) {
        tcb->rx.window_shift = 0;
        tcb->rx.buffer_bytes = syn_window(tcb);
    }
    tcb->tx.window_shift = syn->offer.window_shift;
    tcb->tx.mss = (uint16_t)(rj_min(offered_mss(&syn->offer), local_mss(tcp)) -
                             (tcb->timestamps ? RJ_TCP_TIMESTAMP_BYTES : 0));
    tcb->rx.timestamp = syn->timestamp;
    tcb->rx.next = tcb->rx.acked = syn->seq + 1;
    tcb->rx.edge = tcb->rx.next + syn_window(tcb);
}

static struct rj_tcp_header syn_of(const struct rj_tcp *tcp, const struct rj_tcb *tcb)
{
    return (struct rj_tcp_header){
        .flow = tcb->flow,
        .seq = tcb->tx.una,
        .ack = tcb->rx.next,
        .flags = tcb->state == RJ_TCB_SYN_SENT ? RJ_SYN : RJ_SYN | RJ_ACK,
        .window = syn_window(tcb),
        .timestamps = tcb->timestamps,
        .timestamp = tcp->now_ms + tcb->timestamp_offset,
        .echo = tcb->rx.timestamp,
        .offer = {local_mss(tcp), tcb->sack, tcb->scaling, tcb->rx.window_shift},
    };
}

bool rj_handshake_send_syn(struct rj_tcp *tcp, struct rj_tcb *tcb)
{
    struct rj_tcp_header syn = syn_of(tcp, tcb);

    if (tcb->state == RJ_TCB_SYN_SENT) {
        rj_arp_route(tcp, tcb, tcb->tx.retries > 0);
    }
    if (tcb->mac == 0) {
        /* The answer may reach another core, so look for it, less and less often. */
        if (tcb->tx.probes++ == 0) {
            tcb->tx.progress_ns = tcp->now_ns;
        }
        uint64_t waited_ns = tcp->now_ns - tcb->tx.progress_ns;
        uint64_t wait_ns = rj_min(rj_max(waited_ns, MIN_ROUTE_WAIT_NS), MAX_ROUTE_WAIT_NS);
        rj_tcb_set_alarm(tcp, tcb, RJ_ALARM_ROUTE, tcp->now_ns + wait_ns);
    } else if (!rj_ip_send_segment(tcp, tcb->mac, &syn, &(struct rj_tcp_link_frame){0}, false)) {
        return false;
    } else if (tcb->tx.alarm == RJ_ALARM_HANDSHAKE) {
        tcb->tx.timed_ns = RJ_NEVER; /* The peer's repeated SYN asked for this one. */
    } else {
        tcb->tx.timed_ns = tcb->tx.retries == 0 ? tcp->now_ns : RJ_NEVER;
        rj_tcb_set_alarm(tcp, tcb, RJ_ALARM_HANDSHAKE,
                         tcp->now_ns + (RJ_TCP_INITIAL_RTO_NS << tcb->tx.retries));
    }
    tcb->tx.syn_due = false;
    return true;
}

static void queue_syn(struct rj_tcp *tcp, struct rj_tcb *tcb, enum rj_tcb_state state)
{
    rj_tcb_set_state(tcp, tcb, state);
    tcb->tx.syn_due = true;
    rj_tcb_make_ready(tcp, tcb);
}

enum rj_err rj_handshake_start(struct rj_tcp *tcp, uint64_t flow, struct rj_tcb **out)
{
    struct rj_tcb *tcb = rj_tcb_create(tcp, flow);
    if (tcb == NULL) {
        return RJ_ERR_FULL;
    }
    prepare(tcb, rj_tcp_secret_origin(tcp->secret, flow, tcp->now_ns),
            &(struct rj_listen_options){0});
    queue_syn(tcp, tcb, RJ_TCB_SYN_SENT);
    *out = tcb;
    return RJ_OK;
}

static void establish(struct rj_tcp *tcp, struct rj_tcb *tcb, const struct rj_tcp_header *header)
{
    struct rj_tcb_sender *tx = &tcb->tx;

    rj_tcb_set_state(tcp, tcb, RJ_TCB_ESTABLISHED);
    tcb->heard_ns = tcp->now_ns;
    tx->una = tx->lost_end = tx->resend_next = tx->next;
    tx->window = (uint32_t)header->window << (header->flags & RJ_SYN ? 0 : tx->window_shift);
    tx->max_window = tx->window;
    tx->window_seq = header->seq;
    tx->syn_due = false;
    tx->retries = tx->probes = 0;
    if (tx->timed_ns != RJ_NEVER) {
        rj_tcb_sample_rtt(tcb, tcp->now_ns - tx->timed_ns);
        tx->timed_ns = RJ_NEVER;
    }
    rj_cubic_init(&tx->cubic, tx->mss);
    rj_tcb_set_alarm(tcp, tcb, RJ_ALARM_NONE, RJ_NEVER);
    rj_tcb_wake_by(tcp, tcb, tcp->now_ns + RJ_TCP_IDLE_NS);
}

static void finish_connecting(struct rj_tcp *tcp, struct rj_tcb *tcb,
                              const struct rj_tcp_header *header)
{
    establish(tcp, tcb, header);
    rj_tcb_ack_this_turn(tcp, tcb);
    rj_tcp_count(tcp, RJ_TCP_CONNECTED);
    if (tcb->stream != NULL && tcp->settings.events->connected != NULL) {
        tcp->settings.events->connected(tcb->stream);
    }
}

enum rj_tcp_drop rj_handshake_complete(struct rj_tcp *tcp, struct rj_tcb *tcb,
                                       const struct rj_tcp_segment *segment)
{
    if (segment->header.ack != tcb->tx.next) {
        rj_tcp_refuse(tcp, segment);
        return RJ_DROP_BAD_ACK;
    }
    if (tcb->stream != NULL) {
        finish_connecting(tcp, tcb, &segment->header);
        return RJ_DROP_NONE;
    }
    uint16_t port = rj_flow_local_port(tcb->flow);
    const struct rj_listen_options *listener = rj_handshake_listener(tcp, port);
    if (listener == NULL) {
        rj_tcb_abort(tcp, tcb, RJ_ERR_CLOSED);
        return RJ_DROP_NO_CONNECTION;
    }
    establish(tcp, tcb, &segment->header);
    rj_tcp_count(tcp, RJ_TCP_ACCEPTED);

    struct rj_incoming incoming = {
        .handle = (uintptr_t)(tcb - tcp->tcbs),
        .listener = listener->listener,
        .local = rj_address_of_ipv4(tcp->settings.interface.ip, port),
        .remote = rj_address_of_ipv4(rj_flow_remote_ip(tcb->flow), rj_flow_remote_port(tcb->flow)),
    };
    tcb->offered = true;
    tcp->settings.events->incoming(tcp->settings.context, &incoming);
    return RJ_DROP_NONE;
}

enum rj_tcp_drop rj_handshake_receive_reply(struct rj_tcp *tcp, struct rj_tcb *tcb,
                                            const struct rj_tcp_segment *segment)
{
    const struct rj_tcp_header *header = &segment->header;
    bool acks = header->flags & RJ_ACK;

    if (acks && header->ack != tcb->tx.next) {
        rj_tcp_refuse(tcp, segment);
        return RJ_DROP_BAD_ACK;
    }
    if (header->flags & RJ_RST) {
        if (!acks) {
            return RJ_DROP_INEXACT_RESET;
        }
        rj_tcp_count(tcp, RJ_TCP_RESETS_IN);
        rj_tcb_end(tcp, tcb, RJ_ERR_CLOSED);
        return RJ_DROP_NONE;
    }
    if (!(header->flags & RJ_SYN)) {
        return RJ_DROP_OUT_OF_WINDOW;
    }
    /* Text on a SYN is not acknowledged, so the peer sends it again. */
    agree(tcp, tcb, header);
    if (tcb->mac == 0) {
        tcb->mac = segment->source_mac;
    }
    if (acks) {
        finish_connecting(tcp, tcb, header);
    } else {
        queue_syn(tcp, tcb, RJ_TCB_SYN_RECEIVED); /* Both ends are connecting. */
    }
    return RJ_DROP_NONE;
}

/* Fills in a connection as the answer to `syn` leaves it. */
static void answer(struct rj_tcp *tcp, struct rj_tcb *tcb, const struct rj_tcp_header *syn,
                   const struct rj_listen_options *listener, const uint32_t *cookie)
{
    struct rj_tcp_origin origin = rj_tcp_secret_origin(tcp->secret, syn->flow, tcp->now_ns);
    if (cookie != NULL) {
        origin.seq = *cookie;
    }
    prepare(tcb, origin, listener);
    agree(tcp, tcb, syn);
}

static void send_cookie(struct rj_tcp *tcp, const struct rj_tcp_segment *segment,
                        const struct rj_listen_options *listener)
{
    const struct rj_tcp_header *syn = &segment->header;
    struct rj_tcp_offer offer = syn->offer;
    offer.mss = offered_mss(&offer);
    uint32_t cookie = rj_tcp_cookie_make(tcp->secret, syn->flow, syn->seq, &offer, tcp->now_ns);

    struct rj_tcb forgotten = {.flow = syn->flow};
    answer(tcp, &forgotten, syn, listener, &cookie);
    struct rj_tcp_header reply = syn_of(tcp, &forgotten);
    if (rj_ip_send_once(tcp, segment->source_mac, &reply)) {
        tcp->cookies_until_ns = tcp->now_ns + 2 * RJ_COOKIE_EPOCH_NS;
        rj_tcp_count(tcp, RJ_TCP_COOKIES_SENT);
    }
}

/* Opens a connection for the segment, as if `syn` had just been answered. */
static enum rj_tcp_drop admit(struct rj_tcp *tcp, struct rj_tcp_segment *segment,
                              const struct rj_tcp_header *syn,
                              const struct rj_listen_options *listener, const uint32_t *cookie)
{
    struct rj_tcb *tcb = rj_tcb_create(tcp, syn->flow);
    if (tcb == NULL) {
        rj_tcp_refuse(tcp, segment);
        return RJ_DROP_TOO_MANY_CONNECTIONS;
    }
    tcb->mac = segment->source_mac;
    answer(tcp, tcb, syn, listener, cookie);
    queue_syn(tcp, tcb, RJ_TCB_SYN_RECEIVED);
    return cookie != NULL ? rj_tcb_receive_segment(tcp, tcb, segment) : RJ_DROP_NONE;
}

static enum rj_tcp_drop redeem_cookie(struct rj_tcp *tcp, struct rj_tcp_segment *segment,
                                      const struct rj_listen_options *listener)
{
    struct rj_tcp_header syn = segment->header;
    uint32_t cookie = syn.ack - 1;
    syn.seq--;

    if (rj_tcp_cookie_check(tcp->secret, syn.flow, syn.seq, cookie, tcp->now_ns, &syn.offer)) {
        return admit(tcp, segment, &syn, listener, &cookie);
    }
    /* No reset: this segment may have overtaken the one that the cookie fits. */
    return RJ_DROP_BAD_COOKIE;
}

enum rj_tcp_drop rj_handshake_receive_stray(struct rj_tcp *tcp, struct rj_tcp_segment *segment)
{
    const struct rj_tcp_header *header = &segment->header;
    const struct rj_listen_options *listener =
        rj_handshake_listener(tcp, rj_flow_local_port(header->flow));

    if (listener != NULL && (header->flags & ~RJ_PSH) == RJ_SYN) {
        if (tcp->half_open.count < tcp->settings.max_half_open) {
            return admit(tcp, segment, header, listener, NULL);
        }
        send_cookie(tcp, segment, listener);
        return RJ_DROP_NONE;
    }
    if (listener != NULL && (header->flags & (RJ_SYN | RJ_RST | RJ_ACK)) == RJ_ACK &&
        tcp->now_ns < tcp->cookies_until_ns) {
        return redeem_cookie(tcp, segment, listener);
    }
    if (listener == NULL || header->flags & RJ_ACK) {
        rj_tcp_refuse(tcp, segment);
    }
    return RJ_DROP_NO_CONNECTION;
}
