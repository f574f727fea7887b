cmake_minimum_required(VERSION 3.22)
project(rille VERSION 0.1.0 LANGUAGES C ASM
    DESCRIPTION "An embeddable, Lua-scriptable JIT back end for GPUs")

option(RILLE_CUDA "Generate and run code for NVIDIA GPUs" ON)
option(RILLE_TESTS "Build the tests and benchmarks" OFF)
option(RILLE_WERROR "Make warnings errors" ${PROJECT_IS_TOP_LEVEL})
if(NOT CMAKE_BUILD_TYPE AND PROJECT_IS_TOP_LEVEL)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The build tree is laid out as an installed one, so that either can be moved.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(LUAJIT REQUIRED IMPORTED_TARGET luajit)
pkg_check_modules(FFI REQUIRED IMPORTED_TARGET libffi)
find_library(SLEEF sleef REQUIRED)
find_library(PTHREADPOOL pthreadpool REQUIRED)
include(cmake/llvm.cmake)
include(cmake/math_library.cmake)

add_library(rille_flags INTERFACE)
target_include_directories(rille_flags INTERFACE include src)
target_compile_definitions(rille_flags INTERFACE _GNU_SOURCE RILLE_CUDA=$<BOOL:${RILLE_CUDA}>)
# Constants are folded as LuaJIT folds them, which is without fused operations.
target_compile_options(rille_flags INTERFACE
    $<$<COMPILE_LANGUAGE:C>:-Wall -Wextra -ffp-contract=off -fno-plt>
    $<$<BOOL:${RILLE_WERROR}>:-Werror>)

# What the library and the Lua module each have a private copy of.
add_library(rille_support OBJECT
    src/base/arena.c src/base/dominators.c src/base/error.c src/base/lasting.c src/base/map.c)
target_link_libraries(rille_support PRIVATE rille_flags)

file(GLOB library_sources CONFIGURE_DEPENDS
    src/config/*.c src/builder/*.c src/codegen/*.c src/intake/*.c src/jit/*.c
    src/runtime/*.c src/runtime/cpu/*.c)
list(APPEND library_sources src/base/error_object.c src/base/summary.c src/base/text.c
    src/base/types.c)
if(RILLE_CUDA)
    foreach(part cuda driver memory modules queues)
        list(APPEND library_sources src/runtime/cuda/${part}.c)
    endforeach()
else()
    list(APPEND library_sources src/runtime/cuda/absent.c)
endif()
add_library(rille SHARED ${library_sources} ${MATH_LIBRARY_SOURCE})
add_library(rille::rille ALIAS rille)
target_include_directories(rille PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(rille PRIVATE
    rille_flags rille_support rille_llvm PkgConfig::FFI ${PTHREADPOOL}
    Threads::Threads ${CMAKE_DL_LIBS} m
    # Only generated code calls it.
    -Wl,--no-as-needed,${SLEEF},--as-needed)
target_link_options(rille PRIVATE LINKER:--wrap=${select_matcher}
    LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/library.exports LINKER:-z,nodelete,-z,defs)
set_target_properties(rille PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
    LIBRARY_OUTPUT_DIRECTORY lib INSTALL_RPATH "$ORIGIN")
set_source_files_properties(src/config/build_info.c PROPERTIES COMPILE_DEFINITIONS
    "RILLE_VERSION=\"${PROJECT_VERSION}\";RILLE_LLVM_VERSION=\"${LLVM_VERSION}\";RILLE_COMPILER=\"${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}\"")

# The Lua module leaves lua_* undefined: it must use the copy of LuaJIT that loads it.
file(GLOB module_sources CONFIGURE_DEPENDS src/lua/*.c)
add_library(rille_lua SHARED ${module_sources})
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
add_executable(rille_command ${command_sources})
target_link_libraries(rille_command PRIVATE rille_flags rille_lua rille PkgConfig::LUAJIT)
set_target_properties(rille_command PROPERTIES OUTPUT_NAME rille
    INSTALL_RPATH "$ORIGIN/lib;$ORIGIN/lib/lua/5.1;$ORIGIN/../lib;$ORIGIN/../lib/lua/5.1")

include(cmake/packaging.cmake)

if(RILLE_TESTS)
    enable_testing()
    add_subdirectory(tests)
    add_subdirectory(bench)
endif()
