dataplane_sources += files('channel.c', 'exchange.c', 'line.c', 'session.c', 'socket.c', 'web.c')
# Debian's wslay has no file for pkg-config.
dataplane_deps += cc.find_library('wslay', has_headers: 'wslay/wslay.h')
