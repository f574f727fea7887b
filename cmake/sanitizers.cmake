# What RILLE_SANITIZERS adds to every target. tests/sanitize makes and runs such builds.
set(sanitizing -fsanitize=${RILLE_SANITIZERS} -fno-sanitize-recover=all -fno-omit-frame-pointer)
target_compile_options(rille_flags INTERFACE $<$<COMPILE_LANGUAGE:C>:${sanitizing}>)
target_link_options(rille_flags INTERFACE ${sanitizing})
if(NOT RILLE_SANITIZERS MATCHES address)
    return()
endif()

# A module for stock luajit needs the sanitizer as a shared library, which is not clang's default.
execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so
    OUTPUT_VARIABLE ADDRESS_SANITIZER OUTPUT_STRIP_TRAILING_WHITESPACE)
get_filename_component(sanitizer_folder ${ADDRESS_SANITIZER} DIRECTORY)
target_link_options(rille_flags INTERFACE -shared-libsan LINKER:-rpath,${sanitizer_folder}:${PROJECT_BINARY_DIR}/lib)
target_compile_options(rille_flags INTERFACE $<$<COMPILE_LANGUAGE:C>:-fsanitize=fuzzer-no-link>)
# Generated code has no signature before its functions, for which this check would look.
target_compile_options(rille_flags INTERFACE $<$<COMPILE_LANGUAGE:C>:-fno-sanitize=function>)

add_library(scripted_allocator SHARED tests/sanitized/allocator.c)
target_compile_definitions(scripted_allocator PRIVATE _GNU_SOURCE)
target_include_directories(scripted_allocator SYSTEM PRIVATE ${LUAJIT_INCLUDE_DIRS})
set_target_properties(scripted_allocator PROPERTIES
    C_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY lib)
target_link_libraries(rille_flags INTERFACE scripted_allocator)
foreach(call malloc calloc realloc aligned_alloc strdup strndup asprintf open_memstream mmap)
    target_compile_definitions(rille_flags INTERFACE ${call}=scripted_${call})
endforeach()
target_compile_definitions(rille_flags INTERFACE RILLE_SANITIZED)

# It has LuaJIT linked in, whose heap the search for leaks therefore cannot see.
file(GENERATE OUTPUT wrappers/luajit CONTENT "#!/bin/sh
PATH=\${PATH#*:} exec env LD_PRELOAD=${ADDRESS_SANITIZER} LSAN_OPTIONS=detect_leaks=0 luajit \"$@\"
" FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
# The sanitizer must come first among the libraries of a program that a test builds.
file(GENERATE OUTPUT wrappers/cc CONTENT "#!/bin/sh
exec gcc -Wl,--no-as-needed,-rpath,${sanitizer_folder} ${ADDRESS_SANITIZER} \"$@\"
" FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
