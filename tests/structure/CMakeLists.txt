add_test(NAME structure.IncludesPointOneWay COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/check_includes.py)
