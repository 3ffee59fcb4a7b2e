store_deps += [dependency('libdpdk', version: '>=22.11', include_type: 'system')]
store_sources += files('directory.c', 'histogram.c', 'map.c', 'meter.c', 'pool.c', 'rcu.c')
