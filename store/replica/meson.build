store_sources += files(
    'convoy.c',
    'copier.c',
    'decrees.c',
    'follower.c',
    'lineage.c',
    'membership.c',
    'mirror.c',
    'quorum.c',
    'relay.c',
    'replica.c',
    'shipment.c',
    'wire.c',
)
