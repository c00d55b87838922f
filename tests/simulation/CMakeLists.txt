add_suite(simulation idemproxy_engine)
# Unlike other tests, this one spends its time in its own code.
set_source_files_properties(scenario.cpp PROPERTIES COMPILE_OPTIONS -O1)
