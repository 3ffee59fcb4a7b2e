/* A sample of each request of the Remoting protocol, and what it needs. */
#include <inttypes.h>

#include "codec/rocketmq/offset_id.h"
#include "dataplane/rocketmq/produce/transactions.h"
#include "dataplane/rocketmq/rocketmq.h"
#include "dataplane/rocketmq/table.h"
#include "tests/dataplane/access/prober.h"

struct sample {
    int32_t code;
    struct rj_needs needs;
    const char *fields;
    const char *body;
    /* Sets up what the request refers to, and adds the fields that name it. */
    struct rj_test_request (*prepare)(struct rj_test_peer *admin, struct rj_test_request request);
};

static struct rj_test_request with_id(struct rj_test_request request, uint64_t position)
{
    uint8_t id[RJ_OFFSET_ID_MAX_BYTES];
    size_t bytes = rj_offset_id_encode(id, &(struct rj_address){.ip_bytes = 4}, position);
    return rj_test_with(request, "offset=%" PRIu64 " msgId=%.*s", position, (int)bytes, id);
}

static struct rj_test_request message(struct rj_test_peer *admin, struct rj_test_request request)
{
    return with_id(request, rj_rig_store(admin, "Orders", "", NULL));
}

static struct rj_test_request consumer(struct rj_test_peer *admin, struct rj_test_request request)
{
    assert_reply(
        rj_rig_ask(admin, RJ_RIG_ADMIN, rj_java_heartbeat("c", "billing", "Orders", "*", "FIRST")),
        SUCCESS);
    return message(admin, request);
}

static struct rj_test_request half(struct rj_test_peer *admin, struct rj_test_request request)
{
    int64_t id = 0;
    uint64_t position = rj_rig_store(admin, "Orders", "TRAN_MSG=true PGROUP=bank", &id);
    return rj_test_with(request, "tranStateTableOffset=%" PRId64 " commitLogOffset=%" PRIu64, id,
                        position);
}

static struct rj_test_request abandoned(struct rj_test_peer *admin, struct rj_test_request request)
{
    (void)half(admin, request);
    rj_test_broker_run_for(admin->broker,
                           2 * admin->broker->settings.broker.transaction_timeout_ms);
    const struct rj_command *reply = NULL;
    for (int queue = 0; reply == NULL || reply->code != RJ_REPLY_SUCCESS; queue++) {
        assert_in_range(queue, 0, RJ_LANES);
        reply =
            rj_rig_ask(admin, RJ_RIG_ADMIN, rj_java_pull("tools", RJ_ABANDONED_TOPIC, queue, 0, 0));
    }
    struct rj_placement placement;
    (void)rj_test_record(reply, 0, &placement);
    return with_id(request, placement.log_offset);
}

/* clang-format off */
#define ANYONE {.audience = RJ_FOR_ANYONE}
#define SUPER {.audience = RJ_FOR_SUPER_USERS}
#define ALL(...) {.all = {__VA_ARGS__}}
#define CLUSTER(actions) ALL({"Cluster:DefaultCluster", actions})
#define TOPIC(actions) ALL({"Topic:Orders", actions})
#define GROUP(actions) ALL({"Group:billing", actions})
#define BOTH(actions) ALL({"Topic:Orders", actions}, {"Group:billing", actions})
#define ALL_TOPICS ALL({"Topic:*", LIST | GET})
#define S(name, ...) {.code = RJ_REQUEST_##name, __VA_ARGS__}

enum {
    PUB = RJ_MAY_PUB, SUB = RJ_MAY_SUB, CREATE = RJ_MAY_CREATE, UPDATE = RJ_MAY_UPDATE,
    DELETE = RJ_MAY_DELETE, GET = RJ_MAY_GET, LIST = RJ_MAY_LIST,
};

