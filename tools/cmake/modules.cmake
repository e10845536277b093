# Makes a library of each folder of src/ and a program of each main file.

find_package(PkgConfig REQUIRED)

# berth_find(NAME PACKAGE...) lets a module list NAME among its LIBRARIES.
function(berth_find name)
  pkg_check_modules(${name} REQUIRED QUIET IMPORTED_TARGET GLOBAL ${ARGN})
  add_library(${name} ALIAS PkgConfig::${name})
endfunction()

# berth_module(FOLDER [USES FOLDER...] [LIBRARIES NAME...])
#
# The module's include path has links to its own folder and those that it uses, and not src/ itself,
# so an include against the direction of the dependencies does not compile.
function(berth_module folder)
  cmake_parse_arguments(ARG "" "" "USES;LIBRARIES" ${ARGN})
  set(source ${PROJECT_SOURCE_DIR}/src/${folder})
  set(headers ${PROJECT_BINARY_DIR}/headers/${folder})
  file(MAKE_DIRECTORY ${headers})
  file(CREATE_LINK ${source} ${headers}/${folder} SYMBOLIC)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${source}/*.c)
  list(TRANSFORM ARG_USES PREPEND berth_)
  add_library(berth_${folder} STATIC ${files})
  target_include_directories(berth_${folder} PUBLIC ${headers})
  target_compile_options(berth_${folder} PRIVATE ${BERTH_STRICT_WARNINGS})
  target_link_libraries(berth_${folder} PUBLIC ${ARG_USES} ${ARG_LIBRARIES})
endfunction()

# berth_program(NAME USES FOLDER) builds tools/NAME.c.
function(berth_program name)
  cmake_parse_arguments(ARG "" "USES" "" ${ARGN})
  add_executable(${name} tools/${name}.c)
  target_compile_options(${name} PRIVATE ${BERTH_STRICT_WARNINGS})
  target_link_libraries(${name} PRIVATE berth_${ARG_USES})
endfunction()
