/* `ramjet top`: samples the brokers, and shows the rates between samples. */
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "store/os/clock.h"
#include "tools/cli/cluster/overview.h"
#include "tools/cli/output/show.h"
#include "tools/cli/output/text.h"

#define DEFAULT_INTERVAL_MS 2000
#define MIN_INTERVAL_MS 100
#define HISTORY_SAMPLES 20

/* The other screen, with no cursor; and back. */
#define ENTER_SCREEN "\033[?1049h\033[?25l"
#define LEAVE_SCREEN "\033[?25h\033[?1049l"

/* Gives each row the rate at which its `total` has grown since the row of that name in `before`. */
static void add_rates(json_t *rows, json_t *before, double seconds, const char *total,
                      const char *rate)
{
    const char *name;
    json_t *row;
    json_object_foreach (rows, name, row) {
        json_t *old = json_object_get(before, name);
        if (json_object_get(row, total) != NULL && json_object_get(old, total) != NULL) {
            double grown = rj_doc_real(row, total) - rj_doc_real(old, total);
            rj_doc_put_real(row, rate, grown > 0 ? grown / seconds : 0);
        }
    }
}

/* Carries on each row's recent values of `name`, and draws them as its `trend`. */
static void add_trends(json_t *rows, json_t *before, const char *name)
{
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const char *key;
    json_t *row;
    json_object_foreach (rows, key, row) {
        json_t *history = rj_doc_put_array(row, "history");
        (void)json_array_extend(history, json_object_get(json_object_get(before, key), "history"));
        if (json_object_get(row, name) != NULL) {
            rj_doc_put_real(history, NULL, rj_doc_real(row, name));
        }
        if (json_array_size(history) > HISTORY_SAMPLES) {
            (void)json_array_remove(history, 0);
        }
        double most = 1;
        size_t i;
        json_t *value;
        json_array_foreach (history, i, value) {
            most = json_real_value(value) > most ? json_real_value(value) : most;
        }
        struct rj_builder trend = rj_builder_growing();
        json_array_foreach (history, i, value) {
            double share = json_real_value(value) > 0 ? json_real_value(value) / most : 0;
            rj_builder_printf(&trend, "%s", bars[(size_t)(7 * share + 0.5)]);
        }
        rj_doc_put_text(row, "trend", rj_scratch_finish(&trend));
    }
}

/* {time_ms, brokers, topics, groups}, of which the last three are objects of rows by name. */
static json_t *take_sample(const struct rj_args *args, json_t *known, json_t *before, bool draws)
{
    struct rj_time now = rj_clock_read();
    struct rj_round round = {.silent = true};
    json_t *sample = rj_doc_object();
    rj_doc_put_number(sample, "time_ms", (int64_t)now.wall_ms);
    rj_doc_put_number(sample, "clock_ns", (int64_t)now.mono_ns);
    rj_names_update_brokers(args, known);
    json_t *all = rj_doc_sorted(rj_scratch_keep(json_deep_copy(known)), "broker");
    rj_overview_brokers(all, (int64_t)now.wall_ms, &round);
    json_t *brokers = rj_doc_put_object(sample, "brokers");
    json_t *live = rj_doc_array();
    size_t i;
    json_t *broker;
    json_array_foreach (all, i, broker) {
        rj_doc_put(brokers, rj_doc_text(broker, "broker"), broker);
        if (json_object_get(broker, "version") != NULL) {
            rj_doc_put(live, NULL, broker);
        }
    }
    json_t *topics = rj_overview_topics(live, rj_args_has(args, RJ_OPT_ALL), true, &round);
    json_t *groups = rj_overview_groups(live, rj_args_has(args, RJ_OPT_ALL), &round);
    rj_doc_put(sample, "topics", topics);
    rj_doc_put(sample, "groups", groups);
    rj_doc_put_flag(sample, "complete", round.failure == RJ_EXIT_OK);
    rj_doc_put_number(sample, "live", (int64_t)json_array_size(live));
    double seconds = (double)((int64_t)now.mono_ns - rj_doc_number(before, "clock_ns")) / 1e9;
    add_rates(brokers, json_object_get(before, "brokers"), seconds, "stored", "in_per_s");
    add_rates(brokers, json_object_get(before, "brokers"), seconds, "delivered", "out_per_s");
    /* The totals of a broker that has come back are no growth. */
    if (rj_doc_number(before, "live") == rj_doc_number(sample, "live")) {
        add_rates(topics, json_object_get(before, "topics"), seconds, "stored", "in_per_s");
        add_rates(groups, json_object_get(before, "groups"), seconds, "read", "out_per_s");
    }
    if (draws) {
        add_trends(topics, json_object_get(before, "topics"), "in_per_s");
        add_trends(groups, json_object_get(before, "groups"), "lag");
    }
    return sample;
}

