/* `ramjet doctor`: judges the host's tuning, and prints a core plan. */
#include <errno.h>
#include <linux/io_uring.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tools/cli/doctor/disk.h"
#include "tools/cli/doctor/plan.h"
#include "tools/cli/output/findings.h"
#include "tools/cli/output/show.h"
#include "tools/cli/output/text.h"
#include "tools/cli/usage/args.h"

#define WANTED_FILES 65536 /* The default connections of five I/O roles. */
#define LEAST_MEMORY_BYTES (512 * RJ_MIB)
#define WANTED_BACKLOG 1024

struct visit {
    struct rj_site site;
    struct rj_site_plan plan;
    json_t *findings;
};

/* 0, or why this process gets no ring. */
static int try_io_uring(void)
{
    struct io_uring_params params = {0};
    long ring = syscall(SYS_io_uring_setup, 1, &params);
    return ring < 0 ? errno : close((int)ring);
}

static void check_io_uring(const struct visit *visit)
{
    const char *release = rj_site_read(&visit->site, "/proc/sys/kernel/osrelease");
    const char *dot = strchr(release, '.');
    int64_t major = rj_site_number(release);
    int64_t disabled =
        rj_site_number(rj_site_read(&visit->site, "/proc/sys/kernel/io_uring_disabled"));
    bool here = visit->site.root[0] == '\0';
    int error = here ? try_io_uring() : 0;
    if (dot != NULL && (major < 6 || (major == 6 && rj_site_number(dot + 1) < 1))) {
        rj_findings_add(visit->findings, RJ_GRADE_PROBLEM, "io_uring", "Linux %s is too old.",
                        release);
        rj_findings_advise(visit->findings, "The broker needs 6.1 or later.");
    } else if (disabled > 0 && (!here || error != 0)) {
        rj_findings_add(visit->findings, RJ_GRADE_PROBLEM, "io_uring",
                        "io_uring is switched off for %s.",
                        disabled == 1 ? "ordinary users" : "everyone");
        rj_findings_advise(visit->findings, "sysctl -w kernel.io_uring_disabled=0");
    } else if (error != 0) {
        rj_findings_add(visit->findings, RJ_GRADE_PROBLEM, "io_uring",
                        "io_uring does not work here: %s.", strerror(error));
        rj_findings_advise(visit->findings,
                           "In a container, let its seccomp profile allow io_uring_setup, "
                           "io_uring_enter and io_uring_register.");
    } else {
        rj_findings_add(visit->findings, RJ_GRADE_OK, "io_uring", "Linux %s has io_uring.",
                        release);
    }
}

static void check_memory(const struct visit *visit)
{
    const char *memory = rj_site_read(&visit->site, "/proc/meminfo");
    int64_t available_kib = rj_site_number(rj_site_field(memory, "MemAvailable:"));
    if (available_kib >= 0 && available_kib < (int64_t)(LEAST_MEMORY_BYTES / RJ_KIB)) {
        rj_findings_add(visit->findings, RJ_GRADE_WARNING, "memory",
                        "Only %s of memory is available.", rj_text_size(1024 * available_kib));
        rj_findings_advise(
            visit->findings,
            "A busy broker takes 512 MiB or more. Lower memory.budget, or make room.");
    }
    const char *transparent =
        rj_site_read(&visit->site, "/sys/kernel/mm/transparent_hugepage/enabled");
    if (strstr(transparent, "[always]") != NULL || strstr(transparent, "[madvise]") != NULL) {
        rj_findings_add(visit->findings, RJ_GRADE_OK, "transparent-huge-pages",
                        "The broker's buffers can have transparent huge pages.");
    } else {
        rj_findings_add(
            visit->findings, RJ_GRADE_WARNING, "transparent-huge-pages",
            "Transparent huge pages are off, which makes copies and direct writes dearer.");
        rj_findings_advise(visit->findings,
                           "echo madvise > /sys/kernel/mm/transparent_hugepage/enabled");
    }
    int64_t pages = rj_site_number(rj_site_field(memory, "HugePages_Free:"));
    if (pages > 0) {
        rj_findings_add(visit->findings, RJ_GRADE_OK, "huge-pages",
                        "For DPDK, there are free huge pages: %s of %s.", rj_text_digits(pages),
                        rj_site_field(memory, "Hugepagesize:"));
    } else {
        rj_findings_add(visit->findings, RJ_GRADE_NOTE, "huge-pages",
                        "No reserved huge pages are free. Only DPDK on a real NIC needs them.");
        rj_findings_advise(visit->findings, "For that: sysctl -w vm.nr_hugepages=512");
    }
}

