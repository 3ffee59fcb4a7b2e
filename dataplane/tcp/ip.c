/* Ethernet and IPv4: finds who wants a frame, and wraps what leaves. Fragments are not reassembled,
 * since TCP peers discover the path's MTU and send none. */
#include <netinet/in.h>

#include "dataplane/tcp/checksum.h"
#include "dataplane/tcp/stack.h"

bool rj_ip_is_host(const struct rj_tcp_interface *interface, uint32_t ip)
{
    uint32_t network = ip >> 24;
    /* Subnets of one or two addresses have no broadcast (RFC 3021). */
    bool broadcast = ~interface->netmask > 1 && ip == (interface->ip | ~interface->netmask);
    return network != 0 && network != IN_LOOPBACKNET && !IN_MULTICAST(ip) &&
           ip != INADDR_BROADCAST && !broadcast;
}

bool rj_ip_is_peer(const struct rj_tcp *tcp, uint32_t ip)
{
    return rj_ip_is_host(&tcp->settings.interface, ip) && ip != tcp->settings.interface.ip;
}

bool rj_ip_owns(struct rj_tcp *tcp, uint64_t flow)
{
    struct rj_tcp_link *link = tcp->settings.link;
    return link->owns == NULL || link->owns(link, flow);
}

static enum rj_tcp_drop receive_tcp(struct rj_tcp *tcp, const struct rj_ipv4 *datagram,
                                    struct rj_tcp_segment *segment)
{
    enum rj_tcp_drop drop = rj_tcp_header_decode(datagram, &segment->header, &segment->payload);
    if (drop != RJ_DROP_NONE) {
        return drop;
    }
    uint64_t flow = segment->header.flow;
    struct rj_tcb *tcb = rj_tcb_find(tcp, flow);
    if (tcb == NULL && !rj_ip_owns(tcp, flow)) {
        tcp->settings.link->steer(tcp->settings.link, segment->packet, flow);
        segment->packet = NULL;
        return RJ_DROP_NONE;
    }
    if (!segment->packet->verified &&
        rj_tcp_checksum(datagram->source, datagram->destination, datagram->payload) != 0) {
        return RJ_DROP_BAD_CHECKSUM;
    }
    if (RJ_LIKELY(tcb != NULL)) {
        return rj_tcb_receive_segment(tcp, tcb, segment);
    }
    return rj_ip_is_peer(tcp, datagram->source) ? rj_handshake_receive_stray(tcp, segment)
                                                : RJ_DROP_BAD_SOURCE;
}

static enum rj_tcp_drop receive_ipv4(struct rj_tcp *tcp, struct rj_slice wire,
                                     struct rj_tcp_segment *segment)
{
    struct rj_ipv4 datagram;
    enum rj_tcp_drop drop = rj_ipv4_decode(wire, &datagram);
    if (drop != RJ_DROP_NONE) {
        return drop;
    }
    if (!segment->packet->verified && rj_ip_checksum(datagram.header) != 0) {
        return RJ_DROP_BAD_CHECKSUM;
    }
    if (datagram.destination != tcp->settings.interface.ip) {
        return RJ_DROP_NOT_FOR_US;
    }
    switch (datagram.protocol) {
    case IPPROTO_TCP:
        return receive_tcp(tcp, &datagram, segment);
    case IPPROTO_ICMP:
        return rj_icmp_receive(tcp, &datagram, segment->source_mac, &segment->packet);
    default:
        return RJ_DROP_OTHER_PROTOCOL;
    }
}

static enum rj_tcp_drop receive_frame(struct rj_tcp *tcp, struct rj_tcp_segment *segment)
{
    const struct rj_tcp_interface *interface = &tcp->settings.interface;
    const struct rj_input *input = &segment->packet->input;
    struct rj_ethernet ethernet;

