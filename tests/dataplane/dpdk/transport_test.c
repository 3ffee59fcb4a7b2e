/* Two ports joined by the test device, with their cores stepped by hand. Mbufs need the EAL. */
#include <rte_eal.h>
#include <rte_malloc.h>

#include "dataplane/dpdk/transport.h"
#include "dataplane/tcp/wire.h"
#include "tests/dataplane/dpdk/nic.h"
#include "tests/dataplane/tcp/app.h"
#include "tests/support/test.h"
#include "tests/support/test_reports.h"

#define MAX_CORES 3
#define SERVER_IP 0xc0000201U
#define SERVER_PORT 10911
#define TURN_NS (20 * RJ_NS_PER_US)

static struct machine {
    struct rj_doorbell bells[MAX_CORES];
    struct nic nic;
    struct rj_port_settings settings;
    struct rj_port *port;
    struct app apps[MAX_CORES];
} client, server;

static uint64_t now_ns;

static const struct nic_model plain = {.queues = 1};
static const struct nic_model capable = {.queues = 4, .rss = true, .offloads = true};

static int start_eal(void **state)
{
    (void)state;
    char *arguments[] = {"test",  "--no-huge",      "--no-pci",           "--no-shconf",
                         "-m512", "--no-telemetry", "--log-level=*:error"};
    rj_test_capture_reports();
    return rte_eal_init((int)RJ_COUNT_OF(arguments), arguments) < 0;
}

static int stop_eal(void **state)
{
    (void)state;
    return rte_eal_cleanup();
}

static int set_up(void **state)
{
    (void)state;
    server = (struct machine){.settings = {.address = rj_address_of_ipv4(SERVER_IP, 0),
                                           .prefix_bits = 24,
                                           .mtu = 1500,
                                           .offloads = true,
                                           .interrupts = true,
                                           .max_connections = 12000,
                                           .receive_bytes = RJ_MIB}};
    client = server;
    client.settings.address = rj_address_of_ipv4(SERVER_IP + 1, 0);
    return 0;
}

static enum rj_err open_port(struct machine *machine, struct nic_model model, unsigned cores)
{
    nic_init(&machine->nic, model);
    memcpy(machine->settings.device, machine->nic.name, sizeof machine->nic.name);
    machine->settings.cores = cores;
    return rj_port_open(&machine->settings, &machine->port);
}

static void start_cores(struct machine *machine)
{
    struct rj_doorbell *bells[] = {&machine->bells[0], &machine->bells[1], &machine->bells[2]};
    assert_ok(rj_port_attach(machine->port, bells));
    for (unsigned core = 0; core < machine->settings.cores; core++) {
        struct app *app = &machine->apps[core];
        struct rj_transport *transport;
        assert_ok(rj_dpdk_create(machine->port, core, NULL, &app_events, app, &transport));
        assert_false(transport->portable);
        app_init(app, transport);
        app->echo = machine == &server;
        struct rj_listen_options options = {.address = rj_address_of_ipv4(0, SERVER_PORT)};
        assert_ok(transport->listen(transport, &options));
    }
}

static void boot(struct machine *machine, struct nic_model model, unsigned cores)
{
    assert_ok(open_port(machine, model, cores));
    start_cores(machine);
}

static void step_cores(struct machine *machine)
{
    for (unsigned core = 0; core < machine->settings.cores; core++) {
        struct rj_transport *transport = machine->apps[core].transport;
        (void)transport->step(transport, now_ns);
        transport->finish_turn(transport);
    }
}

static void turn(void)
{
    now_ns += TURN_NS;
    step_cores(&client);
    (void)nic_carry(&client.nic, &server.nic);
    step_cores(&server);
    (void)nic_carry(&server.nic, &client.nic);
}

#define run_until(condition)                                                  \
    for (uint64_t end_ns = now_ns + 20 * RJ_NS_PER_S; !(condition); turn()) { \
        assert_true(now_ns < end_ns);                                         \
    }

struct query {
    struct rj_sample_sink sink;
    const char *name; /* Of a metric, or of a reason for drops. */
    double value;
};

static void take_sample(struct rj_sample_sink *sink, const struct rj_sample *sample)
{
    struct query *query = RJ_CONTAINER_OF(sink, struct query, sink);
    if (strcmp(sample->labels[0].name ? sample->labels[0].value : sample->name, query->name) == 0) {
        query->value = sample->value;
    }
}

