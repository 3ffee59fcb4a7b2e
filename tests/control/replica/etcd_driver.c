/* Lets test_etcd.py make one member's calls. It takes ramjetd's options, and answers each line of
 * its input with a line of JSON:
 *
 *   attend COMMITTED
 *   read
 *   move REVISION EPOCH TAKES_LEASE
 */
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#include "control/options.h"
#include "control/process/host.h"
#include "control/replica/etcd.h"

#define MEMBER_ID 42

static struct rj_plan plan;

static enum rj_err read_view(struct rj_etcd *etcd, json_t *answer)
{
    static struct rj_view view;
    enum rj_err err = rj_etcd_read(etcd, &view);
    json_t *members = json_object();
    for (size_t i = 0; i < view.presence_count; i++) {
        const struct rj_presence *each = &view.presences[i];
        json_object_set_new(members, each->at.name, json_integer((json_int_t)each->committed));
    }
    json_object_update_new(answer, json_pack("{sI sI sb so}", "revision", (json_int_t)view.revision,
                                             "epoch", (json_int_t)view.charter.epoch, "leased",
                                             view.leader_has_lease, "members", members));
    return err;
}

static enum rj_err obey(struct rj_etcd *etcd, char *line, json_t *answer)
{
    char *rest = strchrnul(line, ' ');
    uint64_t numbers[3];
    for (size_t i = 0; i < RJ_COUNT_OF(numbers); i++) {
        numbers[i] = strtoull(rest, &rest, 10);
    }
    if (line[0] == 'a') {
        struct rj_presence self = {
            .at = plan.replicas.self, .id = MEMBER_ID, .committed = numbers[0]};
        return rj_etcd_attend(etcd, &self);
    }
    if (line[0] == 'm') {
        struct rj_motion motion = {
            .revision = numbers[0],
            .charter = {.epoch = numbers[1], .seats = {{plan.replicas.self, MEMBER_ID, true}}},
            .takes_lease = numbers[2] != 0};
        return rj_etcd_move(etcd, &motion);
    }
    return read_view(etcd, answer);
}

int main(int argc, char **argv)
{
    static struct rj_config config;
    struct rj_host host;
    enum rj_action action = RJ_ACTION_SERVE;
    struct rj_etcd *etcd = NULL;
    if (rj_options_parse(argc, argv, &config, &action) != RJ_OK ||
        rj_host_prepare(&host) != RJ_OK || rj_plan_make(&config, &host, &plan) != RJ_OK ||
        rj_etcd_create(&config, &plan, &etcd) != RJ_OK) {
        return EXIT_FAILURE;
    }
    char line[128];
    while (fgets(line, sizeof line, stdin) != NULL) {
        json_t *answer = json_object();
        enum rj_err err = obey(etcd, line, answer);
        if (err != RJ_OK) {
            json_object_set_new(answer, "problem",
                                json_sprintf("%s: %s", rj_err_text(err), rj_etcd_problem(etcd)));
        }
        (void)json_dumpf(answer, stdout, 0);
        (void)putchar('\n');
        (void)fflush(stdout);
        json_decref(answer);
    }
    rj_etcd_destroy(etcd);
    return EXIT_SUCCESS;
}
