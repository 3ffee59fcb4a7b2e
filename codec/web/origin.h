/* Keeps foreign web pages out, by the Host and Origin that a browser states and a page cannot set.
 * Lists are separated by commas, letter case plays no part, and `*` in one allows everything. */
#pragma once
#include "codec/base/slice.h"

/* True for an IP address, `localhost` and the listed names, with any port. Any other name may be a
 * stranger's that has been pointed at this machine. */
bool rj_web_host_is_ours(struct rj_slice host, struct rj_slice names);

/* True for a listed origin, and for one of `host` itself, as behind a proxy that serves the page.
 */
bool rj_web_origin_is_allowed(struct rj_slice origin, struct rj_slice host,
                              struct rj_slice origins);
