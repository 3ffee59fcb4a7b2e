#include "control/config/endpoints.h"

#include <stdio.h>
#include <strings.h>

#include "codec/base/number.h"
#include "control/config/text.h"

static bool parse_endpoint(struct rj_slice text, struct rj_endpoint *out)
{
    struct rj_address address;
    if (rj_address_parse(text, &address) == RJ_OK) {
        (void)rj_address_format_ip(&address, out->host);
        out->port = address.port;
        return out->port != 0;
    }
    struct rj_slice host = rj_slice_cut(&text, ':');
    int64_t port = 0;
    if (host.len == 0 || host.len >= sizeof out->host || !rj_text_is_name(host, "-_.") ||
        !rj_number_parse_i64(text, &port) || port < 1 || port > UINT16_MAX) {
        return false;
    }
    *rj_slice_copy((uint8_t *)out->host, host) = '\0';
    out->port = (uint16_t)port;
    return true;
}

static bool contains(const struct rj_endpoints *list, const struct rj_endpoint *endpoint)
{
    for (const struct rj_endpoint *each = list->items; each < list->items + list->count; each++) {
        if (each->port == endpoint->port && strcasecmp(each->host, endpoint->host) == 0) {
            return true;
        }
    }
    return false;
}

const char *rj_scheme_prefix(enum rj_scheme scheme)
{
    static const char *const prefixes[] = {
        [RJ_SCHEME_NONE] = "", [RJ_SCHEME_HTTP] = "http://", [RJ_SCHEME_HTTPS] = "https://"};
    return prefixes[scheme];
}

/* Leaves only the host and port of a URL. */
static enum rj_scheme take_scheme(struct rj_slice *item)
{
    for (enum rj_scheme scheme = RJ_SCHEME_HTTP; scheme <= RJ_SCHEME_HTTPS; scheme++) {
        size_t len = strlen(rj_scheme_prefix(scheme));
        if (item->len > len && rj_text_is(rj_slice_of(item->data, len), rj_scheme_prefix(scheme))) {
            *item = rj_slice_after(*item, len);
            item->len -= item->data[item->len - 1] == '/';
            return scheme;
        }
    }
    return RJ_SCHEME_NONE;
}

static bool parse_list(struct rj_slice text, bool urls, struct rj_endpoints *out)
{
    out->count = 0;
    while (text.len > 0) {
        struct rj_slice item = rj_text_take(&text, ";, \t");
        struct rj_endpoint endpoint = {.scheme = urls ? take_scheme(&item) : RJ_SCHEME_NONE};
        if (item.len == 0 && endpoint.scheme == RJ_SCHEME_NONE) {
            continue;
        }
        if (!parse_endpoint(item, &endpoint)) {
            return false;
        }
        if (!contains(out, &endpoint)) {
            if (out->count == RJ_COUNT_OF(out->items)) {
                return false;
            }
            out->items[out->count++] = endpoint;
        }
    }
    return true;
}

bool rj_endpoints_parse(struct rj_slice text, struct rj_endpoints *out)
{
    return parse_list(text, false, out) && out->count > 0;
}

bool rj_endpoints_parse_urls(struct rj_slice text, struct rj_endpoints *out)
{
    return parse_list(text, true, out);
}

const char *rj_endpoint_format(const struct rj_endpoint *endpoint,
                               char text[RJ_ENDPOINT_TEXT_BYTES])
{
    (void)snprintf(text, RJ_ENDPOINT_TEXT_BYTES, strchr(endpoint->host, ':') ? "[%s]:%u" : "%s:%u",
                   endpoint->host, endpoint->port);
    return text;
}
