dataplane_sources += files(
    'access.c',
    'account.c',
    'guard.c',
    'rules.c',
    'throttle.c',
)
