#include "control/process/eal.h"

#include <errno.h>
#include <inttypes.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_lcore.h>
#include <rte_log.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "codec/base/assert.h"
#include "store/os/cpus.h"

static_assert(RTE_MAX_LCORE > RJ_MAX_CORES, "every core and the main thread need an lcore id");

#define MAX_ARGUMENTS (16 + RJ_TEXT_BYTES / 2)

static uint64_t free_huge_bytes(void)
{
    uint64_t pages = 0;
    uint64_t page_kib = 0;
    char line[128];
    FILE *file = fopen("/proc/meminfo", "re");
    while (file != NULL && fgets(line, sizeof line, file) != NULL) {
        char *value = line + strcspn(line, " ");
        if (strstr(line, "HugePages_Free:") == line) {
            pages = strtoull(value, NULL, 10);
        } else if (strstr(line, "Hugepagesize:") == line) {
            page_kib = strtoull(value, NULL, 10);
        }
    }
    if (file != NULL) {
        (void)fclose(file);
    }
    return pages * page_kib * RJ_KIB;
}

/* A NIC gets huge pages if there are enough. Nothing else needs them. */
static int add_device_arguments(const struct rj_plan *plan, char *device, char **arguments,
                                int count)
{
    bool pci = memchr(device, ':', strcspn(device, ",")) != NULL;
    bool may_be_nic = rj_dataplane_uses_dpdk(&plan->dataplane) && (pci || device[0] == '\0');

    if (pci) {
        arguments[count++] = "-a";
        arguments[count++] = device;
    } else if (!may_be_nic) {
        arguments[count++] = "--no-pci";
    }
    if (may_be_nic && free_huge_bytes() >= plan->eal_bytes) {
        arguments[count++] = "--in-memory";
        return count;
    }
    if (pci) {
        rj_report(RJ_WARNING,
                  "running without huge pages, which is slower and suits no jumbo frames; reserve "
                  "%" PRIu64 " MiB of them with dpdk-hugepages.py --setup",
                  plan->eal_bytes / RJ_MIB);
    }
    static char memory[32];
    uint64_t extra_bytes = may_be_nic ? rj_port_small_page_bytes(&plan->dataplane.port) : 0;
    (void)snprintf(memory, sizeof memory, "-m%" PRIu64, (plan->eal_bytes + extra_bytes) / RJ_MIB);
    arguments[count++] = "--no-huge";
    arguments[count++] = "--no-shconf";
    arguments[count++] = memory;
    return count;
}

enum rj_err rj_eal_start(const struct rj_plan *plan)
{
    /* The main thread is the only lcore that EAL sets up. Its workers could not be named, joined or
     * followed by ThreadSanitizer. */
    char lcores[32 + 5 * CPU_SETSIZE] = "";
    struct rj_builder text = rj_builder_over(lcores, sizeof lcores - 1);
    rj_builder_printf(&text, "--lcores=0@(");
    rj_cpus_put(&text, &plan->control_cpus);
    rj_builder_printf(&text, ")");

    /* Static, because the EAL keeps pointers into its arguments. */
    static char device[RJ_PORT_DEVICE_BYTES];
    static char further[RJ_TEXT_BYTES];
    memcpy(device, plan->dataplane.port.device, sizeof device);
    memcpy(further, plan->eal_arguments, sizeof further);

    char *arguments[MAX_ARGUMENTS] = {"ramjetd", plan->telemetry ? "--telemetry" : "--no-telemetry",
                                      "--log-level=*:error", lcores};
    int count = add_device_arguments(plan, device, arguments, 4);
    for (char *rest = further, *word; (word = strtok_r(rest, " ", &rest)) != NULL;) {
        arguments[count++] = word;
    }
    /* EAL's own stream also writes to syslog. */
    (void)rte_openlog_stream(stderr);
    if (rte_eal_init(count, arguments) < 0) {
        /* It looks there for VFIO, whatever the transport. */
        bool blind = rte_errno == EAGAIN && access("/sys/module", F_OK) != 0;
        rj_report(RJ_ERROR, "cannot start DPDK's environment: %s%s",
                  blind ? "there is no /sys/module; mount the host's there, read-only"
                        : rte_strerror(rte_errno),
                  further[0] != '\0' && !blind ? "; check dpdk.eal_args" : "");
        return RJ_ERR_SYSTEM;
    }
    return RJ_OK;
}

void rj_eal_stop(void)
{
    (void)rte_eal_cleanup();
}

void rj_eal_enter(void)
{
    int result = rte_thread_register();
    RJ_ASSERT(result == 0);
}

void rj_eal_leave(void)
{
    rte_thread_unregister();
}
