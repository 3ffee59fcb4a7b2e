#include "perf/load/filter.h"

#include "codec/base/number.h"

struct rj_filter_expression rj_filter_expression(const struct rj_load_options *options)
{
    struct rj_filter_expression out = {"*"};
    if (options->sql) {
        (void)snprintf(out.text, sizeof out.text,
                       "TAGS IN ('" RJ_FILTER_USUAL_TAG "', '" RJ_FILTER_WANTED_TAG
                       "') AND " RJ_FILTER_SCORE_PROPERTY " BETWEEN 0 AND %u",
                       rj_filter_bound(options) - 1);
    } else if (options->tag) {
        out = (struct rj_filter_expression){RJ_FILTER_WANTED_TAG};
    }
    return out;
}

bool rj_filter_passes(const struct rj_load_options *options, const struct rj_record *record)
{
    if (options->tag) {
        return rj_slice_equal(rj_properties_find(record->properties, RJ_LITERAL("TAGS")),
                              RJ_LITERAL(RJ_FILTER_WANTED_TAG));
    }
    struct rj_slice text =
        rj_properties_find(record->properties, RJ_LITERAL(RJ_FILTER_SCORE_PROPERTY));
    int32_t score = 0;
    return rj_number_parse_i32(text, &score) && (uint32_t)score < rj_filter_bound(options);
}