#define QUEUE "topic=Orders queueId=0 "
#define READER QUEUE "consumerGroup=billing "
#define PAIR "topic=Orders group=billing "
#define PULL READER "queueOffset=0 maxMsgNums=1"
#define POP READER "maxMsgNums=1 invisibleTime=1000 pollTime=0 bornTime=0 initMode=0"
#define LOCK "{'clientId':'c','consumerGroup':'billing','mqSet':[" \
             "{'brokerName':'broker-a','queueId':0,'topic':'Orders'}]}"
#define RULES "{'policies':[{'entries':[{'resource':'*','actions':['Get'],'decision':'Deny'}]}]}"

static const struct sample samples[] = {
    S(GET_ROUTEINFO_BY_TOPIC, ANYONE, "topic=Orders"),
    S(GET_BROKER_CLUSTER_INFO, ANYONE),
    S(GET_BROKER_MEMBER_GROUP, ANYONE, "clusterName=DefaultCluster brokerName=broker-a"),
    S(GET_ALL_TOPIC_LIST_FROM_NAMESERVER, ALL_TOPICS),
    S(GET_TOPICS_BY_CLUSTER, ALL_TOPICS, "cluster=DefaultCluster"),
    S(GET_UNIT_TOPIC_LIST, ALL_TOPICS),
    S(GET_HAS_UNIT_SUB_TOPIC_LIST, ALL_TOPICS),
    S(GET_HAS_UNIT_SUB_UNUNIT_TOPIC_LIST, ALL_TOPICS),
    S(GET_SYSTEM_TOPIC_LIST_FROM_NS, ALL_TOPICS),
    S(WIPE_WRITE_PERM_OF_BROKER, CLUSTER(UPDATE), "brokerName=other"),
    S(ADD_WRITE_PERM_OF_BROKER, CLUSTER(UPDATE), "brokerName=other"),
    S(REGISTER_BROKER, CLUSTER(UPDATE), "brokerName=other"),
    S(UNREGISTER_BROKER, CLUSTER(UPDATE), "brokerName=other"),
    S(BROKER_HEARTBEAT, CLUSTER(UPDATE), "brokerName=other"),
    S(QUERY_DATA_VERSION, CLUSTER(UPDATE), "brokerName=other"),
    S(REGISTER_TOPIC_IN_NAMESRV, CLUSTER(UPDATE), "topic=Elsewhere"),
    S(DELETE_TOPIC_IN_NAMESRV, ALL({"Topic:Doomed", DELETE}), "topic=Doomed"),
    S(PUT_KV_CONFIG, CLUSTER(UPDATE), "namespace=n key=k value=v"),
    S(GET_KV_CONFIG, CLUSTER(GET), "namespace=n key=k"),
    S(DELETE_KV_CONFIG, CLUSTER(UPDATE), "namespace=n key=k"),
    S(GET_KVLIST_BY_NAMESPACE, CLUSTER(GET), "namespace=n"),
    S(GET_NAMESRV_CONFIG, CLUSTER(GET)),
    S(UPDATE_NAMESRV_CONFIG, CLUSTER(UPDATE), "", "orderMessageEnable=false"),

    S(SEND_MESSAGE, TOPIC(PUB), QUEUE, "body"),
    S(SEND_MESSAGE_V2, TOPIC(PUB), "b=Orders e=0", "body"),
    S(SEND_BATCH_MESSAGE, TOPIC(PUB), "b=Orders e=0 m=true", "body"),
    S(SEND_REPLY_MESSAGE, TOPIC(PUB), QUEUE, "body"),
    S(SEND_REPLY_MESSAGE_V2, TOPIC(PUB), "b=Orders e=0", "body"),
    S(RECALL_MESSAGE, TOPIC(PUB), "topic=Orders recallHandle=h"),
    S(LIST_TIMERS, TOPIC(GET), "topic=Orders"),
    S(END_TRANSACTION, TOPIC(PUB), "producerGroup=bank commitOrRollback=8 topic=Other", NULL, half),
    S(RESUME_CHECK_HALF_MESSAGE, TOPIC(UPDATE), "topic=Other", NULL, abandoned),
    S(CONSUMER_SEND_MSG_BACK, BOTH(SUB), "group=billing originTopic=Other", NULL, message),

    S(PULL_MESSAGE, BOTH(SUB), PULL),
    S(LITE_PULL_MESSAGE, BOTH(SUB), PULL),
    S(QUERY_CONSUMER_OFFSET, BOTH(SUB | GET), READER),
    S(UPDATE_CONSUMER_OFFSET, BOTH(SUB | UPDATE), READER "commitOffset=0"),
    S(GET_MAX_OFFSET, TOPIC(SUB | GET), QUEUE),
    S(GET_MIN_OFFSET, TOPIC(SUB | GET), QUEUE),
    S(SEARCH_OFFSET_BY_TIMESTAMP, TOPIC(SUB | GET), QUEUE "timestamp=0"),
    S(GET_EARLIEST_MSG_STORETIME, TOPIC(SUB | GET), QUEUE),
    S(POP_MESSAGE, BOTH(SUB), POP),
    S(PEEK_MESSAGE, BOTH(SUB), POP),
    S(NOTIFICATION, BOTH(SUB), POP),
    S(POLLING_INFO, BOTH(SUB | GET), READER),
    S(ACK_MESSAGE, BOTH(SUB), READER "offset=0"),
    S(BATCH_ACK_MESSAGE, BOTH(SUB), "", "{'acks':[{'c':'billing','t':'Orders','r':'0','so':0,"
                                        "'q':0,'rq':0,'pt':1,'it':1000,'b':'AQ=='}]}"),
    S(CHANGE_MESSAGE_INVISIBLETIME, BOTH(SUB), READER "offset=0 invisibleTime=1000"),
    S(QUERY_ASSIGNMENT, BOTH(SUB | GET), "", "{'topic':'Orders','consumerGroup':'billing',"
                                             "'clientId':'c','strategyName':'AVG',"
                                             "'messageModel':'CLUSTERING'}"),
    S(SET_MESSAGE_REQUEST_MODE, BOTH(SUB | UPDATE), "",
      "{'topic':'Orders','consumerGroup':'billing','mode':'PULL'}"),
    S(GET_ALL_MESSAGE_REQUEST_MODE, CLUSTER(GET)),
    S(HEART_BEAT, BOTH(SUB), "", "{'clientID':'d','consumerDataSet':[{'groupName':'billing',"
                                 "'subscriptionDataSet':[{'topic':'%RETRY%billing'},"
                                 "{'topic':'Orders'}]}]}"),
    S(UNREGISTER_CLIENT, GROUP(SUB), "clientID=d consumerGroup=billing"),
    S(GET_CONSUMER_LIST_BY_GROUP, GROUP(SUB | GET), "consumerGroup=billing"),
    S(LOCK_BATCH_MQ, BOTH(SUB), "", LOCK),
    S(UNLOCK_BATCH_MQ, BOTH(SUB), "", LOCK),
    S(QUERY_MESSAGE, TOPIC(SUB | GET), "topic=Orders key=k maxNum=0 beginTimestamp=0 endTimestamp=1"),
    S(VIEW_MESSAGE_BY_ID, TOPIC(SUB | GET), "topic=Other", NULL, message),
    S(CHECK_CLIENT_CONFIG, GROUP(SUB), "", "{'group':'billing','subscriptionData':{}}"),

    S(UPDATE_AND_CREATE_TOPIC, TOPIC(CREATE | UPDATE),
      "topic=Orders readQueueNums=4 writeQueueNums=4 perm=6"),
    S(UPDATE_AND_CREATE_TOPIC_LIST, TOPIC(CREATE | UPDATE), "",
      "{'topicConfigList':[{'topicName':'Orders'}]}"),
    S(UPDATE_AND_CREATE_SUBSCRIPTIONGROUP, GROUP(CREATE | UPDATE), "", "{'groupName':'billing'}"),
    S(UPDATE_AND_CREATE_SUBSCRIPTIONGROUP_LIST, GROUP(CREATE | UPDATE), "",
      "{'groupConfigList':[{'groupName':'billing'}]}"),
    S(GET_TOPIC_CONFIG, TOPIC(GET), "topic=Orders"),
    S(GET_SUBSCRIPTIONGROUP_CONFIG, GROUP(GET), "group=billing"),
    S(GET_ALL_SUBSCRIPTIONGROUP_CONFIG, ALL({"Group:*", LIST | GET})),
    S(UPDATE_AND_GET_GROUP_FORBIDDEN, BOTH(UPDATE), PAIR "readable=true"),
    S(GET_ALL_TOPIC_CONFIG, ALL_TOPICS),
    S(GET_SYSTEM_TOPIC_LIST_FROM_BROKER, ALL_TOPICS),
    S(DELETE_TOPIC_IN_BROKER, ALL({"Topic:Doomed", DELETE}), "topic=Doomed"),
    S(DELETE_SUBSCRIPTIONGROUP, ALL({"Group:doomed", DELETE}), "groupName=doomed"),
    S(DELETE_TOPIC_IN_BROKER_LIST, ALL({"Topic:A", DELETE}, {"Topic:B", DELETE}), "",
      "{'topicList':['A','B']}"),
    S(DELETE_SUBSCRIPTIONGROUP_LIST, ALL({"Group:a", DELETE}, {"Group:b", DELETE}), "",
      "{'groupNameList':['a','b']}"),
    S(CLEAN_EXPIRED_CONSUMEQUEUE, CLUSTER(UPDATE)),
    S(CLEAN_UNUSED_TOPIC, CLUSTER(UPDATE)),
    S(DELETE_EXPIRED_COMMITLOG, CLUSTER(UPDATE)),
    S(GET_TOPIC_STATS_INFO, TOPIC(SUB | GET), "topic=Orders"),
    S(QUERY_CONSUME_QUEUE, TOPIC(GET), QUEUE "index=0 count=1"),
    S(GET_CONSUME_STATS, GROUP(GET), "consumerGroup=billing"),
    S(GET_BROKER_CONSUME_STATS, CLUSTER(GET)),
    S(QUERY_CONSUME_TIME_SPAN, BOTH(GET), PAIR),
    S(QUERY_TOPIC_CONSUME_BY_WHO, TOPIC(GET), "topic=Orders"),
    S(QUERY_CORRECTION_OFFSET, TOPIC(GET), "topic=Orders"),
    S(QUERY_TOPICS_BY_CONSUMER, GROUP(GET), "group=billing"),
    S(GET_ALL_CONSUMER_OFFSET, CLUSTER(GET)),
    S(INVOKE_BROKER_TO_RESET_OFFSET, BOTH(UPDATE), PAIR "timestamp=0 isForce=true"),
    S(CLONE_GROUP_OFFSET,
      ALL({"Topic:Orders", UPDATE}, {"Group:billing", GET | UPDATE}, {"Group:copy", UPDATE}),
      "topic=Orders srcGroup=billing destGroup=copy"),
    S(GET_BROKER_RUNTIME_INFO, CLUSTER(GET)),
    S(VIEW_BROKER_STATS_DATA, CLUSTER(GET), "statsName=TOPIC_PUT_NUMS statsKey=Orders"),
    S(GET_BROKER_CONFIG, CLUSTER(GET)),
    S(KAFKA_REPORT, CLUSTER(UPDATE)),
    S(GET_REPLICAS, CLUSTER(GET)),
    S(HAND_OVER, CLUSTER(UPDATE)),
    S(FORGET_REPLICA, CLUSTER(UPDATE), "member=m"),
    S(UPDATE_BROKER_CONFIG, CLUSTER(UPDATE)),
    S(GET_CONSUMER_CONNECTION_LIST, GROUP(GET), "consumerGroup=billing"),
    S(GET_PRODUCER_CONNECTION_LIST, CLUSTER(GET), "producerGroup=bank"),
    S(GET_ALL_PRODUCER_INFO, CLUSTER(GET)),
    S(QUERY_SUBSCRIPTION_BY_CONSUMER, BOTH(GET), PAIR),
    S(GET_CONSUMER_RUNNING_INFO, GROUP(GET), "consumerGroup=billing clientId=absent"),
    S(CONSUME_MESSAGE_DIRECTLY, BOTH(SUB), "consumerGroup=billing clientId=c topic=Other", NULL,
      consumer),
    S(INVOKE_BROKER_TO_GET_CONSUMER_STATUS, BOTH(GET), PAIR "clientAddr=absent"),

    S(AUTH_CREATE_USER, SUPER, "username=new", "{'password':'new-secret'}"),
    S(AUTH_UPDATE_USER, SUPER, "username=new", "{'userType':'Super'}"),
    S(AUTH_DELETE_USER, SUPER, "username=new"),
    S(AUTH_GET_USER, CLUSTER(GET), "username=user"),
    S(AUTH_LIST_USER, CLUSTER(GET)),
    S(AUTH_CREATE_ACL, SUPER, "subject=User:user", RULES),
    S(AUTH_UPDATE_ACL, SUPER, "subject=User:user", RULES),
    S(AUTH_DELETE_ACL, SUPER, "subject=User:user"),
    S(AUTH_GET_ACL, CLUSTER(GET), "subject=User:user"),
    S(AUTH_LIST_ACL, CLUSTER(GET)),
    /* The row for codes that have none. */
    S(GET_ALL_DELAY_OFFSET, {.audience = RJ_FOR_ANY_ACCOUNT}),
};
/* clang-format on */