static void check_isolation(const struct visit *visit)
{
    const struct rj_site *site = &visit->site;
    cpu_set_t tickless = rj_cpus_parse(rj_site_read(site, "/sys/devices/system/cpu/nohz_full"));
    CPU_AND(&tickless, &tickless, &visit->plan.busy);
    const char *busy = rj_cpus_text(&visit->plan.busy);
    if (CPU_COUNT(&site->isolated) == 0) {
        rj_findings_add(visit->findings, RJ_GRADE_NOTE, "isolation",
                        "No CPU is isolated, so other work can hold up the broker's threads.");
        if (CPU_COUNT(&site->online) > 2) {
            rj_findings_advise(visit->findings,
                               "On a dedicated host, boot with isolcpus=%s nohz_full=%s", busy,
                               busy);
        }
    } else if (!CPU_EQUAL(&tickless, &visit->plan.busy)) {
        rj_findings_add(visit->findings, RJ_GRADE_NOTE, "isolation",
                        "CPUs %s are isolated, but still take the timer's tick.",
                        rj_cpus_text(&site->isolated));
        rj_findings_advise(visit->findings, "Boot with nohz_full=%s",
                           rj_cpus_text(&site->isolated));
    } else {
        rj_findings_add(visit->findings, RJ_GRADE_OK, "isolation", "CPUs %s are isolated.",
                        rj_cpus_text(&site->isolated));
    }
}

static void check_interrupts(const struct visit *visit)
{
    cpu_set_t loaded = rj_site_interrupted(&visit->site, &visit->plan.busy, visit->site.interrupts);
    if (CPU_COUNT(&loaded) == 0) {
        rj_findings_add(visit->findings, RJ_GRADE_OK, "interrupts",
                        "Devices' interrupts do not crowd the plan's CPUs.");
    } else {
        rj_findings_add(visit->findings, RJ_GRADE_WARNING, "interrupts",
                        "Devices' interrupts crowd CPU %s, which the plan needs.",
                        rj_cpus_text(&loaded));
        rj_findings_advise(visit->findings,
                           "Write %s to their /proc/irq/N/smp_affinity_list, and give irqbalance "
                           "IRQBALANCE_BANNED_CPULIST=%s",
                           rj_cpus_text(&visit->plan.control), rj_cpus_text(&visit->plan.busy));
    }
}

static void check_governor(const struct visit *visit)
{
    cpu_set_t slow;
    CPU_ZERO(&slow);
    const char *governor = NULL;
    for (unsigned cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        const char *name =
            CPU_ISSET(cpu, &visit->plan.busy)
                ? rj_site_read(&visit->site,
                               "/sys/devices/system/cpu/cpu%u/cpufreq/scaling_governor", cpu)
                : "";
        if (name[0] != '\0' && strcmp(name, "performance") != 0) {
            CPU_SET(cpu, &slow);
        }
        governor = name[0] != '\0' && (governor == NULL || CPU_ISSET(cpu, &slow)) ? name : governor;
    }
    if (CPU_COUNT(&slow) > 0) {
        rj_findings_add(visit->findings, RJ_GRADE_WARNING, "governor",
                        "The governor of CPU %s is %s, which is slow to meet a burst.",
                        rj_cpus_text(&slow), governor);
        rj_findings_advise(visit->findings, "cpupower -c %s frequency-set -g performance",
                           rj_cpus_text(&slow));
    } else {
        rj_findings_add(visit->findings, RJ_GRADE_OK, "governor", "%s",
                        governor != NULL ? "The governor is performance."
                                         : "No governor scales the CPUs' speed.");
    }
}

static void check_clock(const struct visit *visit)
{
    const char *source = rj_site_read(
        &visit->site, "/sys/devices/system/clocksource/clocksource0/current_clocksource");
    if (rj_slice_lists(RJ_LITERAL("hpet acpi_pm jiffies"), ' ', rj_slice_of_text(source))) {
        rj_findings_add(visit->findings, RJ_GRADE_WARNING, "clock",
                        "The clock source is %s, which is slow to read.", source);
        rj_findings_advise(visit->findings, "Use tsc, if available_clocksource lists it.");
    }
}

