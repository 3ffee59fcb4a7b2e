#include "perf/load/report.h"

#include <inttypes.h>

#include "codec/rocketmq/codes.h"
#include "codec/rocketmq/json_writer.h"

#define MEDIAN 500000
#define P99 990000

static const struct {
    const char *name;
    uint32_t per_million;
} quantiles[] = {
    {"p50", MEDIAN},   {"p90", 900000},    {"p99", P99},
    {"p99.9", 999000}, {"p99.99", 999900}, {"max", 1000000},
};

static const char *name_of(const struct rj_run *run, const struct rj_flow *flow)
{
    return flow == run->sender ? "send" : rj_load_mode_name(run->session.options->mode);
}

static double per_second(uint64_t count, uint64_t ns)
{
    return ns == 0 ? 0 : (double)count * (double)RJ_NS_PER_S / (double)ns;
}

/* From the end of the warm-up to the last measured reply. A fixed rate's last request has its share
 * of time too, or a run of few requests would seem faster than its rate. */
static uint64_t measured_ns(const struct rj_flow *flow)
{
    const struct rj_tally *tally = &flow->tally;
    uint64_t scheduled_ns = (uint64_t)((double)tally->latency_ns.count * flow->pacer.interval_ns);
    return rj_max(rj_max(tally->last_ns, tally->from_ns) - tally->from_ns, scheduled_ns);
}

static uint64_t cpu_percent(const struct rj_run *run, uint64_t cpu_ns)
{
    return rj_min(100 * cpu_ns / rj_max(run->ended_ns - run->started_ns, 1), 100);
}

static void print_quantile(FILE *to, const char *name, const struct rj_histogram *histogram,
                           uint32_t per_million)
{
    double us = (double)rj_histogram_quantile(histogram, per_million) / RJ_NS_PER_US;
    if (us < 1000) {
        (void)fprintf(to, "  %s %.0f us", name, us);
    } else {
        (void)fprintf(to, "  %s %.2f ms", name, us / 1000);
    }
}

static void print_rates(FILE *to, uint64_t messages, uint64_t body_bytes, uint64_t ns)
{
    (void)fprintf(to, "%9.0f msg/s %7.1f MB/s", per_second(messages, ns),
                  per_second(body_bytes, ns) / 1e6);
}

void rj_report_progress(FILE *to, struct rj_run *run, uint64_t since_ns, uint64_t now_ns)
{
    struct rj_flow *flows[] = {run->sender, run->reader};
    for (size_t i = 0; i < RJ_COUNT_OF(flows); i++) {
        if (flows[i] == NULL) {
            continue;
        }
        struct rj_tally *tally = &flows[i]->tally;
        (void)fprintf(to, "%4" PRIu64 " s  %-4s", (now_ns - run->started_ns) / RJ_NS_PER_S,
                      name_of(run, flows[i]));
        print_rates(to, tally->recent.messages, tally->recent.body_bytes, now_ns - since_ns);
        print_quantile(to, "p50", &tally->recent.latency_ns, MEDIAN);
        print_quantile(to, "p99", &tally->recent.latency_ns, P99);
        (void)fprintf(to, "  errors %" PRIu64 "%s\n", tally->errors + tally->warmup_errors,
                      since_ns < tally->from_ns ? "  (warm-up)" : "");
        memset(&tally->recent, 0, sizeof tally->recent);
    }
}

static void print_histogram(FILE *to, const char *title, const struct rj_histogram *histogram)
{
    if (histogram->count == 0) {
        return;
    }
    (void)fprintf(to, "  %-9s", title);
    for (size_t i = 0; i < RJ_COUNT_OF(quantiles); i++) {
        print_quantile(to, quantiles[i].name, histogram, quantiles[i].per_million);
    }
    (void)fputc('\n', to);
}

static void print_flow(FILE *to, const struct rj_run *run, const struct rj_flow *flow)
{
    const struct rj_tally *tally = &flow->tally;
    (void)fprintf(to, "%s: %" PRIu64 " messages in %.3f s, %" PRIu64 " errors\n  rate     ",
                  name_of(run, flow), tally->messages, (double)measured_ns(flow) / RJ_NS_PER_S,
                  tally->errors);
    print_rates(to, tally->messages, tally->body_bytes, measured_ns(flow));
    (void)fputc('\n', to);
    if (tally->passed_over != 0) {
        (void)fprintf(to, "  searched %9.0f msg/s\n",
                      per_second(tally->messages + tally->passed_over, measured_ns(flow)));
    }
    print_histogram(to, "latency", &tally->latency_ns);
    print_histogram(to, "sent late", &flow->lateness_ns);
    for (size_t i = 0; i < tally->code_count; i++) {
        const struct rj_refusals *refusals = &tally->refusals[i];
        if (run->session.options->stomp || run->session.options->nats) {
            (void)fprintf(to, "  %" PRIu64 " with an error: %s\n", refusals->count,
                          refusals->remark.text);
            continue;
        }
        (void)fprintf(to, "  %" PRIu64 " with code %d, %s: %s\n", refusals->count, refusals->code,
                      run->session.options->kafka ? "an error of Kafka's"
                                                  : rj_reply_code_name(refusals->code),
                      refusals->remark.text);
    }
    for (enum rj_fault fault = 0; fault < RJ_FAULT_COUNT; fault++) {
        if (tally->faults[fault] != 0) {
            (void)fprintf(to, "  %" PRIu64 " %s\n", tally->faults[fault], rj_fault_name(fault));
        }
    }
    if (tally->warmup_errors != 0) {
        (void)fprintf(to, "  %" PRIu64 " refused during the warm-up\n", tally->warmup_errors);
    }
}