static uint64_t metric(const struct machine *machine, const char *name)
{
    struct query query = {{take_sample}, name, -1};
    rj_port_collect(machine->port, &query.sink);
    assert_true(query.value >= 0);
    return (uint64_t)query.value;
}

static uint64_t received_bytes(const struct machine *machine)
{
    return machine->apps[0].received + machine->apps[1].received + machine->apps[2].received;
}

static unsigned open_streams(const struct machine *machine)
{
    return machine->apps[0].open + machine->apps[1].open + machine->apps[2].open;
}

static void hang_up(void)
{
    for (unsigned core = 0; core < client.settings.cores; core++) {
        app_close_all(&client.apps[core]);
    }
    run_until(open_streams(&client) + metric(&server, "ramjet_tcp_connections") == 0);
}

static void stop_cores(struct machine *machine)
{
    for (unsigned core = 0; core < machine->settings.cores; core++) {
        machine->apps[core].transport->destroy(machine->apps[core].transport);
        app_fini(&machine->apps[core]);
    }
    rj_port_detach(machine->port);
}

static void shut_down(struct machine *machine)
{
    stop_cores(machine);
    rj_port_close(machine->port);
    nic_fini(&machine->nic);
}

/* Every test ends with every mbuf back in its pool. */
static int tear_down(void **state)
{
    (void)state;
    if (server.port != NULL) {
        hang_up();
        run_until(metric(&server, "ramjet_port_buffers_used") == 0 &&
                  metric(&client, "ramjet_port_buffers_used") == 0);
        shut_down(&client);
        shut_down(&server);
    }
    return 0;
}

#define machine_test(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

static struct talker *dial(unsigned core, size_t bytes)
{
    struct talker *talker =
        app_connect(&client.apps[core], rj_address_of_ipv4(SERVER_IP, SERVER_PORT), NULL);
    assert_non_null(talker);
    talker_write(talker, bytes);
    return talker;
}

/* Each core of the client has `bytes` echoed on each of `streams`. */
static void exchange(unsigned streams, size_t bytes)
{
    uint64_t goal = received_bytes(&client) + (uint64_t)client.settings.cores * streams * bytes;
    for (unsigned core = 0; core < client.settings.cores; core++) {
        for (unsigned i = 0; i < streams; i++) {
            (void)dial(core, bytes);
        }
    }
    run_until(received_bytes(&client) == goal);
}

static void assert_spread_without_loss(void)
{
    for (unsigned core = 0; core < server.settings.cores; core++) {
        assert_true(server.apps[core].count > 0);
    }
    assert_int_equal(metric(&server, "ramjet_tcp_retransmits_total"), 0);
    assert_int_equal(metric(&client, "ramjet_tcp_retransmits_total"), 0);
}

static void a_nic_spreads_checks_and_cuts_with_no_steering(void **state)
{
    (void)state;
    boot(&client, capable, 2);
    boot(&server, capable, 3);
    assert_int_equal(metric(&server, "ramjet_port_queues"), 3);
    exchange(24, 30000);
    assert_spread_without_loss();
    assert_int_equal(metric(&server, "ramjet_tcp_frames_steered_total"), 0);
    assert_int_equal(metric(&client, "ramjet_tcp_frames_steered_total"), 0);
    assert_true(server.nic.frames_cut > 0 && server.nic.checksums_passed > 0);
    assert_int_equal(metric(&server, "ramjet_port_link_up"), 1);
}

static void offloads_and_software_understand_each_other_on_a_vlan(void **state)
{
    (void)state;
    struct nic_model stripping = capable;
    stripping.strips_vlan = true;
    client.settings.vlan = server.settings.vlan = 42;
    client.settings.mtu = server.settings.mtu = 2000;
    client.settings.offloads = false;
    boot(&client, capable, 1);
    boot(&server, stripping, 1);
    exchange(1, 1000000);
    assert_spread_without_loss();
    assert_int_equal(client.nic.checksums_filled + client.nic.checksums_passed, 0);
    assert_true(server.nic.frames_cut > 0);
}

static void a_damaged_frame_is_dropped_whoever_checks_it(void **state)
{
    (void)state;
    boot(&client, plain, 1);
    boot(&server, capable, 1);
    client.nic.damages_next = server.nic.damages_next = true;
    exchange(1, 10000);
    assert_int_equal(metric(&client, "bad_checksum"), 1);
    assert_int_equal(metric(&server, "bad_checksum"), 1);
}

