#include "control/config/apache.h"

#include "control/config/alias.h"
#include "tests/control/support.h"

static const char *values(void)
{
    struct rj_builder text = rj_builder_growing();
    rj_builder_u8(&text, '\n');
    rj_config_put_values(&config, &text);
    return finish(&text);
}

static void each_alias_sets_its_key_in_its_own_unit(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"storePathRootDir=/srv/My Store", "\nstore.dir=/srv/My Store\n"},
        {"flushIntervalCommitLog=500", "\nstore.sync_interval=500ms\n"},
        {"mapedFileSizeCommitLog=1073741824", "\nstore.segment_size=1GiB\n"},
        {"fileReservedTime=48", "\nstore.retention=2d\n"},
        {"messageIndexEnable=false", "\nstore.key_index=false\n"},
        {"bindAddress=127.0.0.2", "\nnet.bind=127.0.0.2\n"},
        {"brokerIP1=192.0.2.1", "\nnet.advertise=192.0.2.1\n"},
        {"serverChannelMaxIdleTimeSeconds=90", "\nnet.idle_timeout=90s\n"},
        {"serverChannelMaxIdleTimeSeconds=0", "\nnet.idle_timeout=never\n"},
        {"serverSocketSndBufSize=131072", "\nnet.send_buffer=128KiB\n"},
        {"serverSocketRcvBufSize=0", "\nnet.receive_buffer=auto\n"},
        {"listenPort=20911", "\nremoting.port=20911\n"},
        {"metricsPromExporterPort=9100", "\nhttp.port=9100\n"},
        {"metricsPromExporterHost=", "\nhttp.bind=127.0.0.1\n"},
        {"aclEnable=true", "\nauth.mode=required\n"},
        {"authorizationEnabled=TRUE", "\nauth.mode=required\n"},
        {"tls.server.mode=enforcing", "\ntls.mode=required\n"},
        {"tls.server.certPath=/a.pem", "\ntls.certificate=/a.pem\n"},
        {"brokerName=East", "\nbroker.name=East\n"},
        {"brokerClusterName=Shops", "\nbroker.cluster=Shops\n"},
        {"namesrvAddr=a\\:1;b:2", "\nbroker.nameservers=a:1;b:2\n"},
        {"autoCreateTopicEnable=false", "\nbroker.auto_create_topics=false\n"},
        {"autoCreateSubscriptionGroup=false", "\nbroker.auto_create_groups=false\n"},
        {"defaultTopicQueueNums=4", "\nbroker.default_queues=4\n"},
        {"maxMessageSize=65536", "\nbroker.max_message_size=64KiB\n"},
        {"messageDelayLevel=1s 90m \\\n 1d", "\nbroker.delay_levels=1s 90m 1d\n"},
        {"transactionTimeOut=2500", "\nbroker.transaction_timeout=2500ms\n"},
        {"transactionCheckInterval=60000", "\nbroker.transaction_check_interval=1m\n"},
        {"transactionCheckMax=3", "\nbroker.transaction_max_checks=3\n"},
    };
    for (size_t i = 0; i < RJ_COUNT_OF(cases); i++) {
        assert_int_equal(read_config(cases[i][0]), RJ_OK);
        assert_contains(values(), cases[i][1]);
    }
}

static void what_is_shown_under_apache_names_reads_back_the_same(void **state)
{
    (void)state;
    assert_int_equal(read_config("fileReservedTime=5\naclEnable=true\ntransactionTimeOut=7"),
                     RJ_OK);
    static struct rj_config before;
    before = config;
    struct rj_builder shown = rj_builder_growing();
    rj_alias_put_values(&config, &shown);
    assert_int_equal(read_config(finish(&shown)), RJ_OK);
    for (const struct rj_key *key = rj_keys.begin; key < rj_keys.end; key++) {
        assert_true(rj_key_agrees(key, &before, &config));
    }
}

static void the_file_may_be_saved_in_any_of_the_usual_ways(void **state)
{
    (void)state;
    const char *const files[] = {
        "\ufeffbrokerName=East\r\nfileReservedTime=48\r\nbrokerRole=ASYNC_MASTER\r\n",
        "BROKERNAME=East\nfilereservedtime=48\nBROKERROLE=async_master",
        "\n\t brokerName \t=  East \xc2\xa0\n\n  fileReservedTime : 48  \n\n",
        "brokerName=\"East\" # Ours\nfileReservedTime=48\t# Hours",
        "brokerName East\rfileReservedTime 48\r",
    };
    for (size_t i = 0; i < RJ_COUNT_OF(files); i++) {
        assert_int_equal(read_config(files[i]), RJ_OK);
        assert_contains(values(), "\nbroker.name=East\n");
        assert_contains(values(), "\nstore.retention=2d\n");
    }
}

