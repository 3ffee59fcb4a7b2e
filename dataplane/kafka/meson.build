dataplane_sources += files(
    'fetch.c',
    'kafka.c',
    'list_offsets.c',
    'metadata.c',
    'parcel.c',
    'produce.c',
    'produce_check.c',
    'reply.c',
    'subject.c',
    'table.c',
    'topics.c',
)
