codec_sources += files('http.c', 'origin.c', 'sockjs.c', 'websocket.c')
