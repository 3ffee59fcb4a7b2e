/* The pieces that the JSON bodies of administrative replies share.
 * Thread: the station's. */
#pragma once
#include "codec/rocketmq/json_writer.h"
#include "dataplane/rocketmq/groups/members.h"
#include "dataplane/rocketmq/reply.h"

/* A successful reply whose body is one object, to which `json` adds members. */
struct rj_json_reply {
    struct rj_encoder enc;
    struct rj_json_writer json;
};

struct rj_json_reply rj_json_reply_begin(struct rj_station *at, const struct rj_request *req);
enum rj_verdict rj_json_reply_end(struct rj_station *at, struct rj_request *req,
                                  struct rj_json_reply *reply);

/* The next value is this key's. */
void rj_json_queue_key(struct rj_json_writer *json, const struct rj_station *at,
                       struct rj_slice topic, uint32_t number);
/* Adds a queue's members to the open object. */
void rj_json_queue_members(struct rj_json_writer *json, const struct rj_station *at,
                           struct rj_slice topic, uint32_t number);

void rj_json_subscription(struct rj_json_writer *json, const char *name,
                          const struct rj_subscription *subscription);
/* The member `subscriptionData`, if the group is online and subscribes to the topic. */
void rj_json_interest(struct rj_json_writer *json, const struct rj_station *at,
                      struct rj_slice group, struct rj_slice topic);
void rj_json_address(struct rj_json_writer *json, const char *name,
                     const struct rj_address *address);

/* The part of all topics or groups that one reply holds. It starts zeroed. */
struct rj_page {
    size_t total;
    uint64_t version; /* A client starts again when it changes between pages. */
    size_t first;
    size_t end;
};

/* Takes each item of the whole list, in its order. */
void rj_page_count(struct rj_page *page, const struct rj_definition *item);
/* Chooses the page that the request's field `place` asks for, or everything if it has none, and
 * begins a reply with the field `total` and the member `dataVersion`. */
struct rj_json_reply rj_page_reply_begin(struct rj_station *at, const struct rj_request *req,
                                         struct rj_page *page, const char *place,
                                         const char *total);

static inline bool rj_page_has(const struct rj_page *page, size_t index)
{
    return index >= page->first && index < page->end;
}
