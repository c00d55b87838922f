add_suite(commands test_support)
add_dependencies(commands_tests idemproxy)
