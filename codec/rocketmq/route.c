#include "codec/rocketmq/route.h"

#include "codec/base/number.h"
#include "codec/rocketmq/json_writer.h"

static void write_broker(struct rj_json_writer *json, const char *name,
                         const struct rj_route_broker *broker, bool quoted_ids)
{
    rj_json_open_object(json, name);
    rj_json_open_object(json, "brokerAddrs");
    for (size_t i = 0; i < broker->address_count; i++) {
        int64_t id = broker->addresses[i].broker_id;
        uint8_t text[RJ_NUMBER_MAX_BYTES];
        if (quoted_ids) {
            rj_json_key(json, rj_slice_of(text, rj_number_format_i64(text, id)));
        } else {
            rj_json_number_key(json, id);
        }
        rj_json_text(json, NULL, broker->addresses[i].address);
    }
    rj_json_close_object(json);
    rj_json_text(json, "brokerName", broker->name);
    rj_json_text(json, "cluster", broker->cluster);
    rj_json_bool(json, "enableActingMaster", false);
    rj_json_close_object(json);
}

static void write_queues(struct rj_json_writer *json, const struct rj_route_queues *queues)
{
    rj_json_open_object(json, NULL);
    rj_json_text(json, "brokerName", queues->broker_name);
    rj_json_number(json, "perm", queues->perm);
    rj_json_number(json, "readQueueNums", queues->read_count);
    rj_json_number(json, "topicSysFlag", queues->sys_flag);
    rj_json_number(json, "writeQueueNums", queues->write_count);
    rj_json_close_object(json);
}

void rj_topic_route_encode(struct rj_builder *out, const struct rj_topic_route *route,
                           bool quoted_ids)
{
    struct rj_json_writer json = rj_json_writer_over(out);
    rj_json_open_object(&json, NULL);
    rj_json_open_array(&json, "brokerDatas");
    for (size_t i = 0; i < route->broker_count; i++) {
        write_broker(&json, NULL, &route->brokers[i], quoted_ids);
    }
    rj_json_close_array(&json);
    rj_json_open_object(&json, "filterServerTable");
    rj_json_close_object(&json);
    if (route->order.len > 0) {
        rj_json_text(&json, "orderTopicConf", route->order);
    }
    rj_json_open_array(&json, "queueDatas");
    for (size_t i = 0; i < route->queues_count; i++) {
        write_queues(&json, &route->queues[i]);
    }
    rj_json_close_array(&json);
    rj_json_close_object(&json);
}

/* The first broker from `from` on that is in `cluster`, or `count`. */
static size_t find_in_cluster(const struct rj_route_broker *brokers, size_t count, size_t from,
                              struct rj_slice cluster)
{
    while (from < count && !rj_slice_equal(brokers[from].cluster, cluster)) {
        from++;
    }
    return from;
}

void rj_cluster_info_encode(struct rj_builder *out, const struct rj_route_broker *brokers,
                            size_t count)
{
    struct rj_json_writer json = rj_json_writer_over(out);
    rj_json_open_object(&json, NULL);
    rj_json_open_object(&json, "brokerAddrTable");
    for (size_t i = 0; i < count; i++) {
        rj_json_key(&json, brokers[i].name);
        write_broker(&json, NULL, &brokers[i], false);
    }
    rj_json_close_object(&json);
    rj_json_open_object(&json, "clusterAddrTable");
    for (size_t i = 0; i < count; i++) {
        struct rj_slice cluster = brokers[i].cluster;
        if (find_in_cluster(brokers, count, 0, cluster) == i) {
            rj_json_key(&json, cluster);
            rj_json_open_array(&json, NULL);
            for (size_t j = i; j < count; j = find_in_cluster(brokers, count, j + 1, cluster)) {
                rj_json_text(&json, NULL, brokers[j].name);
            }
            rj_json_close_array(&json);
        }
    }
    rj_json_close_object(&json);
    rj_json_close_object(&json);
}

void rj_member_group_encode(struct rj_builder *out, const struct rj_route_broker *broker)
{
    struct rj_json_writer json = rj_json_writer_over(out);
    rj_json_open_object(&json, NULL);
    write_broker(&json, "brokerMemberGroup", broker, false);
    rj_json_close_object(&json);
}

static void read_broker(struct rj_json_document *doc, json_t *object, void *item)
{
    struct rj_route_broker *out = item;
    out->cluster = rj_json_get_text(doc, object, "cluster");
    out->name = rj_json_require_text(doc, object, "brokerName");

    json_t *table = json_object_get(object, "brokerAddrs");
    bool valid = json_is_object(table);
    out->address_count = json_object_size(table);
    struct rj_route_address *addresses =
        rj_json_document_allocate(doc, &out->address_count, sizeof *addresses);
    void *entry = json_object_iter(table);
    for (size_t i = 0; valid && i < out->address_count; i++) {
        const char *id = json_object_iter_key(entry);
        valid = rj_number_parse_i64(rj_slice_of_text(id), &addresses[i].broker_id);
        if (valid) {
            addresses[i].address = rj_json_require_text(doc, table, id);
        }
        entry = json_object_iter_next(table, entry);
    }
    if (!valid) {
        rj_json_document_reject(doc, "brokerAddrs");
    }
    out->addresses = addresses;
}

static void read_queues(struct rj_json_document *doc, json_t *object, void *item)
{
    struct rj_route_queues *out = item;
    out->broker_name = rj_json_require_text(doc, object, "brokerName");
    out->read_count = rj_json_get_i32(doc, object, "readQueueNums");
    out->write_count = rj_json_get_i32(doc, object, "writeQueueNums");
    out->perm = rj_json_get_i32(doc, object, "perm");
    out->sys_flag = rj_json_get_i32(doc, object, "topicSysFlag");
}

enum rj_err rj_topic_route_decode(struct rj_json_document *doc, struct rj_slice body,
                                  struct rj_topic_route *out)
{
    rj_json_document_init(doc, body);
    out->order = rj_json_get_text(doc, doc->root, "orderTopicConf");
    out->brokers = rj_json_get_array(doc, doc->root, "brokerDatas", read_broker,
                                     sizeof *out->brokers, &out->broker_count);
    out->queues = rj_json_get_array(doc, doc->root, "queueDatas", read_queues, sizeof *out->queues,
                                    &out->queues_count);
    return doc->err;
}
