#include "control/process/store_dir.h"

#include <glob.h>

/* What Apache's broker makes in its root, and then in the directory of its commit log. */
static const char *const signs[] = {
    "commitlog",
    "consumequeue",
    "config/topics.json",
    "config/consumerOffset.json",
    "dledger-*",
    "0000[0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9]",
};

static bool holds(const char *directory, const char *sign)
{
    char pattern[3 * PATH_MAX] = "";
    struct rj_builder text = rj_builder_over(pattern, sizeof pattern - 1);
    for (const char *at = directory; *at != '\0'; at++) {
        rj_builder_printf(&text, "%s%c", strchr("\\*?[", *at) != NULL ? "\\" : "", *at);
    }
    rj_builder_printf(&text, "/%s", sign);
    glob_t found = {0};
    bool any = glob(pattern, GLOB_NOSORT, NULL, &found) == 0;
    globfree(&found);
    return any;
}

enum rj_err rj_store_dir_check(const struct rj_config *config)
{
    for (size_t i = 0; i < RJ_COUNT_OF(signs); i++) {
        if (holds(config->store_dir, signs[i])) {
            rj_origin_report(&config->at.store_dir, RJ_ERROR,
                             "%s holds Apache RocketMQ's store, which Ramjet cannot read and has "
                             "left untouched; name another directory",
                             config->store_dir);
            return RJ_ERR_INVALID;
        }
    }
    return RJ_OK;
}
