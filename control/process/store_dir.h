/* Keeps the broker out of a directory in which Apache RocketMQ has its store. */
#pragma once
#include "control/config/config.h"

/* Only looks at store.dir, which need not exist. A refusal is reported. */
RJ_MUST_USE enum rj_err rj_store_dir_check(const struct rj_config *config);
