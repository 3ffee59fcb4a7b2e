# Each folder adds to `unit_tests` the stem of each NAME_test.c and what it links.
cmocka = dependency('cmocka')
unit_tests = {}

subdir('support')
subdir('codec')
subdir('store')
subdir('dataplane')
subdir('simulation')
subdir('fuzz')
subdir('control')
subdir('cli')
subdir('perf')
foreach name : ['ramjet', 'received', 'spares', 'throttle']
    unit_tests += {'libramjet/' + name: libramjet_static}
endforeach

foreach stem, deps : unit_tests
    test(
        stem,
        executable(stem.underscorify() + '_test', stem + '_test.c', dependencies: [cmocka, deps]),
        suite: stem.split('/')[0],
        timeout: 600,
    )
endforeach
