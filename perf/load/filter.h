/* The workloads of --sql and --tag. Each message has a random score, and pulls take the lowest. */
#pragma once
#include "codec/rocketmq/record.h"
#include "perf/load/options.h"

#define RJ_FILTER_SCORES 10000
#define RJ_FILTER_SCORE_PROPERTY "score"
/* The two tags differ in their last letter. */
#define RJ_FILTER_USUAL_TAG "TagA"
#define RJ_FILTER_WANTED_TAG "TagB"

/* Messages with a score under this are wanted. */
static inline uint32_t rj_filter_bound(const struct rj_load_options *options)
{
    return (uint32_t)(RJ_FILTER_SCORES / options->one_in);
}

static inline bool rj_filter_is_on(const struct rj_load_options *options)
{
    return options->sql || options->tag;
}

struct rj_filter_expression {
    char text[80];
};

struct rj_filter_expression rj_filter_expression(const struct rj_load_options *options);
bool rj_filter_passes(const struct rj_load_options *options, const struct rj_record *record);