static void put_section(struct rj_builder *out, json_t *rows, const char *members, size_t room)
{
    size_t count = json_array_size(rows);
    size_t shown = count <= room ? count : room - (room > 1);
    while (json_array_size(rows) > shown) {
        (void)json_array_remove(rows, json_array_size(rows) - 1);
    }
    rj_builder_u8(out, '\n');
    rj_show_put_table(out, rows, members);
    if (shown < rj_min(count, room)) {
        rj_builder_printf(out, "and %zu more\n", count - shown);
    }
}

/* The sample as text of at most `height` lines. */
static const char *lay_out(json_t *sample, size_t height, bool trends)
{
    json_t *brokers = rj_doc_sorted(json_object_get(sample, "brokers"), "broker");
    json_t *topics = rj_doc_sorted(json_object_get(sample, "topics"), "-in_per_s -messages topic");
    json_t *groups = rj_doc_sorted(json_object_get(sample, "groups"), "-lag -out_per_s group");
    struct rj_builder out = rj_builder_growing();
    rj_builder_printf(&out, "%s   %s, %s, %s%s\n", rj_text_time(rj_doc_number(sample, "time_ms")),
                      rj_text_count((int64_t)json_array_size(brokers), "broker"),
                      rj_text_count((int64_t)json_array_size(topics), "topic"),
                      rj_text_count((int64_t)json_array_size(groups), "group"),
                      rj_doc_flag(sample, "complete") ? "" : "   incomplete: see `ramjet status`");
    size_t room = height - rj_min(height, 7);
    size_t for_brokers = rj_min(json_array_size(brokers), rj_max(room / 3, 1));
    room -= rj_min(room, for_brokers);
    size_t for_topics = rj_min(json_array_size(topics),
                               rj_max(room / 2, room - rj_min(room, json_array_size(groups))));
    put_section(&out, brokers,
                "broker state version uptime_ms in_per_s out_per_s timers disk_ratio", for_brokers);
    put_section(&out, topics,
                trends ? "topic queues messages in_per_s trend" : "topic queues messages in_per_s",
                for_topics);
    put_section(&out, groups,
                trends ? "group state members out_per_s lag trend"
                       : "group state members out_per_s lag",
                room - for_topics);
    return rj_scratch_finish(&out);
}

static void draw(json_t *sample)
{
    struct winsize size = {0};
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_row == 0 || size.ws_col == 0) {
        size = (struct winsize){.ws_row = 24, .ws_col = 80};
    }
    struct rj_builder *out = rj_show_buffer();
    struct rj_slice rest = rj_slice_of_text(lay_out(sample, size.ws_row - 1U, true));
    rj_builder_printf(out, "\033[H");
    bool heading = false;
    for (unsigned row = 1; row < size.ws_row && rest.len > 0; row++) {
        struct rj_slice line = rj_text_clip(rj_slice_cut(&rest, '\n'), size.ws_col);
        int gap = (int)(size.ws_col - rj_text_width(line));
        rj_builder_printf(out, "%s%.*s%*s\033[0m\r\n", heading ? "\033[7m" : "",
                          RJ_SLICE_ARGS(line), gap, "");
        heading = line.len == 0;
    }
    rj_builder_printf(out, "\033[J\033[%u;1H\033[2mq quits\033[0m", size.ws_row);
    rj_show_flush();
}

