dataplane_sources += files(
    'dispatcher.c',
    'readers.c',
    'slow_lane.c',
    'waitlist.c',
)
