add_library(launch_from_c MODULE launch_from_c.c)
target_link_libraries(launch_from_c PRIVATE rille_flags)
set_target_properties(launch_from_c PROPERTIES PREFIX "" C_VISIBILITY_PRESET default)

add_library(from_builder MODULE from_builder.c)
target_link_libraries(from_builder PRIVATE rille_flags rille Threads::Threads)
set_target_properties(from_builder PROPERTIES
    PREFIX "" C_VISIBILITY_PRESET default INSTALL_RPATH "$ORIGIN/../lib")

add_executable(cold_start cold_start.c)
target_link_libraries(cold_start PRIVATE rille_flags ${CMAKE_DL_LIBS})

find_program(CLANG clang-22 REQUIRED)
add_custom_command(OUTPUT host_programs.so DEPENDS host_programs.c
    COMMAND ${CLANG} -O3 -march=native -fno-math-errno -fno-semantic-interposition -shared -fPIC
        ${CMAKE_CURRENT_SOURCE_DIR}/host_programs.c -o host_programs.so -lm)
add_custom_target(host_programs ALL DEPENDS host_programs.so)

add_library(llvm_o3 MODULE llvm_o3.c)
target_link_libraries(llvm_o3 PRIVATE rille_flags rille_llvm m)
target_link_options(llvm_o3 PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(llvm_o3 PROPERTIES PREFIX "" C_VISIBILITY_PRESET default)

# It is slow to compile, so only scripts/bundle asks for it.
set(RILLE_BENCH_TARGET sm_90 CACHE STRING "The GPU that the CUB and Thrust peers are built for")
if(NVCC)
    add_custom_command(OUTPUT primitives.so DEPENDS primitives.cu
        COMMAND ${NVCC} -O3 -arch=${RILLE_BENCH_TARGET} -shared -Xcompiler -fPIC
            ${CMAKE_CURRENT_SOURCE_DIR}/primitives.cu -o primitives.so)
    set(primitives primitives.so)
endif()
add_custom_target(primitives DEPENDS ${primitives})
