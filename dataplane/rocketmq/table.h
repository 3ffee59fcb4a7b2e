/* The processor table of the Remoting protocol. A new request is a row here and its processor. */
#pragma once
#include "dataplane/core/request.h"

/* Request code, processor, service, the dispatcher to start on, lane, flags, and what the caller
 * needs (see permission.h). ON(CHECK, ACTIONS) names a function of access/checks.h. */
/* clang-format off */
#define RJ_REMOTING_ROWS(X) \
    X(GET_ROUTEINFO_BY_TOPIC,    get_route,         NAMESERVER, anywhere,    FAST, 0, NOTHING) \
    X(GET_BROKER_CLUSTER_INFO,   get_cluster_info,  NAMESERVER, anywhere,    SLOW, 0, NOTHING) \
    X(GET_BROKER_MEMBER_GROUP,   get_member_group,  NAMESERVER, anywhere,    FAST, 0, NOTHING) \
    X(GET_ALL_TOPIC_LIST_FROM_NAMESERVER, list_topics,       NAMESERVER, anywhere,    SLOW, 0, ON(all_topics, LIST_OR_GET)) \
    X(GET_TOPICS_BY_CLUSTER,     list_topics,       NAMESERVER, anywhere,    SLOW, 0, ON(all_topics, LIST_OR_GET)) \
    X(GET_UNIT_TOPIC_LIST,       list_topics,       NAMESERVER, anywhere,    SLOW, 0, ON(all_topics, LIST_OR_GET)) \
    X(GET_HAS_UNIT_SUB_TOPIC_LIST, list_topics,       NAMESERVER, anywhere,    SLOW, 0, ON(all_topics, LIST_OR_GET)) \
    X(GET_HAS_UNIT_SUB_UNUNIT_TOPIC_LIST, list_topics,       NAMESERVER, anywhere,    SLOW, 0, ON(all_topics, LIST_OR_GET)) \
    X(GET_SYSTEM_TOPIC_LIST_FROM_NS, list_system_topics, NAMESERVER, anywhere,    SLOW, 0, ON(all_topics, LIST_OR_GET)) \
    X(WIPE_WRITE_PERM_OF_BROKER, set_write_permission, NAMESERVER, coordinator, SLOW, 0, ON_CLUSTER(UPDATE)) \
    X(ADD_WRITE_PERM_OF_BROKER,  set_write_permission, NAMESERVER, coordinator, SLOW, 0, ON_CLUSTER(UPDATE)) \
    X(REGISTER_BROKER,           register_broker,   NAMESERVER, coordinator, SLOW, RJ_ROW_FOLLOWS, ON_CLUSTER(UPDATE)) \
    X(UNREGISTER_BROKER,         unregister_broker, NAMESERVER, coordinator, FAST, 0, ON_CLUSTER(UPDATE)) \
    X(BROKER_HEARTBEAT,          broker_heartbeat,  NAMESERVER, coordinator, FAST, 0, ON_CLUSTER(UPDATE)) \
    X(QUERY_DATA_VERSION,        query_data_version, NAMESERVER, coordinator, SLOW, 0, ON_CLUSTER(UPDATE)) \
    X(REGISTER_TOPIC_IN_NAMESRV, register_topic,    NAMESERVER, coordinator, SLOW, 0, ON_CLUSTER(UPDATE)) \
    X(DELETE_TOPIC_IN_NAMESRV,   unregister_topic,  NAMESERVER, coordinator, FAST, 0, ON(topic, DELETE)) \
    X(PUT_KV_CONFIG,             put_value,         NAMESERVER, coordinator, FAST, 0, ON_CLUSTER(UPDATE)) \
    X(GET_KV_CONFIG,             get_value,         NAMESERVER, anywhere,    FAST, 0, ON_CLUSTER(GET)) \
    X(DELETE_KV_CONFIG,          delete_value,      NAMESERVER, coordinator, FAST, 0, ON_CLUSTER(UPDATE)) \
    X(GET_KVLIST_BY_NAMESPACE,   list_values,       NAMESERVER, anywhere,    SLOW, 0, ON_CLUSTER(GET)) \
    X(GET_NAMESRV_CONFIG,        get_nameserver_config, NAMESERVER, anywhere,    FAST, 0, ON_CLUSTER(GET)) \
    X(UPDATE_NAMESRV_CONFIG,     update_nameserver_config, NAMESERVER, coordinator, FAST, 0, ON_CLUSTER(UPDATE)) \
    X(SEND_MESSAGE,              send,              BROKER,     send_queue,  FAST, 0, ON(send, PUB)) \
    X(SEND_MESSAGE_V2,           send,              BROKER,     send_queue,  FAST, 0, ON(send, PUB)) \
    X(SEND_BATCH_MESSAGE,        send,              BROKER,     send_queue,  FAST, 0, ON(send, PUB)) \
    X(SEND_REPLY_MESSAGE,        send_reply,        BROKER,     anywhere,    FAST, RJ_ROW_WAITS | RJ_ROW_BULKY, ON(reply, PUB)) \
    X(SEND_REPLY_MESSAGE_V2,     send_reply,        BROKER,     anywhere,    FAST, RJ_ROW_WAITS | RJ_ROW_BULKY, ON(reply, PUB)) \
    X(RECALL_MESSAGE,            recall,            BROKER,     anywhere,    FAST, 0, ON(topic, PUB)) \
    X(LIST_TIMERS,               list_timers,       BROKER,     coordinator, FAST, 0, ON(topic_or_cluster, GET)) \
    X(END_TRANSACTION,           end_transaction,   BROKER,     half,        FAST, 0, INSIDE) \
    X(RESUME_CHECK_HALF_MESSAGE, resume_half,       BROKER,     anywhere,    FAST, 0, INSIDE) \
    X(CONSUMER_SEND_MSG_BACK,    send_back,         BROKER,     anywhere,    FAST, 0, ON(group, SUB)) \
    X(PULL_MESSAGE,              pull,              BROKER,     queue,       FAST, RJ_ROW_WAITS, ON(consumer_group_topic, SUB)) \
    X(LITE_PULL_MESSAGE,         pull,              BROKER,     queue,       FAST, RJ_ROW_WAITS, ON(consumer_group_topic, SUB)) \
    X(QUERY_CONSUMER_OFFSET,     query_offset,      BROKER,     queue,       FAST, 0, ON(consumer_group_topic, SUB_OR_GET)) \
    X(UPDATE_CONSUMER_OFFSET,    commit_offset,     BROKER,     queue,       FAST, 0, ON(consumer_group_topic, SUB_OR_UPDATE)) \
    X(GET_MAX_OFFSET,            get_max_offset,    BROKER,     queue,       FAST, 0, ON(topic, SUB_OR_GET)) \
    X(GET_MIN_OFFSET,            get_min_offset,    BROKER,     queue,       FAST, 0, ON(topic, SUB_OR_GET)) \
    X(SEARCH_OFFSET_BY_TIMESTAMP, search_offset,     BROKER,     queue,       FAST, 0, ON(topic, SUB_OR_GET)) \
    X(GET_EARLIEST_MSG_STORETIME, get_earliest_time, BROKER,     queue,       FAST, 0, ON(topic, SUB_OR_GET)) \
    X(POP_MESSAGE,               pop,               BROKER,     pop_queue,   FAST, RJ_ROW_WAITS, ON(consumer_group_topic, SUB)) \
    X(PEEK_MESSAGE,              pop,               BROKER,     pop_queue,   FAST, RJ_ROW_WAITS, ON(consumer_group_topic, SUB)) \
    X(NOTIFICATION,              pop,               BROKER,     pop_queue,   FAST, RJ_ROW_WAITS, ON(consumer_group_topic, SUB)) \
    X(POLLING_INFO,              polling_info,      BROKER,     coordinator, FAST, 0, ON(consumer_group_topic, SUB_OR_GET)) \
    X(ACK_MESSAGE,               ack,               BROKER,     queue,       FAST, 0, ON(consumer_group_topic, SUB)) \
    X(BATCH_ACK_MESSAGE,         batch_ack,         BROKER,     anywhere,    SLOW, 0, INSIDE) \
    X(CHANGE_MESSAGE_INVISIBLETIME, change_invisible_time, BROKER,     queue,       FAST, 0, ON(consumer_group_topic, SUB)) \
    X(QUERY_ASSIGNMENT,          query_assignment,  BROKER,     anywhere,    SLOW, 0, INSIDE) \
    X(SET_MESSAGE_REQUEST_MODE,  set_request_mode,  BROKER,     coordinator, SLOW, 0, INSIDE) \
    X(GET_ALL_MESSAGE_REQUEST_MODE, get_request_modes, BROKER,     anywhere,    SLOW, 0, ON_CLUSTER(GET)) \
    X(HEART_BEAT,                heartbeat,         BROKER,     coordinator, SLOW, RJ_ROW_FOLLOWS, INSIDE) \
    X(UNREGISTER_CLIENT,         unregister_client, BROKER,     coordinator, FAST, 0, ON(leaver, SUB)) \
    X(GET_CONSUMER_LIST_BY_GROUP, get_consumer_ids,  BROKER,     coordinator, FAST, 0, ON(consumer_group, SUB_OR_GET)) \
    X(UPDATE_AND_CREATE_TOPIC_LIST, update_topics,     BROKER,     coordinator, SLOW, 0, INSIDE) \
    X(GET_TOPIC_CONFIG,          get_topic,         BROKER,     anywhere,    FAST, 0, ON(topic, GET)) \
    X(UPDATE_AND_CREATE_SUBSCRIPTIONGROUP, update_groups,     BROKER,     coordinator, SLOW, 0, INSIDE) \
    X(UPDATE_AND_CREATE_SUBSCRIPTIONGROUP_LIST, update_groups,     BROKER,     coordinator, SLOW, 0, INSIDE) \
    X(GET_SUBSCRIPTIONGROUP_CONFIG, get_group,         BROKER,     anywhere,    FAST, 0, ON(group, GET)) \
    X(GET_ALL_SUBSCRIPTIONGROUP_CONFIG, get_all_groups,    BROKER,     anywhere,    SLOW, 0, ON(all_groups, LIST_OR_GET)) \
    X(UPDATE_AND_GET_GROUP_FORBIDDEN, forbid_group,      BROKER,     coordinator, FAST, 0, ON(group_topic, UPDATE)) \
    X(QUERY_MESSAGE,             query_messages,    BROKER,     anywhere,    FAST, RJ_ROW_WAITS, ON(topic, SUB_OR_GET)) \
    X(VIEW_MESSAGE_BY_ID,        view_message,      BROKER,     anywhere,    FAST, 0, INSIDE) \
    X(CHECK_CLIENT_CONFIG,       check_subscription, BROKER,     anywhere,    SLOW, 0, INSIDE) \
    X(GET_ALL_TOPIC_CONFIG,      get_all_topics,    BROKER,     anywhere,    SLOW, 0, ON(all_topics, LIST_OR_GET)) \
    X(GET_SYSTEM_TOPIC_LIST_FROM_BROKER, get_own_topics,    BROKER,     anywhere,    SLOW, 0, ON(all_topics, LIST_OR_GET)) \
    X(DELETE_TOPIC_IN_BROKER,    delete,            BROKER,     coordinator, SLOW, 0, ON(topic, DELETE)) \
    X(DELETE_SUBSCRIPTIONGROUP,  delete,            BROKER,     coordinator, SLOW, 0, ON(group_name, DELETE)) \
    X(DELETE_TOPIC_IN_BROKER_LIST, delete_list,       BROKER,     coordinator, SLOW, 0, INSIDE) \
    X(DELETE_SUBSCRIPTIONGROUP_LIST, delete_list,       BROKER,     coordinator, SLOW, 0, INSIDE) \
    X(CLEAN_EXPIRED_CONSUMEQUEUE, clean_up,          BROKER,     anywhere,    FAST, 0, ON_CLUSTER(UPDATE)) \
    X(CLEAN_UNUSED_TOPIC,        clean_up,          BROKER,     anywhere,    FAST, 0, ON_CLUSTER(UPDATE)) \
    X(DELETE_EXPIRED_COMMITLOG,  clean_up,          BROKER,     anywhere,    FAST, 0, ON_CLUSTER(UPDATE)) \
    X(GET_TOPIC_STATS_INFO,      get_topic_stats,   BROKER,     anywhere,    SLOW, 0, ON(topic, SUB_OR_GET)) \
    X(QUERY_CONSUME_QUEUE,       get_queue_index,   BROKER,     queue,       FAST, 0, ON(topic, GET)) \
    X(GET_CONSUME_STATS,         get_progress,      BROKER,     anywhere,    SLOW, 0, ON(consumer_group, GET)) \
    X(GET_BROKER_CONSUME_STATS,  get_all_progress,  BROKER,     anywhere,    SLOW, 0, ON_CLUSTER(GET)) \
    X(QUERY_CONSUME_TIME_SPAN,   get_time_spans,    BROKER,     anywhere,    SLOW, 0, ON(group_topic, GET)) \
    X(QUERY_TOPIC_CONSUME_BY_WHO, survey_topic,      BROKER,     anywhere,    SLOW, 0, ON(topic, GET)) \
    X(QUERY_CORRECTION_OFFSET,   survey_topic,      BROKER,     anywhere,    SLOW, 0, ON(topic, GET)) \
    X(QUERY_TOPICS_BY_CONSUMER,  get_topics_of,     BROKER,     anywhere,    SLOW, 0, ON(group, GET)) \
    X(GET_ALL_CONSUMER_OFFSET,   get_all_offsets,   BROKER,     anywhere,    SLOW, 0, ON_CLUSTER(GET)) \
    X(INVOKE_BROKER_TO_RESET_OFFSET, reset_offsets,     BROKER,     anywhere,    SLOW, 0, ON(group_topic, UPDATE)) \
    X(CLONE_GROUP_OFFSET,        clone_offsets,     BROKER,     coordinator, FAST, 0, ON(clone, UPDATE)) \
    X(GET_BROKER_RUNTIME_INFO,   get_runtime,       BROKER,     anywhere,    SLOW, 0, ON_CLUSTER(GET)) \
    X(VIEW_BROKER_STATS_DATA,    get_statistic,     BROKER,     anywhere,    SLOW, 0, ON_CLUSTER(GET)) \
    X(GET_BROKER_CONFIG,         get_config,        BROKER,     anywhere,    SLOW, RJ_ROW_ASIDE, ON_CLUSTER(GET)) \
    X(UPDATE_BROKER_CONFIG,      update_config,     BROKER,     anywhere,    SLOW, RJ_ROW_ASIDE, ON_CLUSTER(UPDATE)) \
    X(GET_CONSUMER_CONNECTION_LIST, get_connections,   BROKER,     anywhere,    SLOW, 0, ON(consumer_group, GET)) \
    X(GET_PRODUCER_CONNECTION_LIST, get_connections,   BROKER,     anywhere,    SLOW, 0, ON_CLUSTER(GET)) \
    X(GET_ALL_PRODUCER_INFO,     get_producers,     BROKER,     anywhere,    SLOW, 0, ON_CLUSTER(GET)) \
    X(QUERY_SUBSCRIPTION_BY_CONSUMER, get_subscription,  BROKER,     anywhere,    FAST, 0, ON(group_topic, GET)) \
    X(GET_CONSUMER_RUNNING_INFO, ask_consumer,      BROKER,     coordinator, FAST, 0, ON(consumer_group, GET)) \
    X(CONSUME_MESSAGE_DIRECTLY,  ask_consumer,      BROKER,     coordinator, FAST, 0, ON(consumer_group, SUB)) \
    X(INVOKE_BROKER_TO_GET_CONSUMER_STATUS, canvass_consumers, BROKER,     coordinator, FAST, 0, ON(group_topic, GET)) \
    X(LOCK_BATCH_MQ,             lock_queues,       BROKER,     coordinator, SLOW, 0, INSIDE) \
    X(UNLOCK_BATCH_MQ,           lock_queues,       BROKER,     coordinator, SLOW, 0, INSIDE) \
    X(KAFKA_REPORT,              kafka_report,      BROKER,     coordinator, FAST, 0, ON_CLUSTER(UPDATE)) \
    X(GET_REPLICAS,              get_replicas,      EITHER,     anywhere,    FAST, RJ_ROW_ASIDE, ON_CLUSTER(GET)) \
    X(HAND_OVER,                 change_replicas,   BROKER,     anywhere,    SLOW, RJ_ROW_ASIDE, ON_CLUSTER(UPDATE)) \
    X(FORGET_REPLICA,            change_replicas,   BROKER,     anywhere,    SLOW, RJ_ROW_ASIDE, ON_CLUSTER(UPDATE)) \
    X(AUTH_CREATE_USER,          put_user,          BROKER,     anywhere,    SLOW, 0, SUPER) \
    X(AUTH_UPDATE_USER,          put_user,          BROKER,     anywhere,    SLOW, 0, SUPER) \
    X(AUTH_DELETE_USER,          delete_user,       BROKER,     anywhere,    SLOW, 0, SUPER) \
    X(AUTH_GET_USER,             get_user,          BROKER,     anywhere,    SLOW, 0, ON_CLUSTER(GET)) \
    X(AUTH_LIST_USER,            list_users,        BROKER,     anywhere,    SLOW, 0, ON_CLUSTER(GET)) \
    X(AUTH_CREATE_ACL,           put_rules,         BROKER,     anywhere,    SLOW, 0, SUPER) \
    X(AUTH_UPDATE_ACL,           put_rules,         BROKER,     anywhere,    SLOW, 0, SUPER) \
    X(AUTH_DELETE_ACL,           delete_rules,      BROKER,     anywhere,    SLOW, 0, SUPER) \
    X(AUTH_GET_ACL,              get_rules,         BROKER,     anywhere,    SLOW, 0, ON_CLUSTER(GET)) \
    X(AUTH_LIST_ACL,             list_rules,        BROKER,     anywhere,    SLOW, 0, ON_CLUSTER(GET)) \
    X(UPDATE_AND_CREATE_TOPIC,   update_topic,      BROKER,     coordinator, FAST, 0, ON(topic_setup, CREATE))
/* clang-format on */

#define X(code, processor, service, route, lane, flags, needs) rj_step_fn rj_process_##processor;
RJ_REMOTING_ROWS(X) /* NOLINT(readability-redundant-declaration): rows share processors. */
#undef X

/* A code that the service lacks gets the default row, which refuses it. */
const struct rj_row *rj_remoting_row_for(enum rj_service service, int32_t code);
