store_sources += files(
    'entry.c',
    'flush.c',
    'log.c',
    'read_queue.c',
    'reader.c',
    'recovery.c',
    'scan.c',
    'scribe.c',
    'segments.c',
    'shelf.c',
    'tally.c',
    'writer.c',
)