    enum rj_tcp_drop drop = rj_ethernet_decode(rj_slice_of(input->data, input->bytes), &ethernet);
    if (drop != RJ_DROP_NONE) {
        return drop;
    }
    if (ethernet.vlan != interface->vlan) {
        return RJ_DROP_OTHER_VLAN;
    }
    bool arp = ethernet.type == RJ_ETHERTYPE_ARP;
    if (ethernet.destination != interface->mac &&
        !(arp && ethernet.destination == RJ_MAC_BROADCAST)) {
        return RJ_DROP_NOT_FOR_US;
    }
    if (ethernet.source == 0 || ethernet.source & RJ_MAC_GROUP_BIT) {
        return RJ_DROP_BAD_SOURCE;
    }
    if (ethernet.type == RJ_ETHERTYPE_IPV4) {
        segment->source_mac = ethernet.source;
        return receive_ipv4(tcp, ethernet.payload, segment);
    }
    return arp ? rj_arp_receive(tcp, ethernet.payload) : RJ_DROP_OTHER_PROTOCOL;
}

void rj_ip_receive(struct rj_tcp *tcp, struct rj_packet *packet)
{
    struct rj_tcp_segment segment;
    segment.packet = packet;

    enum rj_tcp_drop drop = receive_frame(tcp, &segment);
    if (drop != RJ_DROP_NONE) {
        rj_counter_add(&tcp->settings.counters->drops[drop], 1);
    }
    if (segment.packet != NULL) {
        rj_input_release(&packet->input);
    }
}

static inline uint8_t *open_frame(struct rj_tcp *tcp, uint64_t mac, uint16_t type, bool control,
                                  uint8_t **start)
{
    const struct rj_tcp_interface *interface = &tcp->settings.interface;

    *start = tcp->settings.link->open(tcp->settings.link, control);
    if (*start == NULL) {
        return NULL;
    }
    rj_tcp_count(tcp, RJ_TCP_FRAMES_OUT);
    struct rj_ethernet ethernet = {
        .destination = mac, .source = interface->mac, .vlan = interface->vlan, .type = type};
    return rj_ethernet_encode(*start, &ethernet);
}

uint8_t *rj_ip_open_frame(struct rj_tcp *tcp, uint64_t mac, uint16_t type, uint8_t **start)
{
    uint8_t *at = open_frame(tcp, mac, type, true, start);
    rj_counter_add(&tcp->settings.counters->drops[RJ_DROP_TRANSMIT_FULL], at == NULL);
    return at;
}

void rj_ip_send_frame(struct rj_tcp *tcp, const uint8_t *start, const uint8_t *end)
{
    struct rj_tcp_link_frame frame = {.written_bytes = (uint16_t)(end - start)};
    tcp->settings.link->send(tcp->settings.link, &frame);
}

bool rj_ip_send_segment(struct rj_tcp *tcp, uint64_t mac, const struct rj_tcp_header *header,
                        struct rj_tcp_link_frame *frame, bool control)
{
    uint8_t *start;
    uint8_t *datagram = open_frame(tcp, mac, RJ_ETHERTYPE_IPV4, control, &start);
    if (datagram == NULL) {
        return false;
    }
    uint8_t *segment = datagram + RJ_IPV4_HEADER_BYTES;
    uint8_t *end = rj_tcp_header_encode(segment, header);
    rj_ipv4_encode(datagram, tcp->settings.interface.ip, rj_flow_remote_ip(header->flow),
                   IPPROTO_TCP, (size_t)(end - segment) + frame->payload_bytes);
    frame->written_bytes = (uint16_t)(end - start);
    frame->ip_offset = (uint16_t)(datagram - start);
    tcp->settings.link->send(tcp->settings.link, frame);
    return true;
}

bool rj_ip_send_once(struct rj_tcp *tcp, uint64_t mac, const struct rj_tcp_header *header)
{
    bool sent = rj_ip_send_segment(tcp, mac, header, &(struct rj_tcp_link_frame){0}, true);
    rj_counter_add(&tcp->settings.counters->drops[RJ_DROP_TRANSMIT_FULL], !sent);
    return sent;
}
