control_sources += custom_target(
    input: [
        'page/api.js',
        'page/columns.js',
        'page/dom.js',
        'page/format.js',
        'page/icon.svg',
        'page/index.html',
        'page/lists.js',
        'page/main.js',
        'page/messages.js',
        'page/overview.js',
        'page/plot.js',
        'page/style.css',
    ],
    output: 'page.c',
    command: [find_program('embed'), '@INPUT@'],
    capture: true,
)
