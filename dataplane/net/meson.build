dataplane_sources += files(
    'admission.c',
    'derived_input.c',
    'kernel_socket.c',
    'output.c',
    'turnstile.c',
    'uring.c',
    'uring_buffers.c',
    'uring_listeners.c',
    'uring_streams.c',
)
