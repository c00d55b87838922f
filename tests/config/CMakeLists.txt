add_suite(config idemproxy_config test_support)
target_compile_definitions(config_tests PRIVATE IDEMPROXY_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
