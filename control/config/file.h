/* Reads a configuration from INI text, from RocketMQ's broker.conf, or from the latter followed by
 * the former. It stops at the first error, and reports its line. */
#pragma once
#include "control/config/config.h"

#define RJ_CONFIG_FILE_BYTES RJ_MIB
#define RJ_CONFIG_LINE_BYTES 8000

/* `config` borrows `path`. Thread: one at a time, as inih's options are global. */
RJ_MUST_USE enum rj_err rj_config_read_file(struct rj_config *config, const char *path);
/* The same, for the contents of the file `path`. */
RJ_MUST_USE enum rj_err rj_config_read_text(struct rj_config *config, const char *path,
                                            struct rj_slice text);
