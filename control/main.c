/* ramjetd, the broker. */
#include <stdio.h>
#include <stdlib.h>

#include "control/accounts.h"
#include "control/config/reference.h"
#include "control/options.h"
#include "control/process/host.h"
#include "control/process/store_dir.h"
#include "control/replica/channel.h"
#include "control/replica/etcd.h"
#include "control/server.h"
#include "control/tls.h"

#define EXIT_USAGE 2

static int print(struct rj_builder *text)
{
    bool printed = !text->failed && printf("%.*s", RJ_SLICE_ARGS(rj_builder_slice(text))) >= 0 &&
                   fflush(stdout) == 0;
    rj_builder_fini(text);
    return printed ? EXIT_SUCCESS : EXIT_FAILURE;
}

static enum rj_err check_group_files(const struct rj_config *config, const struct rj_plan *plan)
{
    if (!plan->replicas.on) {
        return RJ_OK;
    }
    struct rj_channel_secret secret;
    struct rj_etcd *etcd = NULL;
    enum rj_err err = rj_channel_secret_load(config, &secret);
    if (err == RJ_OK) {
        err = rj_etcd_create(config, plan, &etcd);
    }
    rj_etcd_destroy(etcd);
    return err;
}

static int check_or_serve(struct rj_launch *launch, const struct rj_config *config,
                          enum rj_action action)
{
    static struct rj_plan plan;
    if (rj_host_prepare(&launch->host) != RJ_OK) {
        return EXIT_FAILURE;
    }
    if (rj_plan_make(config, &launch->host, &plan) != RJ_OK ||
        rj_store_dir_check(config) != RJ_OK || rj_plugins_load(launch->plugins, config) != RJ_OK ||
        rj_accounts_check(config) != RJ_OK || check_group_files(config, &plan) != RJ_OK ||
        rj_tls_load(config, &plan.dataplane.tls) != RJ_OK) {
        return EXIT_USAGE;
    }
    if (action == RJ_ACTION_SERVE) {
        return rj_server_run(launch, config, &plan) == RJ_OK ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    struct rj_builder text = rj_builder_growing();
    rj_plan_put_summary(config, &plan, &text);
    rj_builder_printf(&text, "The configuration is valid.\n");
    return print(&text);
}

static int run_with_plugins(int argc, char **argv, const struct rj_config *config,
                            enum rj_action action)
{
    static struct rj_plugins plugins;
    struct rj_launch launch = {.argc = argc, .argv = argv, .plugins = &plugins};
    int status = check_or_serve(&launch, config, action);
    rj_plugins_fini(&plugins);
    return status;
}

int main(int argc, char **argv)
{
    static struct rj_config config;
    enum rj_action action = RJ_ACTION_SERVE;
    if (rj_options_parse(argc, argv, &config, &action) != RJ_OK) {
        return EXIT_USAGE;
    }
    struct rj_builder text = rj_builder_growing();
    switch (action) {
    case RJ_ACTION_SERVE:
    case RJ_ACTION_CHECK:
        return run_with_plugins(argc, argv, &config, action);
    case RJ_ACTION_HELP:
        rj_builder_printf(&text, "%s", rj_options_help);
        break;
    case RJ_ACTION_VERSION:
        rj_builder_printf(&text, "ramjetd " RJ_VERSION "\n");
        break;
    case RJ_ACTION_REFERENCE:
        rj_reference_put_markdown(&text);
        break;
    case RJ_ACTION_SAMPLE:
        rj_reference_put_sample(&text);
        break;
    case RJ_ACTION_MANUAL:
        rj_reference_put_manual(&text);
        break;
    }
    return print(&text);
}
