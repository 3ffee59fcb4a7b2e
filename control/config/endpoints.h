/* Lists of other servers, each by its host's name or address and a port. */
#pragma once
#include "dataplane/settings.h"

#define RJ_HOST_NAME_BYTES 254
#define RJ_ENDPOINT_TEXT_BYTES (RJ_HOST_NAME_BYTES + 8)

enum rj_scheme {
    RJ_SCHEME_NONE,
    RJ_SCHEME_HTTP,
    RJ_SCHEME_HTTPS
};

struct rj_endpoint {
    char host[RJ_HOST_NAME_BYTES]; /* An IPv6 address has no brackets. */
    uint16_t port;
    enum rj_scheme scheme;
};

struct rj_endpoints {
    unsigned count;
    struct rj_endpoint items[RJ_MAX_NAMESERVERS];
};

/* Reads "HOST:PORT" items, with semicolons, commas or spaces between. Repeats count once. */
RJ_MUST_USE bool rj_endpoints_parse(struct rj_slice text, struct rj_endpoints *out);
/* The same, but an item may be a URL with no path, and no items at all are an empty list. */
RJ_MUST_USE bool rj_endpoints_parse_urls(struct rj_slice text, struct rj_endpoints *out);

/* Such as "http://". */
const char *rj_scheme_prefix(enum rj_scheme scheme);

/* Writes "HOST:PORT" into `text` and returns it. */
const char *rj_endpoint_format(const struct rj_endpoint *endpoint,
                               char text[RJ_ENDPOINT_TEXT_BYTES]);
