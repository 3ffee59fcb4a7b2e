#include <stdio.h>

#include "tests/control/support.h"

#define GROUP "[cluster]\netcd = 127.0.0.1:2379\n"
#define OPEN_GROUP "[auth]\nmode = none\n" GROUP "secret_file = secret\n"

static void assert_address(const struct rj_address *address, const char *expected)
{
    char text[RJ_ADDRESS_TEXT_BYTES];
    assert_string_equal(rj_address_format(address, text), expected);
}

static void assert_links(const char *text, const char *bind, const char *link, const char *name)
{
    assert_ok(make_plan(text));
    assert_address(&plan.replicas.bind, bind);
    assert_address(&plan.replicas.self.link, link);
    assert_string_equal(plan.replicas.self.name, name);
}

static void assert_door(const char *listener, enum rj_service service, const char *address)
{
    const struct rj_whereabouts *self = &plan.replicas.self;
    for (const struct rj_door *door = self->doors; door < self->doors + self->door_count; door++) {
        if (strcmp(door->listener, listener) == 0) {
            assert_int_equal(door->service, service);
            assert_address(&door->broker, address);
            return;
        }
    }
    fail_msg("no door is called %s", listener);
}

static const char *summary(void)
{
    struct rj_builder text = rj_builder_growing();
    rj_plan_put_summary(&config, &plan, &text);
    return finish(&text);
}

static void a_broker_is_alone_unless_it_is_given_etcd(void **state)
{
    (void)state;
    const char *const files[] = {"", "[cluster]\netcd =\n", "[cluster]\netcd = none\nport = 7\n"};
    for (size_t i = 0; i < RJ_COUNT_OF(files); i++) {
        assert_ok(make_plan(files[i]));
        assert_false(plan.replicas.on);
        assert_null(strstr(summary(), "replica"));
    }
    assert_refused(make_plan("[cluster]\nmin_in_sync = 2"), "min_in_sync: needs cluster.etcd");
    assert_refused(make_plan("[cluster]\nforce_epoch = 0"), "force_epoch: needs cluster.etcd");
}

static void etcd_alone_is_enough_on_loopback(void **state)
{
    (void)state;
    assert_ok(make_plan(""));
    uint64_t alone_bytes = plan.budget_bytes;
    assert_links(GROUP, "127.0.0.1:10912", "127.0.0.1:10912", "127.0.0.1:10911");
    assert_true(plan.replicas.on);
    assert_int_equal(plan.replicas.min_in_sync, 0);
    assert_int_equal(plan.replicas.lease_ns, 2 * RJ_NS_PER_S);
    assert_int_equal(plan.replicas.patience_ns, 2 * RJ_NS_PER_S);
    assert_int_equal(plan.replicas.force_epoch, RJ_NEVER);
    assert_int_equal(plan.budget_bytes, alone_bytes + 16 * RJ_MIB);
    assert_contains(summary(), "member 127.0.0.1:10911, links at 127.0.0.1:10912, etcd at "
                               "http://127.0.0.1:2379\n");
}

static void addresses_of_etcd_are_read_as_people_type_them(void **state)
{
    (void)state;
    assert_ok(make_plan("[cluster]\r\netcd = a:1, HTTPS://b:2/; http://[::1]:3 a:1,\r\n"));
    assert_contains(summary(), "etcd at http://a:1 https://b:2 http://[::1]:3\n");
    assert_ok(make_plan("[cluster]\netcd = a:1\netcd_authority = ca.pem"));
    assert_contains(summary(), "etcd at https://a:1\n");

    const char *const wrong[] = {"a",          "http://",       "http:///",     "ftp://a:1",
                                 "http://a:0", "http://a:1/v3", "http://me@a:1"};
    for (size_t i = 0; i < RJ_COUNT_OF(wrong); i++) {
        char text[64];
        (void)snprintf(text, sizeof text, "[cluster]\netcd = %s", wrong[i]);
        assert_refused(read_config(text), "https://HOST:PORT");
    }
}

static void links_follow_the_brokers_address(void **state)
{
    (void)state;
    assert_links(OPEN_GROUP "[net]\nbind = 10.0.0.1\n[remoting]\nport = 7000", "10.0.0.1:7001",
                 "10.0.0.1:7001", "10.0.0.1:7000");
    assert_links(OPEN_GROUP "[net]\nbind = 0.0.0.0\nadvertise = 10.0.0.2:8000", "0.0.0.0:10912",
                 "10.0.0.2:10912", "10.0.0.2:8000");
    assert_links(OPEN_GROUP "address = 10.0.0.3:9\nport = 8\nmember = east\n[net]\nbind = 10.0.0.1",
                 "10.0.0.3:8", "10.0.0.3:9", "east");
    assert_links(OPEN_GROUP "address = 2001:db8::1\n[net]\nbind = 0.0.0.0", "[2001:db8::1]:10912",
                 "[2001:db8::1]:10912", "[2001:db8::1]:10911");
    assert_links(GROUP "address = 127.0.0.2\n[net]\nbind = 0.0.0.0\n[auth]\nmode = none",
                 "127.0.0.2:10912", "127.0.0.2:10912", "127.0.0.2:10911");
    assert_links(GROUP "[remoting]\nport = off\n[listener.only]\nport = 7000", "127.0.0.1:7001",
                 "127.0.0.1:7001", "127.0.0.1:7000");
}

