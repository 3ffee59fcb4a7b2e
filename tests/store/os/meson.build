unit_tests += {
    'store/os/linux_disk': test_support,
    'store/os/reactor': test_support,
    'store/os/region': store,
    'store/os/report': test_support,
}

refusable = ['malloc', 'calloc', 'aligned_alloc', 'eventfd', 'flock', 'mkdir']
refusable += ['fcntl64', 'fallocate64', 'scandirat64']
unit_tests += {
    'store/os/refusal': declare_dependency(
        link_args: '-Wl,--wrap=' + ',--wrap='.join(refusable),
        dependencies: test_support,
    ),
}
