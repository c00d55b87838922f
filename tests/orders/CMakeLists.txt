add_test(NAME orders.three_clients_and_a_killed_replica
         COMMAND python3 -m orders --binary $<TARGET_FILE:idemproxy> 600
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests)
set_tests_properties(orders.three_clients_and_a_killed_replica PROPERTIES TIMEOUT 180)
