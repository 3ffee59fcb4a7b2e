/* Converts the values of keys that have an Apache name, as the `apache_` columns say. */
#pragma once
#include "control/config/table.h"

/* Adds the value as the key itself takes it, or nothing if it leaves the key as it is. */
RJ_MUST_USE enum rj_err rj_alias_convert(const struct rj_key *key, struct rj_slice value,
                                         struct rj_builder *out);

/* Adds what the Apache name takes, in the manner of rj_value_describe. */
void rj_alias_describe(const struct rj_key *key, struct rj_builder *out);

/* Adds an `apacheName=value` line for each key that has such a name. */
void rj_alias_put_values(const struct rj_config *config, struct rj_builder *out);
