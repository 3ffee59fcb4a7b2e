store_sources += files(
    'catalog.c',
    'definition.c',
)
