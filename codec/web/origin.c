#include "codec/web/origin.h"

#include "codec/base/address.h"
#include "codec/base/trim.h"

static bool is_listed(struct rj_slice list, struct rj_slice item)
{
    while (list.len > 0) {
        struct rj_slice each = rj_text_trim(rj_slice_cut(&list, ','));
        each.len -= each.len > 0 && each.data[each.len - 1] == '/'; /* As an address bar has it. */
        if (rj_slice_equal(each, RJ_LITERAL("*")) ||
            (item.len > 0 && rj_slice_equal_nocase(each, item))) {
            return true;
        }
    }
    return false;
}

bool rj_web_host_is_ours(struct rj_slice host, struct rj_slice names)
{
    struct rj_address address;
    if (rj_address_parse(host, &address) == RJ_OK) {
        return true;
    }
    struct rj_slice name = rj_slice_cut(&host, ':');
    return rj_slice_equal_nocase(name, RJ_LITERAL("localhost")) || is_listed(names, name);
}

bool rj_web_origin_is_allowed(struct rj_slice origin, struct rj_slice host, struct rj_slice origins)
{
    struct rj_slice rest = origin;
    (void)rj_slice_cut(&rest, ':');
    return is_listed(origins, origin) || (rj_slice_starts_with(rest, RJ_LITERAL("//")) &&
                                          rj_slice_equal_nocase(rj_slice_after(rest, 2), host));
}
