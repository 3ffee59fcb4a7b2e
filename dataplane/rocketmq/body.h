/* A request's JSON body, parsed on the slow lane and kept until the request ends.
 * Thread: whichever holds the request. */
#pragma once
#include "codec/rocketmq/json_reader.h"
#include "dataplane/core/request.h"

/* Zeroed memory of `bytes` for a struct that starts with an rj_json_document, which is ended with
 * the request. It takes the request's `scratch` and `cleanup`. NULL when there is no memory. */
void *rj_body_attach(struct rj_station *at, struct rj_request *req, size_t bytes);

static inline void *rj_body_of(struct rj_request *req)
{
    return req->scratch->data;
}

/* Refuses the request with the document's problem. */
enum rj_verdict rj_body_refuse(struct rj_station *at, struct rj_request *req);
