# The Debian packages, which tools/package makes with CPack.
#
# Package NAME is the component NAME and the component NAME-debian. A plain `cmake --install` leaves
# the second out, so it writes nothing outside its prefix.

set(debian ${CMAKE_CURRENT_LIST_DIR})

set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "Berth maintainers <maintainers@users.noreply.berth.example>"
    CACHE STRING "The packages' Maintainer field")
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_PACKAGE_SOURCE berth)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")

# Debian's policy wants a changelog in every package.
string(TIMESTAMP built_at "%a, %d %b %Y %H:%M:%S +0000" UTC)
configure_file(${debian}/changelog.in ${generated}/debian/changelog @ONLY)
execute_process(COMMAND gzip -9n INPUT_FILE ${generated}/debian/changelog
                OUTPUT_FILE ${generated}/debian/changelog.gz)

# berth_package(NAME SECTION DESCRIPTION [DEPENDS TEXT] [RECOMMENDS TEXT] [SUGGESTS TEXT]
#               [CONTROL_EXTRA FILE...])
function(berth_package name section description)
  cmake_parse_arguments(ARG "" "DEPENDS;RECOMMENDS;SUGGESTS" "CONTROL_EXTRA" ${ARGN})
  string(TOUPPER ${name} key)
  set(CPACK_COMPONENT_${key}_GROUP ${name} PARENT_SCOPE)
  set(CPACK_COMPONENT_${key}-DEBIAN_GROUP ${name} PARENT_SCOPE)
  set(CPACK_DEBIAN_${key}_PACKAGE_NAME ${name} PARENT_SCOPE)
  set(CPACK_DEBIAN_${key}_PACKAGE_SECTION ${section} PARENT_SCOPE)
  set(CPACK_DEBIAN_${key}_DESCRIPTION "${description}" PARENT_SCOPE)
  foreach(field DEPENDS RECOMMENDS SUGGESTS CONTROL_EXTRA)
    set(CPACK_DEBIAN_${key}_PACKAGE_${field} ${ARG_${field}} PARENT_SCOPE)
  endforeach()
  install(FILES ${debian}/copyright ${generated}/debian/changelog.gz DESTINATION share/doc/${name}
          COMPONENT ${name}-debian EXCLUDE_FROM_ALL)
endfunction()

# Sets `control` to the conffiles and maintainer scripts of a service. The two commands are the
# package's own part of postinst and of a purge.
function(berth_service_control package config on_configure on_purge)
  install(FILES ${packaging}/config/${config} DESTINATION /etc/berth COMPONENT ${package}-debian
          EXCLUDE_FROM_ALL)
  set(control conffiles postinst prerm postrm)
  foreach(file IN LISTS control)
    configure_file(${debian}/${file}.in ${generated}/debian/${package}/${file} @ONLY)
  endforeach()
  list(TRANSFORM control PREPEND ${generated}/debian/${package}/)
  set(control ${control} PARENT_SCOPE)
endfunction()

berth_service_control(berthd berthd.ini
  [[systemd-sysusers berthd.conf
    [ -e /var/lib/berth ] || install -d -m 700 -o berth -g berth /var/lib/berth]]
  [[[ ! -d /var/lib/berth ] || echo "Keeping /var/lib/berth and the user berth, who owns it."]])
berth_package(berthd admin
  "The server, which chooses a host and cards for each workload and keeps the\nbooks in SQLite or PostgreSQL."
  DEPENDS "systemd | systemd-standalone-sysusers | systemd-sysusers" RECOMMENDS berth
  CONTROL_EXTRA ${control})

berth_service_control(berth-agent agent.ini ":"
  "rm -rf /var/lib/berth-agent /etc/libvirt/hooks/qemu.d/zz-berth")
berth_package(berth-agent admin
  "The agent for each GPU host, which finds its devices and reports their\nhealth and load to berthd, and the hooks for virtual machines."
  CONTROL_EXTRA ${control})

berth_package(berth admin
  "The admin tool, which looks at the fleet, places workloads and replays\ntraces, and the manual."
  SUGGESTS libvirt0)

berth_package(libberth0 libs
  "The placement engine as a shared library, for programs that need neither\nthe server nor a database."
  CONTROL_EXTRA ${debian}/triggers)
berth_package(libberth-dev libdevel
  "The header, the pkg-config and CMake files and an example, for building\nprograms with libberth."
  DEPENDS "libberth0 (= ${PROJECT_VERSION})")

include(CPack)
