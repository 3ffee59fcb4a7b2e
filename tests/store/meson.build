store_support = declare_dependency(
    link_with: static_library('store_support', ['damage_support.c', 'support.c'], dependencies: [cmocka, test_support]),
    dependencies: test_support,
)

subdir('base')
subdir('os')

unit_tests += {'store/log/entry': store, 'store/threads': store_support}

# These step the roles on one thread, so TSan would only slow them down.
if get_option('b_sanitize') != 'thread'
    foreach stem : [
        'catalog/catalog',
        'log/reader',
        'log/recovery',
        'log/writer',
        'queue/index',
        'replica/lineage',
        'replica/membership',
        'shard/halves',
        'shard/lending',
        'shard/ladder',
        'shard/refusal',
        'shard/shard',
        'shard/timers',
        'upkeep/checkpoint',
        'upkeep/damage',
        'upkeep/retention',
        'upkeep/space',
    ]
        unit_tests += {'store/' + stem: store_support}
    endforeach

    wrapped = ['malloc', 'calloc', 'reallocarray', 'aligned_alloc']
    wrapped += ['rj_region_map', 'rj_builder_grow', 'rj_log_reserve', 'rj_term_walk_begin']
    sweep = declare_dependency(
        sources: files('sweep.c'),
        link_args: '-Wl,--wrap=' + ',--wrap='.join(wrapped),
        dependencies: store_support,
    )
    unit_tests += {'store/failure': sweep, 'store/keys/index_failure': sweep, 'store/replica/link': sweep}
endif
