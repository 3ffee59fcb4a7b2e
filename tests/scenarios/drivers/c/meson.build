executable(
    'c-driver',
    files('consuming.c', 'main.c', 'producing.c'),
    dependencies: [libramjet, dependency('jansson'), dependency('libcrypto'), dependency('threads')],
)
