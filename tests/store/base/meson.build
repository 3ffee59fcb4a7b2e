unit_tests += {'store/base/directory': store, 'store/base/meter': store, 'store/base/pool': store}
unit_tests += {'store/base/histogram': store}
