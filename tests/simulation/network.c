#include "tests/simulation/network.h"

#include "tests/simulation/inside.h"

static struct {
    struct connection *first;
    unsigned count;
} network;

void network_add(struct connection *connection)
{
    connection->out = rj_builder_growing();
    connection->next = network.first;
    network.first = connection;
    network.count++;
}

void network_end(void)
{
    for (; network.first != NULL; network.first = network.first->next) {
        rj_builder_fini(&network.first->out);
    }
    network.count = 0;
}

struct rj_builder *connection_output(struct connection *connection)
{
    while (connection->client == NULL) {
        const struct rj_test_broker *broker = world.broker;
        struct rj_transport *transport =
            broker->cores[below(broker->settings.core_count)].transport;
        if (transport != NULL) {
            connection->client =
                rj_test_client_connect(transport, connection->port, "10.0.0.1:4000");
            connection->lag = 1 + (unsigned)any_size(16);
        }
    }
    return &connection->out;
}

static void drop(struct connection *connection)
{
    if (connection->client != NULL) {
        rj_test_client_break(connection->client);
        connection->client = NULL;
        connection->out.len = connection->sent_bytes = 0;
        connection->ripe_bytes = connection->held_bytes = 0;
        connection->lost(connection);
    }
}

static void send_some(struct connection *connection, bool rough)
{
    struct rj_slice rest =
        rj_slice_after(rj_builder_slice(&connection->out), connection->sent_bytes);
    if (rest.len == 0) {
        return;
    }
    rest.len = rough && one_in(4) ? 1 + below(rest.len) : rest.len;
    rj_test_client_send(connection->client, rest, rough && one_in(8) ? 1 + rest.len / 7 : 0);
    connection->sent_bytes += rest.len;
    if (connection->sent_bytes == connection->out.len) {
        connection->out.len = connection->sent_bytes = 0;
    }
}

static void receive(struct connection *connection)
{
    size_t bytes = rj_test_client_received(connection->client).len;
    if (connection->held_bytes == 0 && bytes > connection->ripe_bytes) {
        connection->held_bytes = bytes - connection->ripe_bytes;
        connection->held_until = inside_unsynced_end();
    }
    if (connection->held_bytes == 0 || !inside_is_durable(connection->held_until)) {
        return;
    }
    connection->ripe_bytes += connection->held_bytes;
    connection->held_bytes = 0;
    for (size_t used = 1; used > 0;) {
        struct rj_slice ripe = rj_test_client_received(connection->client);
        ripe.len = connection->ripe_bytes;
        if ((used = connection->received(connection, ripe)) > 0) {
            note(rj_slice_of(ripe.data, used));
            rj_test_client_consume(connection->client, used);
            connection->ripe_bytes -= used;
        }
    }
}

void network_pump(bool rough)
{
    for (struct connection *each = network.first; each != NULL; each = each->next) {
        if (each->client == NULL || (rough && each->lag > 1 && !one_in(each->lag))) {
            continue;
        }
        receive(each);
        if (each->held_bytes == 0 && rj_test_client_is_closed(each->client)) {
            expect(world.is_group, "the broker closes a connection");
            drop(each);
        } else {
            send_some(each, rough);
        }
    }
}

void network_drop_one(void)
{
    struct connection *connection = network.first;
    for (uint64_t left = below(network.count); left > 0; left--) {
        connection = connection->next;
    }
    tally.dropped_connections += connection->client != NULL;
    drop(connection);
}

void network_drop_all(void)
{
    for (struct connection *each = network.first; each != NULL; each = each->next) {
        drop(each);
    }
}
