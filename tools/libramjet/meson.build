libramjet_deps = [codec, dependency('threads')]
libramjet_core = static_library(
    'ramjet-core',
    files(
        'balance.c',
        'client.c',
        'conduit.c',
        'consumer.c',
        'delivery.c',
        'engine.c',
        'failure.c',
        'feed.c',
        'invoke.c',
        'keeper.c',
        'pacing.c',
        'parcel.c',
        'producer.c',
        'received.c',
        'requester.c',
        'round.c',
        'server.c',
        'spares.c',
        'succession.c',
        'threads.c',
        'throttle.c',
        # It needs only the C library, unlike the rest of the store.
        '../../store/os/clock.c',
    ),
    c_args: '-fno-semantic-interposition',
    dependencies: libramjet_deps,
)

# For this project's programs, which also use the internal headers.
libramjet_static = declare_dependency(link_with: libramjet_core, dependencies: libramjet_deps)

libramjet_shared = shared_library(
    'ramjet',
    link_whole: libramjet_core,
    dependencies: libramjet_deps,
    link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'ramjet.map',
    link_depends: 'ramjet.map',
    # Clang leaves a sanitizer's symbols to the program.
    override_options: ['b_lundef=' + (get_option('b_sanitize') == 'none' and not get_option('fuzz')).to_string()],
    version: meson.project_version(),
    soversion: '0',
    install: true,
)
# As an application sees it: <ramjet.h> and the shared library.
libramjet = declare_dependency(link_with: libramjet_shared, include_directories: '.')

install_headers('ramjet.h')
import('pkgconfig').generate(
    name: 'ramjet',
    description: 'A client for Ramjet and Apache RocketMQ',
    libraries: ['-L${libdir}', '-lramjet'],
)

foreach name : ['consume', 'produce', 'request']
    executable('example-' + name, 'examples' / name + '.c', dependencies: libramjet)
    install_data('examples' / name + '.c', install_dir: get_option('datadir') / 'doc/ramjet/examples')
endforeach