static void check_steering(struct nic_model model)
{
    boot(&client, model, 3);
    boot(&server, model, 3);
    exchange(16, 5000);
    assert_spread_without_loss();
    assert_true(metric(&server, "ramjet_tcp_frames_steered_total") > 0);
    assert_true(metric(&client, "ramjet_tcp_frames_steered_total") > 0);
}

static void cores_share_one_queue(void **state)
{
    (void)state;
    check_steering(plain);
}

static void cores_outnumber_the_queues_of_a_nic(void **state)
{
    (void)state;
    check_steering((struct nic_model){.queues = 2, .rss = true, .offloads = true});
}

static void a_device_has_queues_but_no_rss(void **state)
{
    (void)state;
    check_steering((struct nic_model){.queues = 4});
}

static void a_device_hashes_in_its_own_way(void **state)
{
    (void)state;
    check_steering((struct nic_model){.queues = 4, .rss = true, .ignores_key = true});
}

static void one_core_reads_several_queues(void **state)
{
    (void)state;
    server.settings.queues = 4;
    boot(&client, plain, 1);
    boot(&server, capable, 1);
    for (unsigned entry = 0; entry < NIC_TABLE_SIZE; entry++) {
        server.nic.table[entry] = entry % 4;
    }
    exchange(32, 5000);
    assert_spread_without_loss();
}

static void ten_thousand_connections_are_held_through_keep_alives(void **state)
{
    (void)state;
    boot(&client, plain, 1);
    boot(&server, capable, 2);
    for (unsigned i = 0; i < 10; i++) {
        exchange(1000, 10);
    }
    for (unsigned i = 0; i < 20000; i++) {
        now_ns += 10 * RJ_NS_PER_MS;
        turn();
    }
    assert_int_equal(open_streams(&server), 10000);
    for (unsigned i = 0; i < client.apps[0].count; i++) {
        talker_write(client.apps[0].talkers[i], 10);
    }
    run_until(received_bytes(&client) == 200000);
}

static void a_hundred_thousand_connections_come_and_go(void **state)
{
    (void)state;
    boot(&client, plain, 1);
    boot(&server, plain, 2);
    for (unsigned done = 0; done < 100000; done += 200) {
        exchange(200, 10);
        for (unsigned i = done; i < done + 200; i++) {
            talker_close(client.apps[0].talkers[i]);
        }
    }
    assert_int_equal(metric(&server, "ramjet_tcp_accepted_total"), 100000);
    hang_up();
    now_ns += 61 * RJ_NS_PER_S;
    run_until(metric(&client, "ramjet_tcp_connections") == 0);
}

static void hoarded_input_leaves_a_reserve_and_service_returns(void **state)
{
    (void)state;
    server.settings.receive_bytes = 256 * RJ_KIB;
    boot(&client, plain, 1);
    boot(&server, plain, 1);
    server.apps[0].hoard = true;
    for (unsigned i = 0; i < 8; i++) {
        (void)dial(0, RJ_MIB);
    }
    run_until(metric(&server, "no_buffer") > 0);
    for (unsigned i = 0; i < 100; i++) {
        struct talker *visitor = dial(0, 1);
        run_until(visitor->connected);
        talker_close(visitor);
    }
    assert_true(received_bytes(&server) < 512 * RJ_KIB);
    assert_true(metric(&server, "ramjet_port_buffers_used") < 256);

    app_release_hoard(&server.apps[0]);
    run_until(received_bytes(&client) == 8 * RJ_MIB);
}

static void a_device_that_stops_sending_holds_output_back_and_then_drops_it(void **state)
{
    (void)state;
    boot(&client, plain, 1);
    boot(&server, plain, 1);
    exchange(300, 1);
    for (unsigned i = 0; i < 300; i++) {
        talker_write(client.apps[0].talkers[i], 14000);
    }
    for (uint64_t end_ns = now_ns + RJ_NS_PER_S; metric(&client, "transmit_failed") == 0;) {
        now_ns += RJ_NS_PER_MS;
        assert_true(now_ns < end_ns);
        step_cores(&client);
        assert_true(metric(&client, "ramjet_port_buffers_used") < 2048 + 256);
    }
    (void)nic_carry(&client.nic, NULL);
    run_until(received_bytes(&client) == 300 * 14001);
}

