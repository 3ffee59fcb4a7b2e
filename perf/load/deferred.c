#include "perf/load/deferred.h"

#include "codec/base/random.h"
#include "codec/client/answers.h"
#include "codec/rocketmq/codes.h"
#include "codec/rocketmq/offset_id.h"
#include "codec/rocketmq/record.h"

void rj_deferred_aim(const struct rj_load_options *options, struct rj_request_target *target)
{
    target->timed = options->delay_ns > 0;
    target->transactional = options->transactional;
}

struct rj_time rj_deferred_due(const struct rj_flow *flow, uint64_t start_ns)
{
    const struct rj_load_options *options = flow->session->options;
    uint64_t from_ns = options->together ? flow->pacer.first_ns : start_ns;
    uint64_t due_ns =
        from_ns + options->delay_ns +
        rj_mix(flow->session->run_id + flow->pacer.started) % (options->spread_ns + 1);
    uint64_t wait_ms = (rj_max(due_ns, flow->now.mono_ns) - flow->now.mono_ns) / RJ_NS_PER_MS + 1;
    /* The wall clock is rounded down, so this is the earliest that its millisecond can begin. */
    return (struct rj_time){.mono_ns = flow->now.mono_ns + (wait_ms - 1) * RJ_NS_PER_MS,
                            .wall_ms = flow->now.wall_ms + wait_ms};
}

bool rj_deferred_commit(struct rj_flow *flow, struct rj_flow_link *on,
                        const struct rj_command *reply, union rj_call_context context)
{
    struct rj_send_answer answer;
    struct rj_address host;
    uint64_t position = 0;
    if (rj_answer_send(reply, &answer) != RJ_OK || answer.transaction_id.len == 0 ||
        answer.transaction_id.len > RJ_OFFSET_ID_MAX_BYTES ||
        rj_offset_id_decode(answer.offset_id, &host, &position) != RJ_OK) {
        return false;
    }
    struct rj_request_target target = rj_session_target(flow->session);
    const struct rj_request_field fields[] = {
        {"producerGroup", .text = target.group},
        {"topic", .text = target.topic},
        {"tranStateTableOffset", .number = answer.queue_offset},
        {"commitLogOffset", .number = (int64_t)position},
        {"commitOrRollback", .number = RJ_SYS_FLAG_COMMITTED},
        {"fromTransactionCheck", .text = "false"},
        {"msgId", .bytes = answer.transaction_id},
        {"transactionId", .bytes = answer.transaction_id},
        {0},
    };
    struct rj_ask ask;
    rj_ask_init(&ask, RJ_REQUEST_END_TRANSACTION, fields);
    rj_request_encode(&on->link.heads, &target, &ask, rj_flow_call(flow, on, context));
    rj_link_end_request(&on->link, rj_slice_of(NULL, 0));
    return true;
}
