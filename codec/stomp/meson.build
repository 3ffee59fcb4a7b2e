codec_sources += files('destination.c', 'extent.c', 'frame.c', 'mapping.c', 'text_frame.c')
