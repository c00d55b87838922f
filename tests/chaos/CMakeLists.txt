function(add_chaos_test name)
  add_test(NAME chaos.${name}
           COMMAND ${PROJECT_SOURCE_DIR}/scripts/chaos --binary $<TARGET_FILE:idemproxy> --rate 500 ${ARGN})
  set_tests_properties(chaos.${name} PROPERTIES TIMEOUT 300)
endfunction()

add_chaos_test(redis --store redis --requests 2000 --faults 6)
add_chaos_test(sentinel --store sentinel --requests 2000 --faults 6)
add_chaos_test(cluster --store cluster --requests 2000 --faults 6)

add_chaos_test(the_judge_notices_double_runs --store sqlite --requests 200 --faults 1 --set key=ignored)
# A failed run keeps its logs, so this one leaves them in the build tree.
set_tests_properties(chaos.the_judge_notices_double_runs PROPERTIES PASS_REGULAR_EXPRESSION "FAILED: double execution"
                                                                    ENVIRONMENT TMPDIR=${CMAKE_CURRENT_BINARY_DIR})
