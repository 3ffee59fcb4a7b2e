access_rig = declare_dependency(
    link_with: static_library('access_rig', 'rig.c', dependencies: [cmocka, test_support]),
    dependencies: test_support,
)
probers = declare_dependency(
    sources: files('kafka_prober.c', 'remoting_prober.c', 'stomp_prober.c'),
    compile_args: '-DRJ_SECURITY_MANUAL="@0@"'.format(meson.project_source_root() / 'docs/security.md'),
    dependencies: access_rig,
)

unit_tests += {
    'dataplane/access/accounts': access_rig,
    'dataplane/access/rights': access_rig,
    'dataplane/access/rows': probers,
    'dataplane/access/sasl': access_rig,
}
