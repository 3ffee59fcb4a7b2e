store_sources += files(
    'checkpoint.c',
    'damage.c',
    'repair.c',
    'rescan.c',
    'retention.c',
    'space.c',
    'thin.c',
)
