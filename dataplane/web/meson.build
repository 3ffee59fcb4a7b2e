dataplane_sources += files('channel.c', 'exchange.c', 'line.c', 'session.c', 'socket.c', 'web.c')
