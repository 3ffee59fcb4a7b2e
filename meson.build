project(
    'ramjet',
    'c',
    version: '0.1.0',
    license: 'Apache-2.0',
    meson_version: '>=1.0',
    default_options: ['c_std=gnu17', 'buildtype=debugoptimized', 'warning_level=2'],
)

cc = meson.get_compiler('c')
add_project_arguments(
    '-D_GNU_SOURCE',
    '-DRJ_VERSION="@0@"'.format(meson.project_version()),
    # Debian's rte_ring otherwise orders with plain stores and fences, which TSan cannot follow.
    '-DRTE_USE_C11_MEM_MODEL',
    '-fno-omit-frame-pointer',
    '-Wshadow',
    '-Wvla',
    '-Wstrict-prototypes',
    '-Wmissing-prototypes',
    '-Wformat=2',
    language: 'c',
)
if get_option('b_sanitize') != 'none'
    add_project_arguments('-DRJ_DEBUG', '-fno-sanitize-recover=all', language: 'c')
endif
if get_option('fuzz')
    assert(cc.get_id() == 'clang', '-Dfuzz=true needs CC=clang')
    add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
    add_project_link_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

root = include_directories('.')

subdir('codec')
subdir('store')
subdir('dataplane')
subdir('control')

ramjetd = executable('ramjetd', 'control/main.c', dependencies: control, install: true)

subdir('tools/libramjet')

subdir('tools/cli')
ramjet = executable('ramjet', 'tools/cli/main.c', dependencies: cli, install: true)
subdir('tools/cli/usage')

subdir('perf')
executable('ramjet-perf', 'perf/load/main.c', dependencies: load, install: true)

subdir('tools/hooks')
subdir('tools/packaging')

# The scenarios use it with any build of the broker.
subdir('tests/scenarios/drivers/c')

if get_option('tests')
    subdir('tests')
endif
