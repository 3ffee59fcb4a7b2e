#include "control/console/visit.h"

#include "store/os/clock.h"

/* A look-up by key gives up after five seconds. */
#define PATIENCE_MS 8000

bool rj_visit_log_in(struct rj_visit *visit)
{
    struct rj_exchange *exchange = visit->exchange;
    struct rj_access *access = visit->plant->access;
    visit->caller = (struct rj_caller){
        .from = &exchange->from, .request = "HTTP", .now_ns = rj_clock_mono_ns()};
    if (!rj_access_is_required(access)) {
        return true;
    }
    if (exchange->name.len == 0) {
        rj_exchange_say(exchange, 401, "An account is required.");
        return false;
    }
    rj_errands_begin_reading(visit->plant);
    visit->caller.login =
        rj_access_log_in(access, &visit->caller, exchange->name, exchange->password);
    rj_errands_end_reading(visit->plant);
    if (visit->caller.login == RJ_NOBODY) {
        rj_exchange_say(exchange, 401,
                        "The name or password is wrong, or the account is disabled.");
    }
    return visit->caller.login != RJ_NOBODY;
}

bool rj_visit_require_cluster(struct rj_visit *visit)
{
    char why[RJ_REFUSAL_BYTES];
    rj_errands_begin_reading(visit->plant);
    bool allowed = rj_access_check(visit->plant->access, &visit->caller, RJ_ON_CLUSTER,
                                   RJ_LITERAL(""), RJ_MAY_GET, why);
    rj_errands_end_reading(visit->plant);
    if (!allowed) {
        rj_exchange_say(visit->exchange, 403, "%s", why);
    }
    return allowed;
}

bool rj_visit_may_see(const struct rj_visit *visit, enum rj_resource resource, const char *name)
{
    return rj_access_allows(visit->plant->access, &visit->caller, resource, rj_slice_of_text(name),
                            RJ_MAY_GET | (resource != RJ_ON_CLUSTER ? RJ_MAY_SUB : 0));
}

struct rj_json_writer rj_visit_begin_json(struct rj_visit *visit)
{
    struct rj_json_writer json = rj_json_writer_over(&visit->exchange->body);
    visit->exchange->type = "application/json";
    rj_json_open_object(&json, NULL);
    return json;
}

void rj_question_begin(struct rj_question *question, int32_t code)
{
    question->frame = rj_builder_growing();
    question->errand = NULL;
    question->fields =
        rj_encoder_begin(&question->frame, rj_envelope_of(RJ_ENCODING_JSON, code, 0, 0));
}

static unsigned status_for(int32_t code)
{
    switch (code) {
    case RJ_REPLY_NO_PERMISSION:
        return 403;
    case RJ_REPLY_TOPIC_NOT_EXIST:
        return 404;
    case RJ_REPLY_SYSTEM_BUSY:
    case RJ_REPLY_SERVICE_NOT_AVAILABLE:
        return 503;
    default:
        return 400;
    }
}

bool rj_question_ask(struct rj_question *question, struct rj_visit *visit, int32_t also_fine)
{
    struct rj_exchange *exchange = visit->exchange;
    if (rj_encoder_end(&question->fields) != RJ_OK ||
        (question->errand = rj_errand_create(visit->plant, &exchange->from,
                                             rj_builder_slice(&question->frame))) == NULL) {
        rj_exchange_say(exchange, 503, "The broker has too many questions to answer.");
        return false;
    }
    rj_errand_ask(question->errand, visit->caller.login);
    struct rj_block *block =
        rj_errand_wait(question->errand, PATIENCE_MS) ? question->errand->req.reply : NULL;
    if (block == NULL || rj_command_decode(block->data + block->start, block->end - block->start,
                                           &question->reply) != RJ_OK) {
        rj_exchange_say(exchange, 504, "The broker gave no answer.");
        return false;
    }
    int32_t code = question->reply.code;
    if (code != RJ_REPLY_SUCCESS && code != also_fine) {
        rj_exchange_say(exchange, status_for(code), "%.*s",
                        RJ_SLICE_ARGS(rj_command_remark(&question->reply)));
        return false;
    }
    return true;
}

void rj_question_end(struct rj_question *question)
{
    rj_errand_release(question->errand);
    rj_builder_fini(&question->frame);
}
