dataplane_sources += files(
    'acceptor.c',
    'connection.c',
    'events.c',
    'intake.c',
    'io.c',
    'order.c',
    'outlet.c',
    'pressure.c',
    'resident.c',
)
