# Each Lua script becomes a string literal, NAME.lua.inc, for redis/script.cpp to include.
foreach(name steps list)
  set(script ${CMAKE_CURRENT_SOURCE_DIR}/redis/${name}.lua)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${script})
  file(READ ${script} source)
  file(CONFIGURE OUTPUT ${name}.lua.inc CONTENT "R\"lua(@source@)lua\"\n" @ONLY)
endforeach()
target_include_directories(idemproxy_store PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
