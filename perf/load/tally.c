#include "perf/load/tally.h"

void rj_tally_error(struct rj_tally *tally, uint64_t start_ns, uint64_t now_ns, int32_t code,
                    struct rj_slice remark)
{
    if (start_ns < tally->from_ns) {
        tally->warmup_errors++;
        return;
    }
    tally->last_ns = now_ns;
    size_t at = 0;
    while (at < tally->code_count && tally->refusals[at].code != code) {
        at++;
    }
    if (at == RJ_TALLY_CODES) {
        rj_tally_fault(tally, RJ_FAULT_OTHER_CODE, 1);
        return;
    }
    struct rj_refusals *refusals = &tally->refusals[at];
    if (at == tally->code_count) {
        tally->code_count++;
        refusals->code = code;
        rj_problem_set(&refusals->remark, "%.*s", RJ_SLICE_ARGS(remark));
    }
    refusals->count++;
    tally->errors++;
}

void rj_tally_fault(struct rj_tally *tally, enum rj_fault fault, uint64_t count)
{
    tally->faults[fault] += count;
    tally->errors += count;
}

const char *rj_fault_name(enum rj_fault fault)
{
    static const char *const names[] = {
#define X(name, text) text,
        RJ_FAULTS(X)
#undef X
    };
    return names[fault];
}
