add_test(NAME golden.ReleasedFormatsStillOpen COMMAND python3 -m golden.test_golden WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests)
set_tests_properties(golden.ReleasedFormatsStillOpen PROPERTIES ENVIRONMENT IDEMPROXY_BINARY=$<TARGET_FILE:idemproxy>)
