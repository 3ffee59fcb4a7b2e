/* Apache RocketMQ's broker.conf: its values in Ramjet's terms, and the reverse. */
#pragma once
#include "control/config/table.h"

/* Whether `text` has a key that only RocketMQ's file would have. */
bool rj_apache_recognises(struct rj_slice text);

/* Sets the keys in `text`, which starts the file `config->file`. It refuses a file that relies on
 * what Ramjet does not do, and reports the keys that it leaves out. */
RJ_MUST_USE enum rj_err rj_apache_read(struct rj_config *config, struct rj_slice text);

/* Once all keys are set: Apache's broker listens on every address unless it is told otherwise. */
void rj_apache_settle_address(struct rj_config *config);
