shared_module('guard', 'guard.c', name_prefix: '', include_directories: '../../control/hooks')
install_data('guard.c', install_dir: get_option('datadir') / 'doc/ramjet/examples')
