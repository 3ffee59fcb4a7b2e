codec_sources += files('extent.c', 'text_frame.c')
