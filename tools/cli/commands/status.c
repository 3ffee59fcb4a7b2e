/* `ramjet status`: a row for each broker. */
#include "tools/cli/cluster/overview.h"
#include "tools/cli/output/show.h"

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
        "broker cluster address state version uptime_ms in_per_s out_per_s timers disk_ratio", "");
    status = rj_round_status(&round);
    size_t i;
    json_t *broker;
    json_array_foreach (brokers, i, broker) {
        const char *state = rj_doc_text(broker, "state");
        const char *trouble =
            strcmp(state, "full") == 0
                ? "refuses sends because its store is full; free some disk, or raise store.max_size"
            : strcmp(state, "damaged") == 0 ? "found damage in its log; its own messages say where"
                                            : NULL;
        if (trouble != NULL) {
            status = rj_cli_fail(status == RJ_EXIT_OK ? RJ_EXIT_PROBLEMS : status, "%s %s",
                                 rj_doc_text(broker, "broker"), trouble);
        }
    }
    return status;
}