static void a_core_with_a_queue_naps_and_one_without_is_woken(void **state)
{
    (void)state;
    boot(&client, plain, 1);
    boot(&server, plain, 2);
    turn();
    struct rj_transport *reader = server.apps[0].transport;
    struct rj_transport *other = server.apps[1].transport;
    assert_in_range(reader->prepare_sleep(reader, now_ns), now_ns + 1, now_ns + 100 * RJ_NS_PER_US);
    assert_int_equal(reader->prepare_sleep(reader, now_ns + RJ_NS_PER_S),
                     now_ns + RJ_NS_PER_S + RJ_NS_PER_MS);
    assert_int_equal(other->prepare_sleep(other, now_ns), RJ_NEVER);

    rj_doorbell_reset(&server.bells[1]);
    exchange(32, 1);
    assert_false(rj_doorbell_try_sleep(&server.bells[1]));
}

static void a_port_serves_one_set_of_cores_after_another(void **state)
{
    (void)state;
    boot(&client, plain, 1);
    boot(&server, capable, 1);
    for (unsigned life = 0; life < 2; life++) {
        exchange(8, 5000);
        /* Nothing is carried meanwhile, so the cores give up on their peers. */
        app_close_all(&server.apps[0]);
        step_cores(&server);
        stop_cores(&server);
        start_cores(&server);
        assert_int_equal(metric(&server, "ramjet_tcp_connections"), 0);
        hang_up();
    }
    exchange(8, 5000);
    assert_true(metric(&server, "ramjet_tcp_resets_sent_total") > 0);
}

static uint64_t eal_used_bytes(void)
{
    struct rte_malloc_socket_stats stats;
    assert_int_equal(rte_malloc_get_socket_stats(0, &stats), 0);
    return stats.heap_allocsz_bytes;
}

static void a_nic_on_small_pages_stays_within_its_estimate(void **state)
{
    (void)state;
    boot(&client, plain, 1);
    uint64_t before_bytes = eal_used_bytes();
    server.settings.receive_bytes = 8 * RJ_MIB;
    boot(&server, capable, 2);
    uint64_t on_huge_pages_bytes = rj_port_memory_bytes(&server.settings);
    assert_in_range(eal_used_bytes() - before_bytes, on_huge_pages_bytes,
                    on_huge_pages_bytes + rj_port_small_page_bytes(&server.settings));
}

static void a_port_that_cannot_start_says_why(void **state)
{
    (void)state;
    server.settings.mtu = 9000;
    assert_int_equal(open_port(&server, plain, 1), RJ_ERR_UNSUPPORTED);
    assert_reported("takes an MTU of at most 2048, not 9000");
    nic_fini(&server.nic);

    server.settings.mtu = 1500;
    server.settings.receive_bytes = RJ_GIB;
    assert_int_equal(open_port(&server, plain, 1), RJ_ERR_NO_MEMORY);
    assert_reported("MiB for the DPDK port's buffers; reserve huge pages");
    nic_fini(&server.nic);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        machine_test(a_nic_spreads_checks_and_cuts_with_no_steering),
        machine_test(offloads_and_software_understand_each_other_on_a_vlan),
        machine_test(a_damaged_frame_is_dropped_whoever_checks_it),
        machine_test(cores_share_one_queue),
        machine_test(cores_outnumber_the_queues_of_a_nic),
        machine_test(a_device_has_queues_but_no_rss),
        machine_test(a_device_hashes_in_its_own_way),
        machine_test(one_core_reads_several_queues),
        machine_test(ten_thousand_connections_are_held_through_keep_alives),
        machine_test(a_hundred_thousand_connections_come_and_go),
        machine_test(hoarded_input_leaves_a_reserve_and_service_returns),
        machine_test(a_device_that_stops_sending_holds_output_back_and_then_drops_it),
        machine_test(a_core_with_a_queue_naps_and_one_without_is_woken),
        machine_test(a_port_serves_one_set_of_cores_after_another),
        machine_test(a_nic_on_small_pages_stays_within_its_estimate),
        machine_test(a_port_that_cannot_start_says_why),
    };
    return cmocka_run_group_tests(tests, start_eal, stop_eal);
}
