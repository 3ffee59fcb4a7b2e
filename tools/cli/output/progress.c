#include "tools/cli/output/progress.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "store/os/clock.h"
#include "tools/cli/output/document.h"
#include "tools/cli/output/text.h"

#define REDRAW_NS (100 * RJ_NS_PER_MS)
#define BAR_COLUMNS 24

static struct {
    uint64_t started_ns;
    uint64_t next_ns;
    bool drawn;
} bar;

void rj_progress_show(const char *label, uint64_t done_bytes, uint64_t total_bytes)
{
    uint64_t now_ns = rj_clock_mono_ns();
    if (bar.started_ns == 0) {
        bar.started_ns = now_ns;
        bar.next_ns = isatty(STDERR_FILENO) ? now_ns + 2 * REDRAW_NS : RJ_NEVER;
    }
    if (now_ns < bar.next_ns) {
        return;
    }
    bar.next_ns = now_ns + REDRAW_NS;
    double bytes_per_s = (double)done_bytes * 1e9 / (double)(now_ns - bar.started_ns);
    struct rj_builder line = rj_builder_growing();
    rj_builder_printf(&line, "%s ", label);
    if (total_bytes > 0) {
        done_bytes = rj_min(done_bytes, total_bytes);
        rj_builder_u8(&line, '[');
        for (uint64_t i = 0; i < BAR_COLUMNS; i++) {
            rj_builder_u8(&line, i < done_bytes * BAR_COLUMNS / total_bytes ? '#' : '.');
        }
        rj_builder_printf(&line, "] %3d%%  ", (int)(done_bytes * 100 / total_bytes));
    }
    rj_builder_printf(&line, "%s  %s/s", rj_text_size((int64_t)done_bytes),
                      rj_text_size((int64_t)bytes_per_s));
    if (total_bytes > 0 && bytes_per_s >= 1) {
        int64_t seconds = (int64_t)((double)(total_bytes - done_bytes) / bytes_per_s) + 1;
        rj_builder_printf(&line, "  %s left", rj_text_duration(1000 * seconds));
    }
    struct winsize size = {0};
    (void)ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    struct rj_slice fitting =
        rj_text_clip(rj_builder_slice(&line), size.ws_col > 1 ? size.ws_col - 1 : 79);
    (void)fprintf(stderr, "\r%.*s\033[K", RJ_SLICE_ARGS(fitting));
    rj_builder_fini(&line);
    bar.drawn = true;
}

void rj_progress_clear(void)
{
    if (bar.drawn) {
        (void)fputs("\r\033[K", stderr);
        bar.drawn = false;
    }
}
