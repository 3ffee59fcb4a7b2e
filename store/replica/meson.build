store_sources += files(
    'convoy.c',
    'copier.c',
    'follower.c',
    'lineage.c',
    'membership.c',
    'mirror.c',
    'parcels.c',
    'quorum.c',
    'relay.c',
    'replica.c',
    'shipment.c',
    'wire.c',
)
