#include "tools/cli/doctor/host.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "codec/base/trim.h"
#include "store/os/cpus.h"

#define MAX_FILE_BYTES (64 * RJ_MIB)

const char *rj_site_read(const struct rj_site *site, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    FILE *file =
        fopen(rj_scratch_format("%s%s", site->root, rj_scratch_vformat(format, args)), "re");
    va_end(args);
    struct rj_builder text = rj_builder_growing();
    if (file != NULL) {
        char block[4096];
        for (size_t got;
             text.len < MAX_FILE_BYTES && (got = fread(block, 1, sizeof block, file)) > 0;) {
            rj_builder_put(&text, rj_slice_of(block, got));
        }
        (void)fclose(file);
    }
    return rj_scratch_text(rj_text_trim(rj_slice_of_text(rj_scratch_finish(&text))));
}

const char *rj_site_field(const char *text, const char *label)
{
    for (struct rj_slice rest = rj_slice_of_text(text); rest.len > 0;) {
        struct rj_slice line = rj_slice_cut(&rest, '\n');
        if (rj_slice_starts_with(line, rj_slice_of_text(label))) {
            return rj_scratch_text(rj_text_trim(rj_slice_after(line, strlen(label))));
        }
    }
    return "";
}

int64_t rj_site_number(const char *text)
{
    text += strspn(text, " \t");
    return isdigit((unsigned char)text[0])      ? strtoll(text, NULL, 10)
           : strncmp(text, "unlimited", 9) == 0 ? INT64_MAX
                                                : -1;
}

cpu_set_t rj_cpus_parse(const char *list)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    for (char *end = NULL; isdigit((unsigned char)*list); list = end + (*end == ',')) {
        unsigned long first = strtoul(list, &end, 10);
        unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
        for (; first <= last && first < CPU_SETSIZE; first++) {
            CPU_SET(first, &cpus);
        }
    }
    return cpus;
}

const char *rj_cpus_text(const cpu_set_t *cpus)
{
    struct rj_builder text = rj_builder_growing();
    rj_cpus_put(&text, cpus);
    return rj_scratch_finish(&text);
}

static bool names_a_disk(const char *line)
{
    static const char *const marks[] = {"nvme", "-req", "ahci", "megasas", "mpt3sas", "scsi"};
    bool found = false;
    for (size_t i = 0; i < RJ_COUNT_OF(marks); i++) {
        found |= strstr(line, marks[i]) != NULL;
    }
    return found;
}

/* A heading names the CPUs. Each device's line has its number, a colon, and a count for each. */
static void read_interrupts(struct rj_site *site)
{
    struct rj_slice rest = rj_slice_of_text(rj_site_read(site, "/proc/interrupts"));
    const char *heading = rj_scratch_text(rj_slice_cut(&rest, '\n'));
    unsigned columns[CPU_SETSIZE];
    size_t count = 0;
    while (count < CPU_SETSIZE && (heading = strstr(heading, "CPU")) != NULL) {
        heading += strlen("CPU");
        columns[count++] = strtoul(heading, NULL, 10) % CPU_SETSIZE;
    }
    while (rest.len > 0) {
        const char *line = rj_scratch_text(rj_slice_cut(&rest, '\n'));
        char *at = strchr(line, ':');
        bool disk = names_a_disk(line);
        for (size_t i = 0; at != NULL && rj_site_number(line) >= 0 && i < count; i++) {
            uint64_t taken = strtoull(at + (i == 0), &at, 10);
            site->interrupts[columns[i]] += taken;
            site->disk_interrupts[columns[i]] += disk ? taken : 0;
        }
    }
}

bool rj_site_init(struct rj_site *site, const char *root)
{
    *site = (struct rj_site){.root = root};
    site->online = rj_cpus_parse(rj_site_read(site, "/sys/devices/system/cpu/online"));
    site->isolated = rj_cpus_parse(rj_site_read(site, "/sys/devices/system/cpu/isolated"));
    site->allowed =
        rj_cpus_parse(rj_site_field(rj_site_read(site, "/proc/self/status"), "Cpus_allowed_list:"));
    CPU_AND(&site->isolated, &site->isolated, &site->online);
    CPU_AND(&site->allowed, &site->allowed, &site->online);
    site->allowed = CPU_COUNT(&site->allowed) > 0 ? site->allowed : site->online;
    read_interrupts(site);
    return CPU_COUNT(&site->online) > 0;
}
