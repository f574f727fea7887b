# The runtime library, and all that the whole library has in common with it.

# What these and the Lua module each have a private copy of.
add_library(rille_support OBJECT
    src/base/arena.c src/base/dominators.c src/base/error.c src/base/lasting.c src/base/map.c)
target_link_libraries(rille_support PRIVATE rille_flags)

file(GLOB common_sources CONFIGURE_DEPENDS src/config/*.c src/runtime/*.c src/runtime/cpu/*.c)
list(FILTER common_sources EXCLUDE REGEX "/(build_info|foreign)\\.c$")
foreach(part error_object files hash nearest packing summary text types)
    list(APPEND common_sources src/base/${part}.c)
endforeach()
foreach(part bindings context devices exported graphs kernel launches module stored streams)
    list(APPEND common_sources src/jit/${part}.c)
endforeach()
if(RILLE_CUDA)
    foreach(part cuda driver events graphs grids memory modules queues)
        list(APPEND common_sources src/runtime/cuda/${part}.c)
    endforeach()
else()
    list(APPEND common_sources src/runtime/cuda/absent.c)
endif()
add_library(rille_common OBJECT ${common_sources})
target_link_libraries(rille_common PRIVATE rille_flags)
if(RILLE_THREAD_POOL)
    find_library(PTHREADPOOL pthreadpool REQUIRED)
endif()

add_custom_target(rille_commit BYPRODUCTS ${PROJECT_BINARY_DIR}/generated/commit.h
    COMMAND ${CMAKE_COMMAND} -DOUTPUT=${PROJECT_BINARY_DIR}/generated/commit.h -P cmake/commit.cmake
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} VERBATIM)

function(rille_library target)
    add_dependencies(${target} rille_commit)
    target_sources(${target} PRIVATE src/config/build_info.c)
    target_compile_definitions(${target} PRIVATE RILLE_VERSION="${PROJECT_VERSION}"
        RILLE_HOST_COMPILER="${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}")
    target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
        PRIVATE ${PROJECT_BINARY_DIR}/generated)
    target_link_libraries(${target} PRIVATE
        rille_flags rille_support rille_common ${PTHREADPOOL} Threads::Threads ${CMAKE_DL_LIBS}
        # Generated code calls it, whether or not the library does.
        -Wl,--no-as-needed,-lm,--as-needed)
    target_link_options(${target} PRIVATE
        LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/library.exports
        LINKER:-z,nodelete,-z,defs)
    set_target_properties(${target} PROPERTIES
        VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
        LIBRARY_OUTPUT_DIRECTORY lib INSTALL_RPATH "$ORIGIN")
endfunction()

add_library(rille_runtime SHARED src/jit/without_compiler.c)
add_library(rille::runtime ALIAS rille_runtime)
rille_library(rille_runtime)
target_compile_definitions(rille_runtime PRIVATE RILLE_LLVM_VERSION=NULL)
# It is for shipping, and debug information would be most of it.
target_link_options(rille_runtime PRIVATE LINKER:--strip-debug)
set_target_properties(rille_runtime PROPERTIES OUTPUT_NAME rille-runtime EXPORT_NAME runtime)
if(NOT RILLE_COMPILER)
    install(TARGETS rille_runtime DESTINATION lib)
    install(FILES include/rille.h DESTINATION include)
endif()