static const struct sample *sample_of(const struct rj_row *row, uint16_t *port)
{
    for (const struct sample *sample = samples; sample < samples + RJ_COUNT_OF(samples); sample++) {
        const struct rj_row *own = rj_remoting_row_for(RJ_SERVICE_BROKER, sample->code);
        const struct rj_row *other = rj_remoting_row_for(RJ_SERVICE_NAMESERVER, sample->code);
        bool is_nameservers = other != rj_remoting_row_for(RJ_SERVICE_NAMESERVER, -1);
        if (row == (is_nameservers ? other : own)) {
            *port = is_nameservers ? RJ_TEST_NAMESERVER_PORT : RJ_TEST_BROKER_PORT;
            return sample;
        }
    }
    return NULL;
}

static const struct rj_needs *needs(const struct rj_row *row)
{
    uint16_t port = 0;
    const struct sample *sample = sample_of(row, &port);
    return sample != NULL ? &sample->needs : NULL;
}

static bool is_refused(struct rj_test_peer *admin, const struct rj_row *row, const char *account,
                       const char *secret)
{
    uint16_t port = 0;
    const struct sample *sample = sample_of(row, &port);
    assert_non_null(sample);
    struct rj_test_request request =
        rj_rig_json(rj_test_request(sample->code, "%s", sample->fields ? sample->fields : ""), "%s",
                    sample->body != NULL ? sample->body : "");
    if (sample->prepare != NULL) {
        request = sample->prepare(admin, request);
    }
    struct rj_test_peer *peer = rj_test_connect_to(admin->broker, port, "10.0.0.2:40000");
    const struct rj_command *reply =
        rj_test_await(peer, account != NULL ? rj_rig_post_with(peer, account, secret, request)
                                            : rj_test_post(peer, request));
    assert_non_null(reply);
    rj_test_client_break(peer->client);
    return reply->code == RJ_REPLY_NO_PERMISSION;
}

const struct rj_prober rj_remoting_prober = {
    .protocol = &rj_remoting,
    .needs = needs,
    .is_refused = is_refused,
};
