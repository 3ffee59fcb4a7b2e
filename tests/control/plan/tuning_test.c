/* The core plans of docs/tuning.md, read out of the page, on pretend hosts of their sizes. */
#include "tests/control/support.h"
#include "tools/cli/doctor/plan.h"

static const unsigned sizes[] = {2, 8, 32};

/* What follows the first `opening` in `text`, up to `closing`. It is empty if there is none. */
static const char *between(const char *text, const char *opening, const char *closing)
{
    const char *start = strstr(text, opening);
    if (start == NULL) {
        return "";
    }
    start += strlen(opening);
    const char *end = strstr(start, closing);
    assert_non_null(end);
    return rj_scratch_format("%.*s", (int)(end - start), start);
}

/* Makes `host` and `site` the machine that the page describes, and returns its configuration. */
static const char *follow_the_page(unsigned cores, struct rj_site *site)
{
    /* Nothing can be read under this root, so each CPU is a core, and there is one node. */
    *site = (struct rj_site){.root = "/dev/null"};
    const char *page = rj_site_read(&(struct rj_site){.root = RJ_SOURCE_ROOT}, "/docs/tuning.md");
    const char *section = between(page, rj_scratch_format("### %u cores\n", cores), "\n##");
    const char *text = between(section, "```ini\n", "```");
    assert_string_not_equal(text, "");

    site->online = rj_cpus_parse(rj_scratch_format("0-%u", cores - 1));
    site->isolated = rj_cpus_parse(between(section, "isolcpus=managed_irq,domain,", " "));
    CPU_XOR(&site->allowed, &site->online, &site->isolated);
    cpu_set_t widened = rj_cpus_parse(between(section, "`CPUAffinity=", "`"));
    host.cpus = CPU_COUNT(&widened) > 0 ? widened : site->allowed;
    return text;
}

static void assert_same_cpus(const cpu_set_t *planned, const cpu_set_t *proposed)
{
    assert_string_equal(rj_cpus_text(planned), rj_cpus_text(proposed));
}

static void each_plan_is_what_the_doctor_proposes(void **state)
{
    (void)state;
    for (size_t i = 0; i < RJ_COUNT_OF(sizes); i++) {
        struct rj_site site;
        assert_int_equal(make_plan(follow_the_page(sizes[i], &site)), RJ_OK);
        assert_string_equal(last_report(), "");

        cpu_set_t io;
        cpu_set_t dispatch;
        CPU_ZERO(&io);
        CPU_ZERO(&dispatch);
        for (unsigned core = 0; core < plan.dataplane.core_count; core++) {
            if (plan.dataplane.cores[core].io) {
                CPU_SET(plan.core_cpus[core], &io);
            }
            if (plan.dataplane.cores[core].dispatch) {
                CPU_SET(plan.core_cpus[core], &dispatch);
            }
        }
        struct rj_site_plan proposed = rj_site_plan(&site);
        assert_same_cpus(&io, &proposed.io);
        assert_same_cpus(&dispatch, &proposed.dispatch);
        assert_same_cpus(&plan.control_cpus, &proposed.control);
        assert_int_equal(plan.dataplane.core_count, CPU_COUNT(&proposed.busy));
        assert_int_equal(plan.dataplane.spin_ns == RJ_NEVER, proposed.polls);
    }
}

static void each_budget_is_above_the_default_and_has_room_for_tls_and_replicas(void **state)
{
    (void)state;
    static const char more[] = "[tls]\ncertificate = broker.pem\n"
                               "[net]\nmax_connections = 10000\n"
                               "[cluster]\netcd = 127.0.0.1:2379\n";
    for (size_t i = 0; i < RJ_COUNT_OF(sizes); i++) {
        struct rj_site site;
        const char *text = follow_the_page(sizes[i], &site);
        assert_int_equal(make_plan(between(text, "", "[memory]")), RJ_OK);
        uint64_t default_bytes = plan.budget_bytes;
        assert_int_equal(make_plan(rj_scratch_format("%s%s", text, more)), RJ_OK);
        assert_true(plan.budget_bytes > default_bytes);
    }
}

static void eight_cores_get_that_plan_by_default(void **state)
{
    (void)state;
    struct rj_site site;
    assert_int_equal(make_plan(follow_the_page(8, &site)), RJ_OK);
    unsigned cpus[RJ_MAX_CORES];
    memcpy(cpus, plan.core_cpus, sizeof cpus);
    cpu_set_t control = plan.control_cpus;

    assert_int_equal(make_plan(""), RJ_OK);
    assert_memory_equal(plan.core_cpus, cpus, sizeof cpus);
    assert_same_cpus(&plan.control_cpus, &control);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fresh_test(each_plan_is_what_the_doctor_proposes),
        fresh_test(each_budget_is_above_the_default_and_has_room_for_tls_and_replicas),
        fresh_test(eight_cores_get_that_plan_by_default),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