static void every_door_has_an_address(void **state)
{
    (void)state;
    assert_ok(make_plan(OPEN_GROUP "address = 10.0.0.3\n[net]\nbind = 0.0.0.0\n"
                                   "[kafka]\nadvertise = 10.0.0.4:19092\n"
                                   "[listener.inner]\nbind = 10.0.0.5\nport = 7000"));
    assert_int_equal(plan.replicas.self.door_count, plan.dataplane.listener_count);
    assert_door("nameserver", RJ_SERVICE_NAMESERVER, "10.0.0.3:10911");
    assert_door("vip", RJ_SERVICE_BROKER, "10.0.0.3:10911");
    assert_door("kafka", RJ_SERVICE_KAFKA, "10.0.0.4:19092");
    assert_door("stomp", RJ_SERVICE_STOMP, "10.0.0.3:61613");
    assert_door("inner", RJ_SERVICE_BROKER, "10.0.0.5:7000");
}

static void what_is_unsafe_or_unclear_is_refused_with_a_remedy(void **state)
{
    (void)state;
    const char *const cases[][2] = {
        {GROUP "address = 10.0.0.1", "set cluster.secret_file"},
        {GROUP "[net]\nadvertise = 10.0.0.1", "set cluster.secret_file"},
        {OPEN_GROUP "[net]\nbind = 0.0.0.0", "set net.advertise or cluster.address"},
        {OPEN_GROUP "[net]\ntransport = dpdk\n[dpdk]\naddress = 10.0.0.1/24",
         "set cluster.address"},
        {GROUP "[store]\nsync = interval", "set it to `always`"},
        {GROUP "[auth]\nmode = required", "set auth.admin_file"},
        {GROUP "lease = 1500ms", "whole seconds"},
        {GROUP "port = 9092", "\"kafka\" both need port 9092"},
        {GROUP "[http]\nport = 10912", "\"http\" both need port 10912"},
        {GROUP "[remoting]\nport = 65535", "cluster.port: must be set"},
        {GROUP "member = a/b", "cluster.member: must be up to 63"},
        {GROUP "etcd_key = key.pem", "needs cluster.etcd_certificate"},
        {GROUP "etcd_user = ramjet", "needs cluster.etcd_password_file"},
        {GROUP "etcd_password_file = password", "needs cluster.etcd_user"},
        {"[cluster]\netcd = http://a:1\netcd_authority = ca.pem", "write https://"},
    };
    for (size_t i = 0; i < RJ_COUNT_OF(cases); i++) {
        assert_refused(make_plan(cases[i][0]), cases[i][1]);
    }
    assert_ok(make_plan(GROUP "[auth]\nmode = required\nadmin_file = admin.yml"));
}

static void an_etcd_on_another_machine_brings_warnings(void **state)
{
    (void)state;
    assert_ok(make_plan("[cluster]\netcd = localhost:1 [::1]:1\netcd_user = a\n"
                        "etcd_password_file = b"));
    assert_string_equal(last_report(), "");
    assert_ok(make_plan("[cluster]\netcd = 10.0.0.1:1"));
    assert_contains(last_report(), "this member is on loopback");
    assert_ok(make_plan("[cluster]\netcd = 10.0.0.1:1\netcd_user = a\netcd_password_file = b"));
    assert_contains(last_report(), "in clear");
}

static void apaches_keys_for_replication_point_to_etcd(void **state)
{
    (void)state;
    const char *const files[] = {
        "brokerRole=SLAVE",   "brokerRole=SYNC_MASTER",    "brokerId=1",
        "haListenPort=10912", "enableControllerMode=true", "enableDLegerCommitLog=true"};
    for (size_t i = 0; i < RJ_COUNT_OF(files); i++) {
        (void)read_config(files[i]);
        assert_contains(last_report(), "set cluster.etcd");
    }
    assert_ok(make_plan("brokerName=east\ncluster.etcd=127.0.0.1:2379"));
    assert_true(plan.replicas.on);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fresh_test(a_broker_is_alone_unless_it_is_given_etcd),
        fresh_test(etcd_alone_is_enough_on_loopback),
        fresh_test(addresses_of_etcd_are_read_as_people_type_them),
        fresh_test(links_follow_the_brokers_address),
        fresh_test(every_door_has_an_address),
        fresh_test(what_is_unsafe_or_unclear_is_refused_with_a_remedy),
        fresh_test(an_etcd_on_another_machine_brings_warnings),
        fresh_test(apaches_keys_for_replication_point_to_etcd),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