static void no_apache_value_relaxes_a_safe_default(void **state)
{
    (void)state;
    assert_int_equal(read_config("flushDiskType=ASYNC_FLUSH"), RJ_OK);
    assert_int_equal(config.store_sync, RJ_SYNC_ALWAYS);
    assert_contains(last_report(), "flushDiskType (store.sync): ASYNC_FLUSH changes nothing");
    assert_int_equal(read_config("aclEnable=false\ncleanFileForciblyEnable=true"), RJ_OK);
    assert_int_equal(config.auth_mode, RJ_AUTH_AUTO);
    assert_int_equal(config.store_when_full, RJ_FULL_REFUSE);
    assert_int_equal(read_config("authenticationEnabled=true\naclEnable=false"), RJ_OK);
    assert_int_equal(config.auth_mode, RJ_AUTH_REQUIRED);

    assert_int_equal(read_config("flushDiskType=ASYNC_FLUSH\nstore.sync=interval"), RJ_OK);
    assert_int_equal(config.store_sync, RJ_SYNC_INTERVAL);
    assert_refused(read_config("flushDiskType=SYNC_FLUSH\nstore.sync=interval"), "also on line 1");
    assert_refused(read_config("aclEnable=true\n[auth]\nmode=none"), "conf:3: auth.mode: given");
}

static void a_file_that_relies_on_replicas_is_refused(void **state)
{
    (void)state;
    const char *const files[] = {
        "brokerRole=SLAVE",          "brokerId=1",       "enableDLegerCommitLog=true",
        "enableControllerMode=True", "inSyncReplicas=2", "allAckInSyncStateSet=true",
        "brokerPermission=4",        "useTLS=true",
    };
    for (size_t i = 0; i < RJ_COUNT_OF(files); i++) {
        assert_refused(read_config(files[i]), "cannot be honoured");
    }
}

static void other_wishes_for_safety_get_a_warning_of_their_own(void **state)
{
    (void)state;
    const char *const files[] = {"brokerRole=SYNC_MASTER", "aclEnabled=true", "totalReplicas=3",
                                 "initAuthenticationUser={\"password\":\"hush\"}",
                                 "tls.client.keyPassword=hush"};
    for (size_t i = 0; i < RJ_COUNT_OF(files); i++) {
        assert_int_equal(read_config(files[i]), RJ_OK);
        assert_contains(last_report(), "has no effect: ");
        assert_null(strstr(last_report(), "hush"));
    }
}

static void keys_without_meaning_are_listed(void **state)
{
    (void)state;
    assert_int_equal(read_config("deleteWhen=04\nbrokerId=0\nlistenPort=99\nmaxPopPollingSize=7"),
                     RJ_OK);
    assert_string_equal(
        last_report(),
        "test.conf: these keys have no meaning here: deleteWhen, brokerId, maxPopPollingSize");
}

static void mistakes_are_named_as_they_were_written(void **state)
{
    (void)state;
    assert_refused(read_config("\nlistenPort=http"),
                   "test.conf:2: listenPort (remoting.port): cannot be \"http\"");
    assert_refused(read_config("flushDiskType=FAST"), "takes `SYNC_FLUSH` or `ASYNC_FLUSH`");
    assert_refused(read_config("fileReservedTime=-1"), "a number alone is in `h`");
    assert_refused(read_config("brokerId=0\nstore.synk=always"), "the closest is \"store.sync\"");
    assert_refused(read_config("brokerId=0\n\n[store]\nsynk=always"), "test.conf:4: no key");
    assert_refused(read_config("dir = /srv"), "the closest is \"store.dir\"");
}

static void a_repeated_key_takes_its_last_value_as_in_java(void **state)
{
    (void)state;
    assert_int_equal(read_config("listenPort=100\nlistenPort=200"), RJ_OK);
    assert_int_equal(config.remoting_port, 200);
    assert_contains(last_report(), "the last value wins");
    assert_int_equal(read_config("aclEnable=true\nauthenticationEnabled=true"), RJ_OK);
}

static void an_outside_address_is_listened_on_only_with_a_choice_of_auth_mode(void **state)
{
    (void)state;
    assert_int_equal(read_config("brokerIP1=192.0.2.1"), RJ_OK);
    rj_apache_settle_address(&config);
    assert_refused(rj_plan_make(&config, &host, &plan), "auth.mode");

    assert_int_equal(read_config("brokerIP1=192.0.2.1\nauth.mode=none"), RJ_OK);
    rj_apache_settle_address(&config);
    assert_int_equal(rj_plan_make(&config, &host, &plan), RJ_OK);
    assert_contains(values(), "\nnet.bind=0.0.0.0\n");

    assert_int_equal(read_config("brokerName=a\nauth.mode=none"), RJ_OK);
    rj_apache_settle_address(&config);
    assert_contains(values(), "\nnet.bind=127.0.0.1\n");
    assert_contains(last_report(), "loopback only");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fresh_test(each_alias_sets_its_key_in_its_own_unit),
        fresh_test(what_is_shown_under_apache_names_reads_back_the_same),
        fresh_test(the_file_may_be_saved_in_any_of_the_usual_ways),
        fresh_test(no_apache_value_relaxes_a_safe_default),
        fresh_test(a_file_that_relies_on_replicas_is_refused),
        fresh_test(other_wishes_for_safety_get_a_warning_of_their_own),
        fresh_test(keys_without_meaning_are_listed),
        fresh_test(mistakes_are_named_as_they_were_written),
        fresh_test(a_repeated_key_takes_its_last_value_as_in_java),
        fresh_test(an_outside_address_is_listened_on_only_with_a_choice_of_auth_mode),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
