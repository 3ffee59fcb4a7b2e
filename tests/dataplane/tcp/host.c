#include "tests/dataplane/tcp/host.h"

#include <limits.h>
#include <netinet/in.h>
#include <stdlib.h>

#include "codec/base/assert.h"
#include "dataplane/tcp/checksum.h"

static void recycle(struct rj_input *input)
{
    frame_free(RJ_CONTAINER_OF(input, struct frame, packet.input));
}

struct frame *frame_of(const uint8_t *data, size_t bytes)
{
    struct frame *frame = malloc(sizeof *frame);
    uint8_t *copy = malloc(rj_max(bytes, 1));
    RJ_ASSERT(frame != NULL && copy != NULL);
    memcpy(copy, data, bytes);
    *frame = (struct frame){
        .packet.input = {.data = copy, .bytes = (uint32_t)bytes, .holders = 1, .recycle = recycle},
        .bytes = bytes,
        .data = copy,
    };
    return frame;
}

void frame_free(struct frame *frame)
{
    free(frame->data);
    free(frame);
}

void frames_clear(struct frames *frames)
{
    struct frame *frame = TAILQ_FIRST(frames);
    while (frame != NULL) {
        struct frame *next = TAILQ_NEXT(frame, link);
        frame_free(frame);
        frame = next;
    }
    TAILQ_INIT(frames);
}

bool frame_parse(const struct frame *frame, struct parsed *out)
{
    struct rj_ipv4 *datagram = &out->datagram;
    if (rj_ethernet_decode(rj_slice_of(frame->data, frame->bytes), &out->ethernet) ||
        out->ethernet.type != RJ_ETHERTYPE_IPV4 ||
        rj_ipv4_decode(out->ethernet.payload, datagram) || datagram->protocol != IPPROTO_TCP ||
        rj_tcp_header_decode(datagram, &out->header, &out->payload)) {
        return false;
    }
    RJ_ASSERT(rj_ip_checksum(datagram->header) == 0);
    RJ_ASSERT(rj_tcp_checksum(datagram->source, datagram->destination, datagram->payload) == 0);
    return true;
}

struct frame *frame_build(const struct parsed *parsed)
{
    uint8_t data[MAX_FRAME_BYTES];
    struct rj_tcp_header header = parsed->header;
    header.flow = rj_flow_of(parsed->datagram.destination, rj_flow_local_port(header.flow),
                             rj_flow_remote_port(header.flow));

    uint8_t *datagram = rj_ethernet_encode(data, &parsed->ethernet);
    uint8_t *end = rj_tcp_header_encode(datagram + RJ_IPV4_HEADER_BYTES, &header);
    if (parsed->payload.len > 0) {
        end = mempcpy(end, parsed->payload.data, parsed->payload.len);
    }
    rj_ipv4_encode(datagram, parsed->datagram.source, parsed->datagram.destination, IPPROTO_TCP,
                   (size_t)(end - datagram) - RJ_IPV4_HEADER_BYTES);
    rj_tcp_checksum_fill(datagram);
    return frame_of(data, (size_t)(end - data));
}

static uint8_t *open_frame(struct rj_tcp_link *link, bool control)
{
    struct host *host = RJ_CONTAINER_OF(link, struct host, link);
    (void)control;
    return host->room > 0 ? host->opened : NULL;
}

static void send_frame(struct rj_tcp_link *link, const struct rj_tcp_link_frame *frame)
{
    struct host *host = RJ_CONTAINER_OF(link, struct host, link);
    size_t bytes = frame->written_bytes + frame->payload_bytes;

    RJ_ASSERT(bytes <= (size_t)host->mtu +
                           (frame->ip_offset ? frame->ip_offset : RJ_MAX_ETHERNET_HEADER_BYTES));
    rj_output_cursor_read(frame->payload, host->opened + frame->written_bytes,
                          frame->payload_bytes);
    if (frame->ip_offset != 0) {
        rj_tcp_checksum_fill(host->opened + frame->ip_offset);
    }
    struct frame *sent = frame_of(host->opened, bytes);
    TAILQ_INSERT_TAIL(&host->outbox, sent, link);
    host->room--;
}

struct rj_tcp_settings host_settings(uint32_t ip)
{
    return (struct rj_tcp_settings){
        .interface = {MAC_OF(ip), ip, 0xffffff00, GATEWAY_IP, 1500, 0},
        .max_connections = 16,
        .max_half_open = 8,
        .copy_bytes = 8 * RJ_MIB,
        .key = {(uint8_t)ip},
    };
}

struct host *host_create(struct rj_tcp_settings settings)
{
    struct host *host = aligned_alloc(RJ_CACHE_LINE_BYTES, sizeof *host);
    RJ_ASSERT(host != NULL);
    memset(host, 0, sizeof *host);
    host->link = (struct rj_tcp_link){.open = open_frame, .send = send_frame};
    host->now_ns = 1000 * RJ_NS_PER_S;
    host->mtu = settings.interface.mtu;
    host->room = UINT_MAX;
    TAILQ_INIT(&host->outbox);
    rj_neighbours_init(&host->neighbours);
    app_init(&host->app, &host->stack.transport);

    settings.link = &host->link;
    settings.neighbours = &host->neighbours;
    settings.counters = &host->counters;
    settings.events = &app_events;
    settings.context = &host->app;
    enum rj_err err = rj_tcp_create(&settings, &host->stack);
    RJ_ASSERT(err == RJ_OK);
    host_turn(host, NULL);
    return host;
}

void host_destroy(struct host *host)
{
    app_release_hoard(&host->app);
    app_close_all(&host->app);
    while (host->app.open > 0) {
        host_turn(host, NULL);
    }
    rj_tcp_destroy(host->stack.tcp);
    RJ_ASSERT(figure_of(host, CONNECTIONS) == 0);
    app_fini(&host->app);
    frames_clear(&host->outbox);
    rj_neighbours_fini(&host->neighbours);
    free(host);
}

void host_listen(struct host *host, uint32_t buffer_bytes)
{
    struct rj_listen_options options = {.listener = 7,
                                        .address = rj_address_of_ipv4(0, HOST_PORT),
                                        .receive_buffer_bytes = buffer_bytes};
    enum rj_err err = host->stack.transport.listen(&host->stack.transport, &options);
    RJ_ASSERT(err == RJ_OK);
}

void host_turn(struct host *host, struct frame *frame)
{
    struct rj_packet *packet = frame != NULL ? &frame->packet : NULL;
    (void)rj_tcp_step(host->stack.tcp, &packet, frame != NULL, host->now_ns);
    rj_tcp_transmit(host->stack.tcp);
}

void host_wait(struct host *host, uint64_t span_ns)
{
    uint64_t end_ns = host->now_ns + span_ns;
    uint64_t deadline_ns;
    while ((deadline_ns = rj_tcp_deadline_ns(host->stack.tcp)) <= end_ns) {
        host->now_ns = rj_max(host->now_ns, deadline_ns);
        host_turn(host, NULL);
    }
    host->now_ns = end_ns;
    host_turn(host, NULL);
}
