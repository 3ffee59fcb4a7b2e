# Each folder adds its files to `store_sources`, and any library it needs to `store_deps`.
store_deps = [codec, dependency('threads')]
store_sources = files('housekeeping.c', 'opening.c', 'store.c')

subdir('base')
subdir('os')
subdir('keys')
subdir('lease')
subdir('log')
subdir('catalog')
subdir('queue')
subdir('replica')
subdir('shard')
subdir('upkeep')

store = declare_dependency(
    link_with: static_library(
        'store',
        store_sources,
        include_directories: root,
        dependencies: store_deps,
    ),
    include_directories: root,
    dependencies: store_deps,
)
