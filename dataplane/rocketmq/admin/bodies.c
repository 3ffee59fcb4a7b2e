#include "dataplane/rocketmq/admin/bodies.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "dataplane/rocketmq/state.h"

#define PAGE_ITEMS 8192

static struct rj_json_reply open_body(struct rj_encoder enc)
{
    struct rj_json_reply reply = {.enc = enc};
    reply.json = rj_json_writer_over(rj_encoder_body(&reply.enc));
    rj_json_open_object(&reply.json, NULL);
    return reply;
}

struct rj_json_reply rj_json_reply_begin(struct rj_station *at, const struct rj_request *req)
{
    return open_body(rj_reply_begin(at, req, RJ_REPLY_SUCCESS));
}

enum rj_verdict rj_json_reply_end(struct rj_station *at, struct rj_request *req,
                                  struct rj_json_reply *reply)
{
    rj_json_close_object(&reply->json);
    return rj_reply_end(at, req, &reply->enc);
}

void rj_json_queue_members(struct rj_json_writer *json, const struct rj_station *at,
                           struct rj_slice topic, uint32_t number)
{
    rj_json_text(json, "brokerName", rj_slice_of_text(at->broker->name));
    rj_json_number(json, "queueId", number);
    rj_json_text(json, "topic", topic);
}

void rj_json_queue_key(struct rj_json_writer *json, const struct rj_station *at,
                       struct rj_slice topic, uint32_t number)
{
    rj_json_open_object(json, NULL);
    rj_json_queue_members(json, at, topic, number);
    rj_json_close_object(json);
    rj_json_colon(json);
}

static void put_tags(struct rj_json_writer *json, struct rj_slice expression)
{
    while (expression.len > 0) {
        struct rj_slice tag = rj_tags_take(&expression);
        if (tag.len > 0 && !rj_slice_equal(tag, RJ_LITERAL("*"))) {
            rj_json_text(json, NULL, tag);
        }
    }
}

void rj_json_subscription(struct rj_json_writer *json, const char *name,
                          const struct rj_subscription *subscription)
{
    rj_json_open_object(json, name);
    rj_json_text(json, "topic", subscription->topic);
    rj_json_text(json, "subString", subscription->expression);
    rj_json_text(json, "expressionType", rj_slice_of_text(subscription->sql ? "SQL92" : "TAG"));
    rj_json_number(json, "subVersion", subscription->version);
    rj_json_open_array(json, "tagsSet");
    put_tags(json, subscription->sql ? RJ_LITERAL("") : subscription->expression);
    rj_json_close_array(json);
    rj_json_close_object(json);
}

void rj_json_interest(struct rj_json_writer *json, const struct rj_station *at,
                      struct rj_slice group, struct rj_slice topic)
{
    const struct rj_roster *roster = rj_consumers_of(at, group);
    const struct rj_interest *interest = roster != NULL ? rj_roster_interest(roster, topic) : NULL;
    if (interest != NULL) {
        rj_json_subscription(json, "subscriptionData", interest->newest);
    }
}

void rj_json_address(struct rj_json_writer *json, const char *name,
                     const struct rj_address *address)
{
    char text[RJ_ADDRESS_TEXT_BYTES];
    rj_json_text(json, name, rj_slice_of_text(rj_address_format(address, text)));
}

void rj_page_count(struct rj_page *page, const struct rj_definition *item)
{
    page->total++;
    page->version = XXH3_64bits_withSeed(item->name.data, item->name.len, page->version);
    page->version = XXH3_64bits_withSeed(item->text.data, item->text.len, page->version);
    page->version = XXH3_64bits_withSeed(item->words, sizeof item->words, page->version);
}

struct rj_json_reply rj_page_reply_begin(struct rj_station *at, const struct rj_request *req,
                                         struct rj_page *page, const char *place, const char *total)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    int32_t first = rj_field_i32_or(&in, place, -1);
    page->first = first > 0 ? (size_t)first : 0;
    /* The Java client does not come back for a page of one item. */
    bool is_last = first < 0 || page->first + PAGE_ITEMS + 1 >= page->total;
    page->end = is_last ? SIZE_MAX : page->first + PAGE_ITEMS;

    struct rj_encoder enc = rj_reply_begin(at, req, RJ_REPLY_SUCCESS);
    rj_encoder_number(&enc, total, (int64_t)page->total);
    struct rj_json_reply reply = open_body(enc);
    rj_json_open_object(&reply.json, "dataVersion");
    rj_json_number(&reply.json, "counter", (int64_t)(page->version & INT64_MAX));
    rj_json_number(&reply.json, "stateVersion", 0);
    rj_json_number(&reply.json, "timestamp", 0);
    rj_json_close_object(&reply.json);
    return reply;
}
