#include "tests/control/support.h"

#define STOMP "127.0.0.1:61613>*:0;127.0.0.1:15674>*:0;"
#define OPEN "auth.mode=none\n"

/* Each listener as "bind>advertised", where "*" is the address on which the client arrived. */
static const char *listeners(const char *text)
{
    assert_ok(make_plan(text));
    struct rj_builder out = rj_builder_growing();
    for (unsigned i = 0; i < plan.dataplane.listener_count; i++) {
        const struct rj_listener_settings *each = &plan.dataplane.listeners[i];
        char address[RJ_ADDRESS_TEXT_BYTES];
        rj_builder_printf(&out, "%s%s>", each->service == RJ_SERVICE_NAMESERVER ? "ns " : "",
                          rj_address_format(&each->bind, address));
        rj_builder_printf(&out, "%s:%u;",
                          each->broker.ip_bytes ? rj_address_format_ip(&each->broker, address)
                                                : "*",
                          each->broker.port);
    }
    return finish(&out);
}

static void the_name_server_and_the_vip_port_advertise_the_main_port(void **state)
{
    (void)state;
    assert_string_equal(listeners(""),
                        "ns 127.0.0.1:9876>*:10911;127.0.0.1:10911>*:10911;127.0.0.1:10909>*:10911;"
                        "127.0.0.1:9092>*:9092;" STOMP);
    assert_int_equal(plan.http.port, 5557);
    assert_string_equal(listeners("net.advertise=192.0.2.1\nremoting.port=12\nnameserver.port=off"),
                        "127.0.0.1:12>192.0.2.1:12;127.0.0.1:10>192.0.2.1:12;"
                        "127.0.0.1:9092>192.0.2.1:9092;" STOMP);
    assert_contains(listeners("net.advertise=192.0.2.1:7"), "ns 127.0.0.1:9876>192.0.2.1:7;");
}

static void a_named_listener_advertises_its_own_address(void **state)
{
    (void)state;
    assert_contains(listeners("net.advertise=192.0.2.1\n[listener.a]\nport=5"),
                    ";127.0.0.1:5>*:5;");
    assert_contains(listeners("[listener.a]\nport=5\nbind=::1\nadvertise=192.0.2.2:6"),
                    ";[::1]:5>192.0.2.2:6;");
    assert_ok(make_plan("[listener.a]\nport=off"));
    assert_int_equal(plan.dataplane.listener_count, 6);
    assert_refused(make_plan("[listener.a]\nbind=::1"), "listener.a.port: is required");
}

static void kafka_listeners_advertise_their_own_ports(void **state)
{
    (void)state;
    assert_contains(listeners("net.advertise=192.0.2.1:7"), ";127.0.0.1:9092>192.0.2.1:9092;");
    assert_contains(listeners("kafka.advertise=192.0.2.2:8"), ";127.0.0.1:9092>192.0.2.2:8;");
    assert_contains(listeners("[listener.k]\nservice=kafka\nport=5"), ";127.0.0.1:5>*:5;");
}

static void a_kafka_cluster_needs_addresses_to_pass_on_and_a_way_to_its_controller(void **state)
{
    (void)state;
#define CONTROLLER "kafka.controller=broker-a\n"
    assert_ok(make_plan(OPEN CONTROLLER "net.bind=0.0.0.0\nnet.advertise=192.0.2.1"));
    assert_string_equal(plan.dataplane.kafka.controller, "broker-a");
    assert_ok(make_plan(CONTROLLER "broker.name=b\nkafka.port=off"));
    assert_string_equal(plan.dataplane.kafka.controller, "");
    assert_refused(make_plan(OPEN CONTROLLER "net.bind=0.0.0.0"), "needs an address");
    assert_refused(make_plan(CONTROLLER "kafka.port=off"), "has no Kafka listener");
    assert_refused(make_plan(CONTROLLER "broker.name=b"), "no name server to find it by");
    assert_refused(make_plan(CONTROLLER "kafka.leave_cluster=true"), "must be `none`");
}

