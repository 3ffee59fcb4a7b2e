store_deps += dependency('liburing', version: '>=2.3')
store_sources += files(
    'clock.c',
    'doorbell.c',
    'linux_disk.c',
    'linux_disk_queue.c',
    'linux_transfer.c',
    'reactor.c',
    'region.c',
    'report.c',
    'whole.c',
)
