dataplane_sources += files(
    'access.c',
    'account.c',
    'guard.c',
    'rules.c',
)
dataplane_deps += dependency('libcrypto')
dataplane_sources += files('../../codec/rocketmq/signature.c')
