# libberth, which exports include/berth/berth.h and nothing else, and its example.

target_include_directories(berth_library PUBLIC ${PROJECT_SOURCE_DIR}/include)

add_library(libberth SHARED $<TARGET_OBJECTS:berth_library>)
set_target_properties(libberth PROPERTIES OUTPUT_NAME berth EXPORT_NAME berth
                      VERSION ${PROJECT_VERSION} SOVERSION 0 LINKER_LANGUAGE C)
target_link_libraries(libberth PRIVATE berth_placement)
target_include_directories(libberth INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

if(BERTH_TESTS)
  add_executable(rank_hosts tools/examples/rank_hosts.c)
  set_target_properties(rank_hosts PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                        ${PROJECT_BINARY_DIR}/examples)
  target_compile_options(rank_hosts PRIVATE ${BERTH_STRICT_WARNINGS})
  target_link_libraries(rank_hosts PRIVATE libberth)
endif()
