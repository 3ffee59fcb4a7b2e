unit_tests += {
    'cli/dialect': cli,
    'cli/input': cli,
    'cli/text': cli,
    'cli/usage': cli,
}
