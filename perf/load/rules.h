/* Which of ramjet-perf's options go together, and the defaults that depend on others. */
#pragma once
#include "perf/load/options.h"

/* Completes options that have been read one by one, and checks them as a whole. */
RJ_MUST_USE bool rj_load_rules_apply(struct rj_load_options *options, struct rj_problem *problem);
