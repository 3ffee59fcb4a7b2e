#include "control/process/manager.h"

#include <inttypes.h>
#include <systemd/sd-daemon.h>

#include "store/os/clock.h"

#define US_PER_MS 1000
#define NOTES_PER_PERIOD 4

void rj_manager_note_recovering(void)
{
    (void)sd_notify(0, "STATUS=Recovering the store");
}

void rj_manager_note_ready(const char *status)
{
    (void)sd_notifyf(0, "READY=1\nSTATUS=%s", status);
}

void rj_manager_note_reloading(void)
{
    (void)sd_notifyf(0, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64,
                     (uint64_t)(rj_clock_mono_ns() / RJ_NS_PER_US));
}

void rj_manager_note_stopping(void)
{
    (void)sd_notify(0, "STOPPING=1\nSTATUS=Draining");
}

int rj_manager_alive_every_ms(void)
{
    uint64_t period_us = 0;
    if (sd_watchdog_enabled(0, &period_us) <= 0) {
        return -1;
    }
    return (int)rj_min(period_us / US_PER_MS / NOTES_PER_PERIOD + 1, INT32_MAX);
}

void rj_manager_note_alive(void)
{
    (void)sd_notify(0, "WATCHDOG=1");
}
