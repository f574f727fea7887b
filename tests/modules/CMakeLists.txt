# Other compilers' output, for the tests of modules. It is made here, since a bundle has no compiler.
set(folder ${programs}/modules)
file(MAKE_DIRECTORY ${folder})

# test_module(OUTPUT SOURCE COMMAND...). Its locations name the source alone, with no folder.
function(test_module output source)
    add_custom_command(OUTPUT ${folder}/${output} DEPENDS ${source} prelude.cuh
        COMMAND ${ARGN} ${source} -o ${folder}/${output}
        COMMAND ${CMAKE_COMMAND} -E copy_if_different ${source} ${folder}
        WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} VERBATIM)
    set(outputs ${outputs} ${folder}/${output} PARENT_SCOPE)
endfunction()

set(device -w -x cuda --cuda-device-only --cuda-gpu-arch=sm_80 -emit-llvm)
set(bare ${device} -nocudainc -nocudalib -Xclang -target-feature -Xclang +ptx70)
test_module(blocks.ll blocks.cu clang-22 ${bare} -S -O2 -g)
test_module(unoptimized.bc blocks.cu clang-22 ${bare} -c -O0 -g)
test_module(older.bc blocks.cu clang-14 ${bare} --cuda-path=/nonexistent -c -O1 -gline-tables-only)
test_module(host.ll host.c clang-22 -w -emit-llvm -S -O2 -g)
test_module(older_host.ll host.c clang-14 -w -emit-llvm -S -O0 -g)

if(NVCC)
    test_module(toolkit.bc toolkit.cu clang-22 ${device} -c -O2)
    test_module(toolkit.ptx toolkit.cu ${NVCC} -ptx -arch=sm_80)
    test_module(toolkit.cubin toolkit.cu ${NVCC} -cubin -arch=sm_90)
endif()
add_custom_target(test_modules ALL DEPENDS ${outputs})
