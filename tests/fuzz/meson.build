# Each row is a NAME_fuzz.c, whose seeds are in seeds/NAME/, and what it links.
fuzz_targets = {
    'answer': libramjet_static,
    'body': test_support,
    'command': codec,
    'disk': test_support,
    'kafka': codec,
    'packet': tcp_host,
    'record': codec,
    'replica': test_support,
    'sql': codec,
    'stomp': test_support,
    'web': web_rig,
    'text': [control, test_support],
}

# With -Dfuzz=true each test fuzzes for a while, and keeps what it finds in the build folder.
# Otherwise it replays the seeds.
foreach name, deps : fuzz_targets
    seeds = meson.current_source_dir() / 'seeds' / name
    if get_option('fuzz')
        found = meson.current_build_dir() / name + '_corpus'
        run_command('mkdir', '-p', found, check: true)
        args = ['-max_total_time=20', found, seeds]
        driver = declare_dependency(link_args: '-fsanitize=fuzzer')
    else
        args = [seeds]
        driver = declare_dependency(sources: 'replay.c')
    endif
    test(
        'fuzz' / name,
        executable(name + '_fuzz', name + '_fuzz.c', dependencies: [driver, deps]),
        args: args,
        suite: 'fuzz',
        timeout: 120,
    )
endforeach