static void check_limits(const struct visit *visit)
{
    /* The soft limit comes first. The broker raises it to the hard one. */
    const char *files =
        rj_site_field(rj_site_read(&visit->site, "/proc/self/limits"), "Max open files");
    int64_t hard = rj_site_number(strchrnul(files, ' '));
    if (hard >= 0) {
        bool enough = hard > WANTED_FILES;
        rj_findings_add(visit->findings, enough ? RJ_GRADE_OK : RJ_GRADE_WARNING, "open-files",
                        "The hard limit on open files is %s.", rj_text_digits(hard));
        if (!enough) {
            rj_findings_advise(visit->findings,
                               "It bounds the connections. Set LimitNOFILE=1048576 in the unit, or "
                               "nofile in /etc/security/limits.conf.");
        }
    }
    int64_t backlog = rj_site_number(rj_site_read(&visit->site, "/proc/sys/net/core/somaxconn"));
    if (backlog >= 0 && backlog < WANTED_BACKLOG) {
        rj_findings_add(
            visit->findings, RJ_GRADE_WARNING, "backlog",
            "Only %s can wait to be accepted, so clients that return together will stall.",
            rj_text_count(backlog, "connection"));
        rj_findings_advise(visit->findings, "sysctl -w net.core.somaxconn=4096");
    }
    const char *quota = rj_site_read(&visit->site, "/sys/fs/cgroup/cpu.max");
    int64_t period = rj_site_number(strchrnul(quota, ' '));
    if (rj_site_number(quota) >= 0 && period > 0 &&
        rj_site_number(quota) / period < CPU_COUNT(&visit->plan.busy)) {
        rj_findings_add(visit->findings, RJ_GRADE_WARNING, "cpu-quota",
                        "The control group's CPU quota is less than the plan's threads can use, so "
                        "they will be paused.");
        rj_findings_advise(visit->findings, "Give it whole CPUs with a cpuset, and no quota.");
    }
}

static void show_plan(const struct visit *visit, json_t *result)
{
    const struct rj_site_plan *plan = &visit->plan;
    json_t *keys = rj_doc_put_object(result, "plan");
    rj_doc_put_text(keys, "cores.io", rj_cpus_text(&plan->io));
    rj_doc_put_text(keys, "cores.dispatch", rj_cpus_text(&plan->dispatch));
    rj_doc_put_text(keys, "cores.control", rj_cpus_text(&plan->control));
    if (plan->polls) {
        rj_doc_put_text(keys, "cores.spin", "always");
    }
    rj_show_gap();
    rj_show_line("A core plan for this host, for the configuration file:");
    rj_show_gap();
    rj_show_line("    [cores]");
    const char *key;
    json_t *value;
    json_object_foreach (keys, key, value) {
        rj_show_line("    %s = %s", key + strlen("cores."), json_string_value(value));
    }
    cpu_set_t needed;
    CPU_OR(&needed, &visit->site.allowed, &plan->busy);
    if (!CPU_EQUAL(&needed, &visit->site.allowed)) {
        rj_doc_put_text(result, "affinity", rj_cpus_text(&needed));
        rj_show_gap();
        rj_show_line("The broker must be allowed these CPUs: set CPUAffinity=%s in its unit.",
                     rj_cpus_text(&needed));
    }
}

enum rj_exit rj_run_doctor(const struct rj_args *args)
{
    static void (*const checks[])(const struct visit *) = {
        check_io_uring, check_memory, check_isolation, check_interrupts,
        check_governor, check_clock,  check_limits,
    };
    const char *root = rj_args_has(args, RJ_OPT_ROOT) ? rj_args_text(args, RJ_OPT_ROOT) : "";
    json_t *result = rj_doc_object();
    struct visit visit = {.findings = rj_doc_put_array(result, "findings")};
    if (!rj_site_init(&visit.site, root)) {
        return rj_cli_fail(RJ_EXIT_FAILED,
                           "cannot read %s/sys/devices/system/cpu/online; is sys mounted there?",
                           root);
    }
    visit.plan = rj_site_plan(&visit.site);
    for (size_t i = 0; i < RJ_COUNT_OF(checks); i++) {
        checks[i](&visit);
    }
    rj_doctor_check_disk(&visit.site,
                         rj_args_has(args, RJ_OPT_DIR) ? rj_args_text(args, RJ_OPT_DIR) : ".",
                         visit.findings);
    rj_findings_show(visit.findings);
    show_plan(&visit, result);
    rj_show_json(result);
    return rj_findings_status(visit.findings, rj_args_has(args, RJ_OPT_STRICT) ? RJ_GRADE_WARNING
                                                                               : RJ_GRADE_PROBLEM);
}
