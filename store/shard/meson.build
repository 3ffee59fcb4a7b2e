store_sources += files(
    'append.c',
    'apply.c',
    'echo.c',
    'firing.c',
    'halves.c',
    'lending.c',
    'mend.c',
    'read.c',
    'recalls.c',
    'shard.c',
    'sweep.c',
    'timers.c',
)
