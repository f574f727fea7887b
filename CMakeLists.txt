cmake_minimum_required(VERSION 3.22)
project(rille VERSION 0.1.0 LANGUAGES C ASM
    DESCRIPTION "An embeddable, Lua-scriptable JIT back end for GPUs")

option(RILLE_CUDA "Generate and run code for NVIDIA GPUs" ON)
option(RILLE_COMPILER "Build all of rille, and not only the runtime library" ON)
option(RILLE_THREAD_POOL "Run CPU kernels on every core, through pthreadpool" ON)
option(RILLE_TESTS "Build the tests and benchmarks" OFF)
option(RILLE_WERROR "Make warnings errors" ${PROJECT_IS_TOP_LEVEL})
set(RILLE_SANITIZERS "" CACHE STRING "A list for -fsanitize=; one with address needs clang")
if(NOT CMAKE_BUILD_TYPE AND PROJECT_IS_TOP_LEVEL)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The build tree is laid out as an installed one, so that either can be moved.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)

find_package(Threads REQUIRED)

add_library(rille_flags INTERFACE)
target_include_directories(rille_flags INTERFACE include src)
target_compile_definitions(rille_flags INTERFACE _GNU_SOURCE RILLE_CUDA=$<BOOL:${RILLE_CUDA}>
    RILLE_THREAD_POOL=$<BOOL:${RILLE_THREAD_POOL}>)
# Constants are folded as LuaJIT folds them, which is without fused operations.
target_compile_options(rille_flags INTERFACE
    $<$<COMPILE_LANGUAGE:C>:-Wall -Wextra -ffp-contract=off>
    $<$<BOOL:${RILLE_WERROR}>:-Werror>)
# On ppc64le the loader counts on the PLT's stub to reach a thread-local variable.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    target_compile_options(rille_flags INTERFACE $<$<COMPILE_LANGUAGE:C>:-fno-plt>)
endif()

include(cmake/runtime.cmake)
if(NOT RILLE_COMPILER)
    return()
endif()

find_package(PkgConfig REQUIRED)
pkg_check_modules(LUAJIT REQUIRED IMPORTED_TARGET luajit)
pkg_check_modules(FFI REQUIRED IMPORTED_TARGET libffi)
find_library(SLEEF sleef REQUIRED)
if(RILLE_SANITIZERS)
    include(cmake/sanitizers.cmake)
endif()
include(cmake/llvm.cmake)
include(cmake/math_library.cmake)

file(GLOB library_sources CONFIGURE_DEPENDS
    src/builder/*.c src/codegen/*.c src/export/*.c src/intake/*.c)
foreach(part cache compiling explain foreign foreign_code func generate listing stages)
    list(APPEND library_sources src/jit/${part}.c)
endforeach()
add_library(rille SHARED ${library_sources} src/base/tools.c src/runtime/foreign.c
    ${MATH_LIBRARY_SOURCE})
add_library(rille::rille ALIAS rille)
rille_library(rille)
target_compile_definitions(rille PRIVATE RILLE_LLVM_VERSION="${LLVM_VERSION}")
target_link_libraries(rille PRIVATE rille_llvm PkgConfig::FFI
    # Only generated code calls it.
    -Wl,--no-as-needed,${SLEEF},--as-needed)
# The disk cache tells one build from another by its id.
target_link_options(rille PRIVATE LINKER:--wrap=${select_matcher},--wrap=__cxa_atexit,--build-id)

# The Lua module leaves lua_* undefined: it must use the copy of LuaJIT that loads it.
file(GLOB module_sources CONFIGURE_DEPENDS src/lua/*.c)
add_library(rille_lua SHARED ${module_sources} src/base/files.c)
set_source_files_properties(src/lua/built.c PROPERTIES
    OBJECT_DEPENDS ${PROJECT_SOURCE_DIR}/include/rille.h
    COMPILE_OPTIONS -Wa,-I${PROJECT_SOURCE_DIR}/include)
target_include_directories(rille_lua SYSTEM PRIVATE ${LUAJIT_INCLUDE_DIRS})
add_library(rille::lua ALIAS rille_lua)
target_link_libraries(rille_lua PUBLIC rille PRIVATE rille_flags rille_support
    Threads::Threads ${CMAKE_DL_LIBS} m)
target_link_options(rille_lua PRIVATE
    LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/module.exports LINKER:-z,nodelete)
set_target_properties(rille_lua PROPERTIES
    PREFIX "" OUTPUT_NAME rille EXPORT_NAME lua
    LIBRARY_OUTPUT_DIRECTORY lib/lua/5.1 INSTALL_RPATH "$ORIGIN/../..;$ORIGIN")
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/lua/5.1)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/lua/rille ${PROJECT_BINARY_DIR}/share/lua/5.1/rille SYMBOLIC)

file(GLOB command_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(rille_command ${command_sources} src/base/files.c src/base/nearest.c)
target_link_libraries(rille_command PRIVATE rille_flags rille_lua rille PkgConfig::LUAJIT)
set_target_properties(rille_command PROPERTIES OUTPUT_NAME rille EXPORT_NAME command
    INSTALL_RPATH "$ORIGIN/lib;$ORIGIN/lib/lua/5.1;$ORIGIN/../lib;$ORIGIN/../lib/lua/5.1")

add_executable(rille::command ALIAS rille_command)

include(cmake/packaging.cmake)
include(kit/rille-testing.cmake)

if(RILLE_TESTS)
    enable_testing()
    add_subdirectory(tests)
    add_subdirectory(bench)
endif()
