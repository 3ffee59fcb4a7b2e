#include "tools/cli/cluster/change.h"

#include "tools/cli/output/show.h"

json_t *rj_change_begin(const char *kind, const char *name)
{
    json_t *result = rj_doc_object();
    rj_doc_put_text(result, kind, name);
    (void)rj_doc_put_array(result, "brokers");
    return result;
}

void rj_change_take(json_t *result, struct rj_round *round, const json_t *broker,
                    const struct rj_answer *answer)
{
    if (rj_round_take(round, broker, answer)) {
        rj_doc_include(result, "brokers", rj_doc_text(broker, "broker"));
    }
}

enum rj_exit rj_change_end(json_t *result, const struct rj_round *round, const char *done)
{
    if (json_array_size(json_object_get(result, "brokers")) > 0) {
        rj_show_line("%s on %s.", done, rj_show_cell(result, RJ_LITERAL("brokers")));
    } else if (round->failure == RJ_EXIT_OK) {
        rj_show_line("There was nothing to change.");
    }
    if (round->successes > 0) {
        rj_show_json(result);
    }
    return rj_round_status(round);
}

void rj_change_delete_topic(json_t *result, struct rj_round *round, json_t *brokers,
                            const char *topic)
{
    const struct rj_request_field *fields = RJ_FIELDS({"topic", .text = topic});
    size_t i;
    json_t *broker;
    json_array_foreach (brokers, i, broker) {
        struct rj_answer answer = rj_session_ask(broker, RJ_REQUEST_DELETE_TOPIC_IN_BROKER, fields);
        rj_change_take(result, round, broker, &answer);
    }
    bool gone = round->failure == RJ_EXIT_OK;
    const char *address;
    for (i = 0; gone && (address = rj_nameserver_at(rj_session_client(), i)) != NULL; i++) {
        struct rj_answer answer = rj_session_invoke(
            NULL, (struct rj_invocation){.address = address,
                                         .code = RJ_REQUEST_DELETE_TOPIC_IN_NAMESRV,
                                         .fields = fields});
        (void)rj_round_take(round, NULL, &answer);
    }
}
