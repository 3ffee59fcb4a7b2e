/* Makes a list of changes to the catalog, which the slow lane has read and checked.
 * Thread: whichever holds the request. */
#pragma once
#include "codec/rocketmq/json_reader.h"
#include "dataplane/core/request.h"

/* Starts the change, or finds that it is made; gives what rj_shard_define does. */
typedef enum rj_err rj_change_fn(struct rj_station *at, const void *item);

/* The request's body; see body.h. */
struct rj_changes {
    struct rj_json_document doc; /* Owns the items. */
    void *items;
    size_t item_bytes;
    size_t count;
    size_t made;
    rj_change_fn *make;
    rj_step_fn *then; /* Runs on the coordinator once all are committed. */
};

/* Attaches a list, and parses the request's JSON body into its `doc`. NULL without memory. */
struct rj_changes *rj_changes_attach(struct rj_station *at, struct rj_request *req);

/* Reads the array `member` of the body, or with NULL the body itself as the only item. */
void rj_changes_read(struct rj_changes *changes, const char *member, rj_json_item_fn *read,
                     size_t item_bytes);

/* Goes to the coordinator and makes them in order, a bounded number at a time. */
enum rj_verdict rj_changes_make(struct rj_request *req, rj_change_fn *make, rj_step_fn *then);