static void print(json_t *sample)
{
    json_t *result = rj_doc_object();
    rj_doc_put(result, "time_ms", json_object_get(sample, "time_ms"));
    rj_doc_put(result, "complete", json_object_get(sample, "complete"));
    rj_doc_put(result, "brokers", rj_doc_sorted(json_object_get(sample, "brokers"), "broker"));
    rj_doc_put(result, "topics", rj_doc_sorted(json_object_get(sample, "topics"), "topic"));
    rj_doc_put(result, "groups", rj_doc_sorted(json_object_get(sample, "groups"), "group"));
    if (rj_show_is_json()) {
        rj_show_put_json_line(rj_show_buffer(), result);
    } else {
        rj_builder_printf(rj_show_buffer(), "%s\n", lay_out(sample, SIZE_MAX, false));
    }
    rj_show_flush();
}

/* False if it is time to end. With `keys`, it reads them and draws again after each signal. */
static bool pause_for(int64_t interval_ms, json_t *sample, bool keys)
{
    uint64_t until_ns = rj_clock_mono_ns() + (uint64_t)interval_ms * RJ_NS_PER_MS;
    for (uint64_t now_ns; !rj_cli_interrupted() && !rj_show_is_gone();) {
        if ((now_ns = rj_clock_mono_ns()) >= until_ns) {
            return true;
        }
        struct pollfd input = {.fd = keys ? STDIN_FILENO : -1, .events = POLLIN};
        int ready = poll(&input, 1, (int)rj_min((until_ns - now_ns) / RJ_NS_PER_MS + 1, 250));
        char key = 0;
        if (ready > 0 && (read(STDIN_FILENO, &key, 1) != 1 || key == 'q' || key == 'Q')) {
            return false;
        }
        if (ready != 0 && keys) {
            draw(sample);
        }
    }
    return false;
}

static void note_resize(int number)
{
    (void)number;
}

enum rj_exit rj_run_top(const struct rj_args *args)
{
    int64_t interval_ms = rj_args_number(args, RJ_OPT_INTERVAL, DEFAULT_INTERVAL_MS);
    if (interval_ms < MIN_INTERVAL_MS || interval_ms > INT32_MAX) {
        return rj_args_refuse(args, "--interval must be from %dms to 24d", MIN_INTERVAL_MS);
    }
    json_t *brokers;
    enum rj_exit status = rj_names_brokers(args, &brokers);
    if (status != RJ_EXIT_OK) {
        return status;
    }
    struct rj_round round = {.doing = "cannot read the status"};
    rj_overview_brokers(brokers, args->now_ms, &round);
    if (round.successes == 0) {
        return round.failure;
    }
    json_t *known = rj_scratch_need(json_object()); /* One that has gone stays, as down. */
    rj_cli_catch_signals();
    struct termios usual;
    bool draws = rj_show_is_terminal() && !rj_show_is_json() &&
                 !rj_args_has(args, RJ_OPT_UPDATES) && tcgetattr(STDIN_FILENO, &usual) == 0;
    if (draws) {
        struct termios by_key = usual;
        by_key.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
        by_key.c_cc[VSUSP] = by_key.c_cc[VQUIT] =
            _POSIX_VDISABLE; /* They would leave the screen taken. */
        (void)tcsetattr(STDIN_FILENO, TCSANOW, &by_key);
        (void)sigaction(SIGWINCH, &(struct sigaction){.sa_handler = note_resize}, NULL);
        rj_builder_printf(rj_show_buffer(), ENTER_SCREEN);
    }
    json_t *sample = NULL;
    /* The first sample has no rates, so only the screen shows it. */
    for (int64_t left = rj_args_number(args, RJ_OPT_UPDATES, INT64_MAX); left >= 0; left--) {
        json_t *before = rj_scratch_keep(sample);
        sample = json_incref(take_sample(args, known, before, draws));
        if (draws || before != NULL) {
            (draws ? draw : print)(sample);
        }
        if (left == 0 || !pause_for(interval_ms, sample, draws)) {
            break;
        }
        rj_scratch_release();
    }
    if (draws) {
        rj_builder_printf(rj_show_buffer(), LEAVE_SCREEN);
        (void)tcsetattr(STDIN_FILENO, TCSANOW, &usual);
    }
    json_decref(sample);
    json_decref(known);
    return RJ_EXIT_OK;
}
