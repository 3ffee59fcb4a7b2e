/* The cores' own threads, on io_uring. */
#include <arpa/inet.h>
#include <dirent.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "store/os/clock.h"
#include "store/os/linux_disk.h"
#include "tests/dataplane/plans.h"
#include "tests/support/test_folder.h"

#define CORES 4
#define LIVES 8

struct core {
    pthread_t thread;
    struct rj_dataplane *dataplane;
    unsigned number;
    enum rj_err result;
};

/* A store and a data plane, from their start to their end. */
struct life {
    struct rj_store *store;
    struct rj_dataplane *dataplane;
    pthread_t worker;
    struct core cores[CORES];
};

static void *run_core(void *argument)
{
    struct core *core = argument;
    core->result = rj_dataplane_run_core(core->dataplane, core->number);
    return NULL;
}

static void *run_worker(void *dataplane)
{
    rj_dataplane_run_worker(dataplane);
    return NULL;
}

/* Whether every core has started. */
static bool begin(struct life *life, struct rj_test_broker *broker, struct rj_disk *disk)
{
    assert_ok(rj_store_open(&broker->store_settings, disk, 1, rj_clock_read(), &life->store));
    assert_ok(rj_dataplane_create(&broker->settings, life->store, &life->dataplane));
    assert_int_equal(pthread_create(&life->worker, NULL, run_worker, life->dataplane), 0);
    for (unsigned i = 0; i < CORES; i++) {
        struct core *core = &life->cores[i];
        *core = (struct core){.dataplane = life->dataplane, .number = i};
        assert_int_equal(pthread_create(&core->thread, NULL, run_core, core), 0);
    }
    return rj_dataplane_wait_ready(life->dataplane);
}

static void await_end(struct life *life)
{
    for (unsigned i = 0; i < CORES; i++) {
        assert_int_equal(pthread_join(life->cores[i].thread, NULL), 0);
    }
    assert_int_equal(pthread_join(life->worker, NULL), 0);
    rj_dataplane_destroy(life->dataplane);
    rj_store_close(life->store);
}

static void one_core_that_cannot_start_ends_every_thread(void **state)
{
    struct rj_test_broker *broker = *state;
    struct rj_listener_settings *listener = broker->settings.listeners;
    broker->settings.listener_count = 1;
    listener->io_mask = 0x2;
    /* Linux never binds a link-local address that names no interface. */
    assert_ok(rj_address_parse(RJ_LITERAL("[fe80::1]:9876"), &listener->bind));

    struct life life;
    assert_false(begin(&life, broker, rj_test_disk_interface(broker->disk)));
    await_end(&life);
    for (unsigned i = 0; i < CORES; i++) {
        assert_int_equal(life.cores[i].result != RJ_OK, i == 1);
    }
    assert_reported("[fe80::1]:9876");
}

static unsigned count_descriptors(void)
{
    unsigned count = 0;
    DIR *folder = opendir("/proc/self/fd");
    assert_non_null(folder);
    while (readdir(folder) != NULL) {
        count++;
    }
    assert_int_equal(closedir(folder), 0);
    return count;
}

/* Like a listener's, but it does not listen. Fails if anything does on that port. */
static int bind_socket(struct sockaddr_in *address)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)), 0);
    assert_int_equal(bind(fd, (void *)address, sizeof *address), 0);
    assert_int_equal(getsockname(fd, (void *)address, &(socklen_t){sizeof *address}), 0);
    return fd;
}

/* A connection that has been answered, with a refusal of request code 9999. */
static int dial(const struct sockaddr_in *address)
{
    static const char frame[] = "\0\0\0\x11\0\0\0\x0d{\"code\":9999}";
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(fd, (const void *)address, sizeof *address), 0);
    assert_int_equal(write(fd, frame, sizeof frame - 1), sizeof frame - 1);
    assert_int_equal(read(fd, &(char){0}, 1), 1);
    return fd;
}

static void a_data_plane_that_ends_leaves_its_port_and_descriptors_to_the_next(void **state)
{
    struct rj_test_broker *broker = *state;
    char path[] = "core-loop-XXXXXX"; /* Not under /tmp, which often has no direct I/O. */
    struct rj_disk *disk = NULL;
    assert_non_null(mkdtemp(path));
    assert_ok(rj_linux_disk_create(path, &disk));
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int port_holder = bind_socket(&address);
    broker->settings.listener_count = 1;
    broker->settings.listeners[0].bind =
        (struct rj_address){.ip = {127, 0, 0, 1}, .ip_bytes = 4, .port = ntohs(address.sin_port)};
    unsigned descriptors = count_descriptors();

    for (unsigned i = 0; i < LIVES; i++) {
        struct life life;
        assert_true(begin(&life, broker, disk));
        int clients[] = {dial(&address), dial(&address)};
        if (i > 0) {
            rj_dataplane_hurry(life.dataplane);
        }
        rj_dataplane_stop(life.dataplane);
        await_end(&life);
        assert_int_equal(close(bind_socket(&address)), 0);
        assert_int_equal(close(clients[0]) | close(clients[1]), 0);
        assert_int_equal(count_descriptors(), descriptors);
    }
    assert_int_equal(close(port_holder), 0);
    rj_linux_disk_destroy(disk);
    assert_int_equal(rj_test_remove_folder(path), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_PLAN(one_core_that_cannot_start_ends_every_thread, "i i d dw"),
        ON_PLAN(a_data_plane_that_ends_leaves_its_port_and_descriptors_to_the_next, "i i d dw"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
