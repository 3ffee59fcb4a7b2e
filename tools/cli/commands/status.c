/* `ramjet status`: a row for each broker. */
#include <inttypes.h>

#include "tools/cli/cluster/overview.h"
#include "tools/cli/cluster/replicas.h"
#include "tools/cli/output/show.h"

/* Gives whether any is a replica group. Each that is gets `replicas`, and perhaps `trouble`. */
static bool add_replicas(json_t *brokers)
{
    bool any = false;
    size_t i;
    json_t *broker;
    json_array_foreach (brokers, i, broker) {
        bool may_be = strcmp(rj_doc_text(broker, "state"), "down") != 0 &&
                      strncmp(rj_doc_text(broker, "version"), "RocketMQ", 8) != 0;
        const json_t *group = may_be ? rj_replicas_of(broker) : NULL;
        if (group == NULL) {
            continue;
        }
        any = true;
        rj_doc_put_text(broker, "replicas",
                        rj_scratch_format("%" PRId64 "/%zu", rj_doc_number(group, "in_sync"),
                                          json_array_size(json_object_get(group, "members"))));
        const char *trouble = rj_replicas_trouble(group);
        if (trouble != NULL) {
            rj_doc_put_text(broker, "state", "refusing");
            rj_doc_put_text(broker, "trouble", trouble);
        }
    }
    return any;
}

enum rj_exit rj_run_status(const struct rj_args *args)
{
    json_t *brokers;
    enum rj_exit status = rj_names_brokers(args, &brokers);
    if (status != RJ_EXIT_OK) {
        return status;
    }
    struct rj_round round = {.doing = "cannot read the status"};
    rj_overview_brokers(brokers, args->now_ms, &round);
    rj_show_rows(
        brokers,
        rj_scratch_format(
            "broker cluster address state %sversion uptime_ms in_per_s out_per_s timers disk_ratio",
            add_replicas(brokers) ? "replicas " : ""),
        "");
    status = rj_round_status(&round);
    size_t i;
    json_t *broker;
    json_array_foreach (brokers, i, broker) {
        const char *state = rj_doc_text(broker, "state");
        const char *trouble =
            strcmp(state, "full") == 0
                ? "refuses sends because its store is full; free some disk, or raise store.max_size"
            : strcmp(state, "damaged") == 0  ? "found damage in its log; its own messages say where"
            : strcmp(state, "refusing") == 0 ? rj_doc_text(broker, "trouble")
                                             : NULL;
        if (trouble != NULL) {
            status = rj_cli_fail(status == RJ_EXIT_OK ? RJ_EXIT_PROBLEMS : status, "%s %s",
                                 rj_doc_text(broker, "broker"), trouble);
        }
    }
    return status;
}
