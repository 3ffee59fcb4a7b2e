control_support = declare_dependency(
    link_with: static_library('control_support', 'support.c', dependencies: [cmocka, control]),
    compile_args: '-DRJ_SOURCE_ROOT="@0@"'.format(meson.project_source_root()),
    dependencies: control,
)

foreach stem : [
    'config/apache',
    'config/config',
    'config/file',
    'config/live',
    'config/properties',
    'config/value',
    'metrics/exposition',
    'metrics/http',
    'options',
    'plan/cores',
    'plan/http',
    'plan/listeners',
    'plan/memory',
    'plan/plan',
    'plan/replicas',
    'replica/channel',
    'replica/charter_json',
]
    unit_tests += {'control' / stem: control_support}
endforeach
unit_tests += {'control/plan/tuning': [control_support, cli.partial_dependency(links: true)]}
unit_tests += {'control/hooks/bridge': [control, plans]}
unit_tests += {'control/replica/member': [control, test_support]}
unit_tests += {'control/metrics/watch': [control, plans]}

executable('etcd_driver', 'replica/etcd_driver.c', dependencies: control)
