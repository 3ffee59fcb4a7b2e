#include "tests/control/support.h"

static void the_defaults_are_durable_and_lose_nothing(void **state)
{
    (void)state;
    assert_ok(make_plan(""));
    assert_string_equal(last_report(), "");
    assert_int_equal(plan.store.sync, RJ_SYNC_ALWAYS);
    assert_int_equal(plan.store.when_full, RJ_FULL_REFUSE);
    assert_int_equal(plan.store.max_bytes, 0);
    assert_int_equal(plan.store.retention_ms, 72 * 3600 * 1000);
    assert_int_equal(plan.dataplane.broker.delay_level_count, 18);
    assert_int_equal(plan.dataplane.broker.delay_levels_ms[17], 2 * 3600 * 1000);
}

static void each_key_reaches_its_setting_in_its_unit(void **state)
{
    (void)state;
    assert_ok(make_plan("[store]\nsync_interval=1s\nsegment_size=64M\nmax_size=1G\nmin_free=2\n"
                        "group_patience=3s\ncheckpoint_size=4M\n[cores]\nspin=5us\nslow_workers=6\n"
                        "[net]\nmax_connections=7\nmax_connections_per_ip=8\nidle_timeout=9s\n"
                        "max_connections_overrides=::1=10\nsend_buffer=11K\nreceive_buffer=12K\n"
                        "[broker]\nname=n\ncluster=c\nauto_create_groups=no\ndefault_queues=13\n"
                        "max_message_size=14K\nyoung_queue=15s\nmax_topics=16\nmax_groups=17\n"));
    const struct rj_dataplane_settings *dataplane = &plan.dataplane;
    assert_int_equal(plan.store.sync_interval_ms, 1000);
    assert_int_equal(plan.store.segment_bytes, 64 * RJ_MIB);
    assert_int_equal(plan.store.max_bytes, RJ_GIB);
    assert_int_equal(plan.store.min_free_bytes, 2);
    assert_int_equal(plan.store.group_patience_ms, 3000);
    assert_int_equal(plan.store.checkpoint_bytes, 4 * RJ_MIB);
    assert_int_equal(dataplane->spin_ns, 5000);
    assert_int_equal(dataplane->slow_workers, 6);
    assert_int_equal(dataplane->admission.max_connections, 7);
    assert_int_equal(dataplane->admission.max_per_ip, 8);
    assert_int_equal(dataplane->idle_timeout_ms, 9000);
    assert_int_equal(dataplane->admission.override_count, 1);
    assert_int_equal(dataplane->admission.overrides[0].max, 10);
    assert_int_equal(dataplane->send_buffer_bytes, 11 * RJ_KIB);
    assert_int_equal(dataplane->receive_buffer_bytes, 12 * RJ_KIB);
    assert_string_equal(dataplane->broker.name, "n");
    assert_string_equal(dataplane->broker.cluster, "c");
    assert_true(dataplane->broker.auto_create_topics && !dataplane->broker.auto_create_groups);
    assert_int_equal(dataplane->broker.default_queues, 13);
    assert_int_equal(dataplane->broker.max_body_bytes, 14 * RJ_KIB);
    assert_int_equal(dataplane->broker.young_queue_ms, 15000);
    assert_int_equal(plan.store.max_topics, 16);
    assert_int_equal(plan.store.max_groups, 17);
}

static void a_capped_store_holds_eight_segments(void **state)
{
    (void)state;
    assert_refused(make_plan("store.max_size=2047M"), "store.max_size: must hold 8 segments; raise "
                                                      "it to 2048MiB");
    assert_ok(make_plan("store.max_size=2G"));
}

static void connections_fit_the_limit_on_open_files(void **state)
{
    (void)state;
    host.max_files = 1024;
    assert_ok(make_plan("cores.io=0"));
    assert_int_equal(plan.dataplane.admission.max_connections, 736);
    assert_string_equal(last_report(), "");
    assert_ok(make_plan("cores.io=0\nnet.max_connections=5000"));
    assert_int_equal(plan.dataplane.admission.max_connections, 736);
    assert_contains(last_report(), "lowered to 736 to fit the limit of 1024 open files");
    host.max_files = 288;
    assert_refused(make_plan("cores.io=0"), "raise it above 288");
}

static void the_summary_says_what_runs_where(void **state)
{
    (void)state;
    assert_ok(make_plan("[cores]\nio=0\ndispatch=0,1\n[listener.out]\nport=5\nadvertise=::1"));
    config.file = "two\nlines.conf";
    struct rj_builder text = rj_builder_growing();
    rj_plan_put_summary(&config, &plan, &text);
    assert_string_equal(
        finish(&text),
        "Ramjet " RJ_VERSION ", broker-a of DefaultCluster\n"
        "  config      two?lines.conf\n"
        "  store       data, sync always (acknowledged once on disk)\n"
        "  memory      712MiB, of which log buffer 64MiB and cache 128MiB\n"
        "  rj-core-0   CPU 0: io dispatch writer\n"
        "  rj-core-1   CPU 1: dispatch\n"
        "  control     CPU 2-7: rj-janitor, rj-indexer, 2 rj-slow, HTTP\n"
        "  nameserver  127.0.0.1:9876, advertises port 10911 of the address reached\n"
        "  remoting    127.0.0.1:10911, advertises port 10911 of the address reached\n"
        "  vip         127.0.0.1:10909, advertises port 10911 of the address reached\n"
        "  kafka       127.0.0.1:9092, advertises port 9092 of the address reached\n"
        "  stomp       127.0.0.1:61613\n"
        "  websocket   127.0.0.1:15674\n"
        "  out         127.0.0.1:5, advertises [::1]:5\n"
        "  metrics     http://127.0.0.1:5557/metrics\n"
        "  console     http://127.0.0.1:5557/\n"
        "  connections at most 12288\n"
        "  accounts    not required\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fresh_test(the_defaults_are_durable_and_lose_nothing),
        fresh_test(each_key_reaches_its_setting_in_its_unit),
        fresh_test(a_capped_store_holds_eight_segments),
        fresh_test(connections_fit_the_limit_on_open_files),
        fresh_test(the_summary_says_what_runs_where),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
