# The command writes its own manual page and completion scripts, where the build can run it.
documents = {
    'ramjet.1': [['manual'], get_option('mandir') / 'man1'],
    'ramjet.bash': [['completion', 'bash'], get_option('datadir') / 'bash-completion/completions'],
    '_ramjet': [['completion', 'zsh'], get_option('datadir') / 'zsh/vendor-completions'],
    'ramjet.fish': [['completion', 'fish'], get_option('datadir') / 'fish/vendor_completions.d'],
}
if meson.can_run_host_binaries() and get_option('b_sanitize') == 'none' and not get_option('fuzz')
    foreach name, how : documents
        custom_target(
            output: name,
            command: [ramjet, how[0]],
            capture: true,
            install: true,
            install_dir: how[1],
        )
    endforeach
endif
