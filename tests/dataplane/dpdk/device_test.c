/* What an operator is told about settings and hosts that will not do. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "dataplane/dpdk/device.h"
#include "dataplane/dpdk/port.h"
#include "dataplane/tcp/wire.h"
#include "tests/support/test.h"
#include "tests/support/test_folder.h"
#include "tests/support/test_reports.h"

#define PCI_FOLDER "sys/bus/pci/devices/0000:3b:00.0"

static void assert_explained(const char *device, const char *root, const char *part)
{
    rj_test_capture_reports();
    assert_int_not_equal(rj_device_explain(device, root), RJ_OK);
    assert_int_equal(rj_test_reports.count, 1);
    assert_reported(part);
}

static void make_folders(int root, const char *path)
{
    char partial[128] = "";
    for (size_t i = 0; i <= strlen(path); i++) {
        if (path[i] == '/' || path[i] == '\0') {
            assert_int_equal(mkdirat(root, partial, 0700), 0);
        }
        partial[i] = path[i];
    }
}

static void each_missing_step_towards_vfio_is_named(void **state)
{
    (void)state;
    char root[] = "/tmp/ramjet-device-XXXXXX";
    assert_non_null(mkdtemp(root));
    int folder = open(root, O_DIRECTORY);

    assert_explained("3B:00.0,arg=1", root, "no PCI device 0000:3b:00.0");
    make_folders(folder, PCI_FOLDER);
    assert_explained("3b:00.0", root, "intel_iommu=on");
    assert_int_equal(symlinkat("../groups/17", folder, PCI_FOLDER "/iommu_group"), 0);
    assert_explained("3b:00.0", root, "bound to no driver; run: modprobe vfio-pci");
    assert_int_equal(symlinkat("../drivers/vfio-pci", folder, PCI_FOLDER "/driver"), 0);
    assert_explained("3b:00.0", root, "cannot open /dev/vfio/17");
    make_folders(folder, "dev/vfio/17");
    assert_explained("3b:00.0", root, "its driver's package");

    assert_int_equal(close(folder), 0);
    assert_int_equal(rj_test_remove_folder(root), 0);
}

static void a_virtual_device_is_told_what_it_needs(void **state)
{
    (void)state;
    assert_explained("net_af_xdp0", "", "add ,iface=NAME");
    assert_explained("net_af_packet0,iface=no-such-link,qpairs=2", "", "\"no-such-link\"");
    assert_explained("net_af_xdp0,iface=lo", "", "CAP_BPF");
    assert_explained("net_tap0", "", "/dev/net/tun");
    assert_explained("eth0", "", "give a PCI address");
}

static void assert_refused(struct rj_port_settings settings, const char *part)
{
    rj_test_capture_reports();
    assert_int_equal(rj_port_check(&settings), RJ_ERR_INVALID);
    assert_reported(part);
}

static void settings_that_cannot_work_are_refused(void **state)
{
    (void)state;
    const struct rj_port_settings good = {.address = rj_address_of_ipv4(0xc0000201, 0),
                                          .prefix_bits = 24,
                                          .gateway = rj_address_of_ipv4(0xc00002fe, 0),
                                          .mtu = 9000,
                                          .cores = 1};
    assert_ok(rj_port_check(&good));

    struct rj_port_settings bad = good;
    bad.mtu = 575;
    assert_refused(bad, "MTU is from 576");
    bad = good;
    bad.vlan = 4095;
    assert_refused(bad, "VLAN is from 1 to 4094");
    bad = good;
    bad.address.ip_bytes = 16;
    assert_refused(bad, "needs an IPv4 address");
    bad = good;
    bad.address.ip[3] = 255;
    assert_refused(bad, "192.0.2.255/24, which is not a host's");
    bad = good;
    bad.prefix_bits = 25;
    assert_refused(bad, "gateway 192.0.2.254 is not another host");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_missing_step_towards_vfio_is_named),
        cmocka_unit_test(a_virtual_device_is_told_what_it_needs),
        cmocka_unit_test(settings_that_cannot_work_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
