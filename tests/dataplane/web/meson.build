web_rig = declare_dependency(
    link_with: static_library('web_rig', 'rig.c', dependencies: test_support),
    dependencies: test_support,
)

unit_tests += {'dataplane/web/socket': web_rig, 'dataplane/web/session': web_rig}
