#include "tests/control/support.h"

#include "store/os/cpus.h"

/* Each thread as its CPU and the initials of its roles, then the control plane's CPUs. */
static const char *layout(const char *text)
{
    assert_ok(make_plan(text));
    struct rj_builder out = rj_builder_growing();
    for (unsigned core = 0; core < plan.dataplane.core_count; core++) {
        struct rj_core_roles roles = plan.dataplane.cores[core];
        rj_builder_printf(&out, "%u%s%s%s ", plan.core_cpus[core], roles.io ? "i" : "",
                          roles.dispatch ? "d" : "", roles.write ? "w" : "");
    }
    rj_builder_printf(&out, "/ ");
    rj_cpus_put(&out, &plan.control_cpus);
    return finish(&out);
}

static void allow_cpus(unsigned first, unsigned count)
{
    CPU_ZERO(&host.cpus);
    for (unsigned cpu = first; cpu < first + count; cpu++) {
        CPU_SET(cpu, &host.cpus);
    }
}

static void equal_mentions_of_a_cpu_share_a_thread(void **state)
{
    (void)state;
    assert_string_equal(layout("[cores]\nio=0\ndispatch=0"), "0idw / 1-7");
    assert_string_equal(layout("[cores]\nio=0,1\ndispatch=0,1,1"), "0idw 1id 1d / 2-7");
    assert_int_equal(plan.io_count, 2);
    assert_int_equal(plan.store.shard_count, 3);
    assert_string_equal(layout("[cores]\nio=2,2\ndispatch=5,2"), "2id 2i 5dw / 0-1,3-4,6-7");
}

static void the_writer_joins_a_thread_on_its_cpu_or_gets_its_own(void **state)
{
    (void)state;
    assert_string_equal(layout("[cores]\nio=0\ndispatch=1\nwriter=0"), "0iw 1d / 2-7");
    assert_string_equal(layout("[cores]\nio=0\ndispatch=1\nwriter=2\ncontrol=0"), "0i 1d 2w / 0");
}

static void a_list_that_is_not_given_follows_the_other(void **state)
{
    (void)state;
    assert_string_equal(layout("cores.io=3,3"), "3idw 3i / 0-2,4-7");
    assert_string_equal(layout("cores.dispatch=7,6"), "6id 7idw / 0-5");
}

static void defaults_come_from_the_affinity_mask(void **state)
{
    (void)state;
    allow_cpus(5, 1);
    assert_string_equal(layout(""), "5idw / 5");
    allow_cpus(5, 2);
    assert_string_equal(layout(""), "5idw / 6");
    assert_string_equal(layout("cores.control=5"), "6idw / 5");
    allow_cpus(0, 3);
    assert_string_equal(layout(""), "1i 2dw / 0");
    allow_cpus(200, 96);
    assert_string_equal(layout(""), "201i 202i 203dw 204d / 200,205-295");
}

static void a_cpu_outside_the_mask_is_refused(void **state)
{
    (void)state;
    assert_refused(make_plan("[cores]\nio=7-8"),
                   "test.conf:2: cores.io: CPU 8 is outside this process's affinity mask, which "
                   "is 0-7");
    assert_refused(make_plan("cores.dispatch=9"), "cores.dispatch: CPU 9");
    assert_refused(make_plan("cores.writer=9"), "cores.writer: CPU 9");
    assert_refused(make_plan("cores.control=9"), "cores.control: CPU 9");
}

static void threads_are_limited(void **state)
{
    (void)state;
    allow_cpus(0, 128);
    assert_ok(make_plan("cores.io=0-63"));
    assert_int_equal(plan.dataplane.listeners[0].io_mask, UINT64_MAX);
    assert_refused(make_plan("cores.io=0-63\ncores.dispatch=64"), "more than 64 threads");
    assert_refused(make_plan("cores.io=0-63\ncores.writer=64"), "cores.writer: the roles");
}

static void pure_polling_on_a_shared_cpu_earns_a_warning(void **state)
{
    (void)state;
    assert_ok(make_plan("[cores]\nspin=always\nio=0,1"));
    assert_int_equal(plan.dataplane.spin_ns, RJ_NEVER);
    assert_string_equal(last_report(), "");
    assert_ok(make_plan("[cores]\nspin=always\nio=0,0"));
    assert_contains(last_report(), "share a CPU");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fresh_test(equal_mentions_of_a_cpu_share_a_thread),
        fresh_test(the_writer_joins_a_thread_on_its_cpu_or_gets_its_own),
        fresh_test(a_list_that_is_not_given_follows_the_other),
        fresh_test(defaults_come_from_the_affinity_mask),
        fresh_test(a_cpu_outside_the_mask_is_refused),
        fresh_test(threads_are_limited),
        fresh_test(pure_polling_on_a_shared_cpu_earns_a_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
