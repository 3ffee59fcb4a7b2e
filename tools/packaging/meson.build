# What `meson install` adds to the programs and the library.
prefix = get_option('prefix')
doc_dir = get_option('datadir') / 'doc/ramjet'
config_file = prefix / get_option('sysconfdir') / 'ramjet/ramjet.conf'
words = {
    'BINDIR': prefix / get_option('bindir'),
    'CONFIG': config_file,
    'DOCDIR': prefix / doc_dir,
    'VERSION': meson.project_version(),
}

configure_file(
    input: 'ramjet.service.in',
    output: 'ramjet.service',
    configuration: words,
    install_dir: 'lib/systemd/system',
)
configure_file(
    input: 'ramjetd.8.in',
    output: 'ramjetd.8',
    configuration: words,
    install_dir: get_option('mandir') / 'man8',
)
install_data('ramjet.sysusers', rename: 'ramjet.conf', install_dir: 'lib/sysusers.d')
install_data('dpdk.conf', install_dir: doc_dir / 'examples')
install_data('../../README.md', '../../CHANGELOG.md', '../../LICENSE', install_dir: doc_dir)
install_subdir('../../docs', install_dir: doc_dir)

meson.add_install_script(
    'install-references',
    ramjetd.full_path(),
    config_file,
    prefix / get_option('mandir') / 'man5/ramjet.conf.5',
    prefix / doc_dir / 'examples/ramjet.conf',
)