void rj_report_text(FILE *to, const struct rj_run *run, uint64_t cpu_ns)
{
    if (run->sender != NULL) {
        print_flow(to, run, run->sender);
    }
    if (run->reader != NULL) {
        print_flow(to, run, run->reader);
    }
    (void)fprintf(to, "The load generator used %" PRIu64 "%% of a core.\n",
                  cpu_percent(run, cpu_ns));
}

static void write_count(struct rj_json_writer *json, const char *name, uint64_t count)
{
    rj_json_number(json, name, (int64_t)count);
}

static void write_histogram(struct rj_json_writer *json, const char *name,
                            const struct rj_histogram *histogram)
{
    if (histogram->count == 0) {
        return;
    }
    rj_json_open_object(json, name);
    write_count(json, "count", histogram->count);
    write_count(json, "mean", histogram->sum / histogram->count);
    for (size_t i = 0; i < RJ_COUNT_OF(quantiles); i++) {
        write_count(json, quantiles[i].name,
                    rj_histogram_quantile(histogram, quantiles[i].per_million));
    }
    rj_json_close_object(json);
}

static void write_errors(struct rj_json_writer *json, const struct rj_tally *tally)
{
    write_count(json, "errors", tally->errors);
    write_count(json, "warmup_errors", tally->warmup_errors);
    rj_json_open_array(json, "refusals");
    for (size_t i = 0; i < tally->code_count; i++) {
        rj_json_open_object(json, NULL);
        rj_json_number(json, "code", tally->refusals[i].code);
        write_count(json, "count", tally->refusals[i].count);
        rj_json_text(json, "remark", rj_slice_of_text(tally->refusals[i].remark.text));
        rj_json_close_object(json);
    }
    rj_json_close_array(json);
    rj_json_open_object(json, "faults");
    for (enum rj_fault fault = 0; fault < RJ_FAULT_COUNT; fault++) {
        write_count(json, rj_fault_name(fault), tally->faults[fault]);
    }
    rj_json_close_object(json);
}

static void write_flow(struct rj_json_writer *json, const struct rj_run *run,
                       const struct rj_flow *flow)
{
    const struct rj_tally *tally = &flow->tally;
    uint64_t ns = measured_ns(flow);
    rj_json_open_object(json, name_of(run, flow));
    write_count(json, "messages", tally->messages);
    write_count(json, "passed_over", tally->passed_over);
    write_count(json, "body_bytes", tally->body_bytes);
    write_count(json, "elapsed_ns", ns);
    write_count(json, "messages_per_second", (uint64_t)per_second(tally->messages, ns));
    write_count(json, "body_bytes_per_second", (uint64_t)per_second(tally->body_bytes, ns));
    write_histogram(json, "latency_ns", &tally->latency_ns);
    write_histogram(json, "sent_late_ns", &flow->lateness_ns);
    write_errors(json, tally);
    rj_json_close_object(json);
}

void rj_report_json(FILE *to, const struct rj_run *run, uint64_t cpu_ns)
{
    const struct rj_load_options *options = run->session.options;
    uint8_t text[32 * RJ_KIB];
    struct rj_builder out = rj_builder_over(text, sizeof text);
    struct rj_json_writer json = rj_json_writer_over(&out);
    rj_json_open_object(&json, NULL);
    rj_json_text(&json, "mode", rj_slice_of_text(rj_load_mode_name(options->mode)));
    rj_json_text(&json, "topic", rj_slice_of_text(options->topic));
    write_count(&json, "queues", options->queues);
    write_count(&json, "connections", options->connections);
    write_count(&json, "window", options->window);
    write_count(&json, "rate", options->rate);
    rj_json_bool(&json, "binary", options->binary);
    rj_json_bool(&json, "kafka", options->kafka);
    rj_json_bool(&json, "stomp", options->stomp);
    rj_json_bool(&json, "nats", options->nats);
    write_count(&json, "subscribers", options->subscribers);
    if (run->sender != NULL) {
        write_count(&json, "size", options->body_bytes);
        write_flow(&json, run, run->sender);
    }
    if (run->reader != NULL) {
        write_count(&json, "batch", options->batch);
        write_flow(&json, run, run->reader);
    }
    write_count(&json, "load_cpu_percent", cpu_percent(run, cpu_ns));
    if (rj_problem_found(&run->session.problem)) {
        rj_json_text(&json, "problem", rj_slice_of_text(run->session.problem.text));
    }
    rj_json_close_object(&json);
    (void)fprintf(to, "%.*s\n", RJ_SLICE_ARGS(rj_builder_slice(&out)));
}