static void a_name_server_points_at_a_broker_that_its_clients_can_reach(void **state)
{
    (void)state;
#define NAMESERVER "[listener.n]\nservice=nameserver\nport=4\n"
    assert_contains(listeners(NAMESERVER "bind=127.0.0.2"), "ns 127.0.0.2:4>127.0.0.1:10911;");
    assert_contains(listeners(OPEN "net.bind=0.0.0.0\n" NAMESERVER "bind=127.0.0.2"),
                    "ns 127.0.0.2:4>*:10911;");
    assert_contains(listeners(NAMESERVER "bind=127.0.0.2\n[listener.b]\nport=5\nbind=127.0.0.2"),
                    "ns 127.0.0.2:4>*:5;");
    assert_contains(listeners(NAMESERVER "advertise=192.0.2.2\n"
                                         "[listener.b]\nport=5\nadvertise=192.0.2.2:6"),
                    "ns 127.0.0.1:4>192.0.2.2:6;");
    assert_string_equal(listeners("remoting.port=off\nkafka.port=off\n[listener.b]\nport=5"),
                        "ns 127.0.0.1:9876>*:5;" STOMP "127.0.0.1:5>*:5;");
    assert_refused(make_plan("remoting.port=off"), "no [listener.NAME] section serves the broker");
}

static void a_listener_takes_the_io_roles_of_its_cpus(void **state)
{
    (void)state;
    assert_ok(make_plan("cores.io=4,2,4\n[listener.a]\nport=5\ncores=4"));
    assert_int_equal(plan.dataplane.listeners[0].io_mask, 7);
    assert_int_equal(plan.dataplane.listeners[6].io_mask, 5);
    assert_refused(make_plan("cores.io=4\ncores.dispatch=3\n[listener.a]\nport=5\ncores=3"),
                   "test.conf:5: listener.a.cores: CPU 3 has no I/O role");
}

static void nothing_listens_beyond_loopback_without_consent(void **state)
{
    (void)state;
    assert_refused(make_plan("net.bind=0.0.0.0"), "test.conf:1: net.bind: 0.0.0.0 is beyond "
                                                  "loopback, and there are no accounts; set "
                                                  "auth.mode = required, or auth.mode = none");
    assert_refused(make_plan("http.bind=::"), "http.bind: :: is beyond");
    assert_refused(make_plan("[listener.a]\nport=5\nbind=7f00::1"), "listener.a.bind");
    assert_ok(make_plan(OPEN "net.bind=0.0.0.0\nhttp.bind=::"));
    assert_ok(make_plan("net.bind=127.9.9.9\nhttp.bind=::\nhttp.port=off"));
    assert_int_equal(make_plan("auth.mode=required\nnet.bind=0.0.0.0"), RJ_OK);
    assert_int_equal(make_plan("auth.admin_file=admin.yml\nnet.bind=0.0.0.0"), RJ_OK);
}

static void listeners_cannot_share_a_port_on_one_address(void **state)
{
    (void)state;
    assert_refused(make_plan("nameserver.port=10909"),
                   "test.conf:1: nameserver.port: the listeners \"nameserver\" and \"vip\" both "
                   "need port 10909");
    assert_refused(make_plan("http.port=9876"), "http.port");
    assert_refused(make_plan(OPEN "[listener.a]\nport=10911\nbind=0.0.0.0"), "listener.a.port");
    assert_ok(make_plan("[listener.a]\nport=10911\nbind=127.0.0.2"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fresh_test(the_name_server_and_the_vip_port_advertise_the_main_port),
        fresh_test(a_named_listener_advertises_its_own_address),
        fresh_test(kafka_listeners_advertise_their_own_ports),
        fresh_test(a_kafka_cluster_needs_addresses_to_pass_on_and_a_way_to_its_controller),
        fresh_test(a_name_server_points_at_a_broker_that_its_clients_can_reach),
        fresh_test(a_listener_takes_the_io_roles_of_its_cpus),
        fresh_test(nothing_listens_beyond_loopback_without_consent),
        fresh_test(listeners_cannot_share_a_port_on_one_address),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
