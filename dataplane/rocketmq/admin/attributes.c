#include "dataplane/rocketmq/admin/attributes.h"

/* Apache's other values ask for storage engines that Ramjet does not have. */
static const struct known {
    const char *name;
    const char *values;
} known[] = {
    {"cleanup.policy", "DELETE"},
    {"message.type", "UNSPECIFIED,NORMAL,FIFO,DELAY,TRANSACTION,MIXED"},
    {"queue.type", "SimpleCQ"},
};

bool rj_attributes_next(struct rj_slice *rest, struct rj_slice *name, struct rj_slice *value)
{
    *value = rj_slice_cut(rest, '\n');
    *name = rj_slice_cut(value, '=');
    return name->len > 0;
}

/* The attribute's index, or their count. */
static size_t find_known(struct rj_slice name)
{
    size_t at = 0;
    while (at < RJ_COUNT_OF(known) && !rj_slice_equal(name, rj_slice_of_text(known[at].name))) {
        at++;
    }
    return at;
}

const char *rj_topic_attributes_change(struct rj_slice old, struct rj_slice changes,
                                       struct rj_builder *out, struct rj_slice *culprit)
{
    struct rj_slice values[RJ_COUNT_OF(known) + 1] = {0};
    for (struct rj_slice name, value; rj_attributes_next(&old, &name, &value);) {
        values[find_known(name)] = value;
    }
    while (changes.len > 0) {
        struct rj_slice value = *culprit = rj_slice_cut(&changes, ',');
        struct rj_slice name = rj_slice_cut(&value, '=');
        bool adds = rj_slice_starts_with(name, RJ_LITERAL("+"));
        if (!adds && (!rj_slice_starts_with(name, RJ_LITERAL("-")) || value.len > 0)) {
            return "is neither +name=value nor -name";
        }
        size_t at = find_known(rj_slice_after(name, 1));
        if (at == RJ_COUNT_OF(known)) {
            return "names an attribute that is not supported";
        }
        if (adds && !rj_slice_lists(rj_slice_of_text(known[at].values), ',', value)) {
            return "has a value that is not supported";
        }
        values[at] = value;
    }
    for (size_t at = 0; at < RJ_COUNT_OF(known); at++) {
        if (values[at].len > 0) {
            rj_builder_printf(out, "%s=%.*s\n", known[at].name, RJ_SLICE_ARGS(values[at]));
        }
    }
    return NULL;
}

struct rj_slice rj_attributes_message_type(struct rj_slice attributes)
{
    for (struct rj_slice name, value; rj_attributes_next(&attributes, &name, &value);) {
        if (rj_slice_equal(name, RJ_LITERAL("message.type"))) {
            return value;
        }
    }
    return RJ_LITERAL("");
}
