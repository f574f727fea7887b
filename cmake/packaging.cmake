# Installing, and the packages. Every path is relative, so an installed tree can be moved.
include(CMakePackageConfigHelpers)

# The prompt's help reads the manual, which in the source is a link.
function(install_lua folder)
    install(DIRECTORY lua/rille DESTINATION ${folder} PATTERN manual EXCLUDE)
    install(DIRECTORY docs/ DESTINATION ${folder}/rille/manual FILES_MATCHING PATTERN *.md)
endfunction()

# LuaRocks has folders of its own, and takes nothing else.
if(DEFINED ROCK_LIBDIR)
    set_target_properties(rille PROPERTIES VERSION ${PROJECT_VERSION_MAJOR})
    install(TARGETS rille_command DESTINATION ${ROCK_BINDIR})
    install(TARGETS rille rille_lua LIBRARY DESTINATION ${ROCK_LIBDIR} NAMELINK_SKIP)
    install_lua(${ROCK_LUADIR})
    return()
endif()

install(TARGETS rille_command EXPORT rille DESTINATION bin)
install(TARGETS rille rille_runtime EXPORT rille DESTINATION lib INCLUDES DESTINATION include)
install(TARGETS rille_lua EXPORT rille DESTINATION lib/lua/5.1)
install_lua(share/lua/5.1)
install(FILES docs/rille.1 DESTINATION share/man/man1)
install(FILES kit/rille_lit.py DESTINATION share/rille)
install(DIRECTORY include/ DESTINATION include)
install(FILES LICENSE README.md DESTINATION share/doc/rille)
install(DIRECTORY docs DESTINATION share/doc/rille)

# Debian's LuaJIT looks for modules in a folder named for the architecture.
if(CMAKE_LIBRARY_ARCHITECTURE)
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/link)
    file(CREATE_LINK ../../../lua/5.1/rille.so ${PROJECT_BINARY_DIR}/link/rille.so SYMBOLIC)
    install(FILES ${PROJECT_BINARY_DIR}/link/rille.so
        DESTINATION lib/${CMAKE_LIBRARY_ARCHITECTURE}/lua/5.1)
endif()

install(EXPORT rille NAMESPACE rille:: FILE rille-targets.cmake DESTINATION lib/cmake/rille)
install(FILES kit/rille-config.cmake kit/rille-testing.cmake DESTINATION lib/cmake/rille)
write_basic_package_version_file(rille-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/rille-config-version.cmake DESTINATION lib/cmake/rille)

foreach(package rille rille-lua rille-runtime)
    configure_file(cmake/${package}.pc.in ${package}.pc @ONLY)
    install(FILES ${PROJECT_BINARY_DIR}/${package}.pc DESTINATION lib/pkgconfig)
endforeach()

if(PROJECT_IS_TOP_LEVEL)
    set(CPACK_GENERATOR DEB TGZ)
    set(CPACK_PACKAGE_CONTACT "The rille developers")
    set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
    set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
    include(CPack)
endif()
