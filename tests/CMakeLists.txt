pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
set(programs ${CMAKE_CURRENT_BINARY_DIR}/programs)

add_library(test_support STATIC c/support.c)
target_link_libraries(test_support PUBLIC rille_flags rille PkgConfig::CMOCKA)

foreach(topic api arrays loops embedding threads guest other_llvm units failures)
    add_executable(${topic}_test c/${topic}_test.c)
    target_link_libraries(${topic}_test PRIVATE test_support Threads::Threads ${CMAKE_DL_LIBS})
    set_target_properties(${topic}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${programs}
        INSTALL_RPATH "$ORIGIN/../../lib;$ORIGIN/../../lib/lua/5.1")
endforeach()
add_executable(endings_test c/endings_test.c)
target_link_libraries(endings_test PRIVATE rille_flags PkgConfig::LUAJIT Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(endings_test PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${programs} INSTALL_RPATH "$ORIGIN/../../lib")
target_link_libraries(embedding_test PRIVATE rille_lua PkgConfig::LUAJIT)
target_link_libraries(failures_test PRIVATE rille_lua PkgConfig::LUAJIT)
set_target_properties(other_llvm_test PROPERTIES ENABLE_EXPORTS ON)
target_sources(units_test PRIVATE ../src/lua/bytecode.c ../src/base/summary.c)
target_link_libraries(units_test PRIVATE rille_support PkgConfig::LUAJIT)

find_program(NVCC nvcc PATHS /usr/local/cuda/bin)
if(NVCC AND NOT RILLE_SANITIZERS)
    add_custom_command(OUTPUT ${programs}/cuda_runtime_test
        DEPENDS c/cuda_runtime_test.cu test_support rille
        COMMAND ${NVCC} -I${PROJECT_SOURCE_DIR}/include c/cuda_runtime_test.cu
            $<TARGET_FILE:test_support> -L$<TARGET_FILE_DIR:rille> -lrille -lcmocka
            -Xlinker -rpath=$ORIGIN/../../lib -o ${programs}/cuda_runtime_test
        WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} VERBATIM)
    add_custom_target(cuda_runtime_test_program ALL DEPENDS ${programs}/cuda_runtime_test)
endif()

add_library(scripted_driver SHARED driver/scripted_driver.c)
target_compile_options(scripted_driver PRIVATE -Wall -Wextra -Werror)
set_target_properties(scripted_driver PROPERTIES
    PREFIX "" OUTPUT_NAME libcuda SUFFIX .so.1 C_VISIBILITY_PRESET default
    LIBRARY_OUTPUT_DIRECTORY ${programs}/driver)

add_library(test_runtime MODULE c/runtime.c)
target_link_libraries(test_runtime PRIVATE rille_flags rille Threads::Threads)
set_target_properties(test_runtime PROPERTIES PREFIX "" OUTPUT_NAME runtime
    LIBRARY_OUTPUT_DIRECTORY ${programs} INSTALL_RPATH "$ORIGIN/../../lib")

add_subdirectory(modules)

file(GLOB task_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/dsl/*.c)
add_executable(tasks ${task_sources})
target_compile_definitions(tasks PRIVATE TASKS_USE_CUDA=1)
add_executable(tasks_without_cuda ${task_sources})
target_compile_definitions(tasks_without_cuda PRIVATE TASKS_USE_CUDA=0)
add_executable(embed ../examples/embed.c)
# The runtime's macro is left undefined, or is empty, 0 or 1.
foreach(flag undefined empty 0 1)
    add_executable(runtime_${flag} ../examples/runtime.c)
    string(REPLACE empty "" value ${flag})
    if(NOT flag STREQUAL undefined)
        target_compile_options(runtime_${flag} PRIVATE -DSWARM_USE_CUDA=${value})
    endif()
    list(APPEND runtimes runtime_${flag})
endforeach()
add_executable(runtime_unstated ../examples/runtime.c)
target_compile_definitions(runtime_unstated PRIVATE SWARM_USE_CUDA=perhaps)
foreach(example tasks tasks_without_cuda embed runtime_unstated ${runtimes})
    target_link_libraries(${example} PRIVATE rille_flags rille)
    set_target_properties(${example} PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY ${programs} INSTALL_RPATH "$ORIGIN/../../lib")
endforeach()

set(exported ${CMAKE_CURRENT_BINARY_DIR}/library)
add_custom_command(OUTPUT ${exported}.o ${exported}.h DEPENDS export/library.lua rille_command rille
    COMMAND rille_command --memory=device export library.lua --target sm_80,sm_90
        -o ${exported}.o -o ${exported}.h
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/export VERBATIM)
add_executable(exported_test export/program.c ${exported}.o)
target_include_directories(exported_test SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(exported_test PRIVATE rille_flags rille_runtime m)
set_target_properties(exported_test PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${programs} INSTALL_RPATH "$ORIGIN/../../lib")

set(environment RILLE_CACHE=false RILLE_BACKGROUND=false
    RILLE_TEST_PREFIX=${PROJECT_BINARY_DIR} RILLE_TEST_COMMAND=$<TARGET_FILE:rille_command>)

# rille_test(NAME GPU_POLICY COMMAND...). A test that exits with 77 is reported as skipped.
function(rille_test name policy)
    add_test(NAME ${name} COMMAND ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(${name} PROPERTIES
        SKIP_RETURN_CODE 77 TIMEOUT 600 ENVIRONMENT "RILLE_GPU=${policy};${environment}")
endfunction()

file(GLOB execution_specs CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} execution/*_spec.lua)
foreach(device "cpu;off" "cuda;on")
    list(GET device 0 name)
    list(GET device 1 policy)
    rille_test(${name}/loops_from_c ${policy} loops_test)
    rille_test(${name}/arrays_from_c ${policy} arrays_test)
    rille_test(${name}/endings ${policy} endings_test $<TARGET_FILE:rille_lua>)
    if(NOT RILLE_SANITIZERS)
        rille_test(${name}/soak ${policy} rille_command tests/soak.lua 0.04)
    endif()
    foreach(topic api embedding threads exported)
        rille_test(${name}/${topic} ${policy} ${topic}_test)
    endforeach()
    foreach(spec IN LISTS execution_specs)
        string(REGEX REPLACE ".*/(.*)_spec.lua" "\\1" topic ${spec})
        rille_test(${name}/${topic} ${policy} rille_command tests/support/run.lua ${spec})
    endforeach()
endforeach()

rille_add_gpu_test(cuda/guest guest_test)
rille_add_gpu_test(cuda/runtime_api sh -c "test -x $0 || exit 77 && exec $0"
    ${programs}/cuda_runtime_test)
set_tests_properties(cuda/guest cuda/runtime_api PROPERTIES ENVIRONMENT "${environment}")
rille_test(guest on env LD_LIBRARY_PATH=${programs}/driver SCRIPTED_LOG=${programs}/guest.log
    ${programs}/guest_test)
rille_test(scripted/endings on env LD_LIBRARY_PATH=${programs}/driver ${programs}/endings_test
    $<TARGET_FILE:rille_lua>)
set(on_scripted_driver env LD_LIBRARY_PATH=${programs}/driver ${programs}/failures_test)
rille_test(failures/driver on ${on_scripted_driver} driver)
if(RILLE_SANITIZERS STREQUAL thread)
    set_property(TEST cpu/threads cpu/loops_from_c APPEND PROPERTY ENVIRONMENT RILLE_BACKGROUND=true)
endif()
if(RILLE_SANITIZERS MATCHES address)
    rille_test(failures/cpu off failures_test allocation)
    rille_test(failures/gpu on ${on_scripted_driver} allocation)
    set_tests_properties(failures/cpu failures/gpu PROPERTIES TIMEOUT 3600)

    add_executable(fuzzer fuzz/fuzzer.c ../src/lua/bytecode.c ../src/base/hash.c)
    target_link_libraries(fuzzer PRIVATE rille_flags rille_support rille_lua PkgConfig::LUAJIT m)
    target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
    set_target_properties(fuzzer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${programs}
        INSTALL_RPATH "$ORIGIN/../../lib;$ORIGIN/../../lib/lua/5.1")
    foreach(target builder bytecode cache module npy options programs signatures)
        rille_test(fuzz/${target} off tests/fuzz/run ${target} ${PROJECT_BINARY_DIR} -seed=1 -runs=400)
    endforeach()
endif()
rille_test(driver_declarations "" sh tests/driver/compare.sh ${NVCC} ${programs})
rille_test(other_llvm off other_llvm_test)
rille_test(units "" units_test)
rille_test(host "" rille_command tests/support/run.lua tests/host)
rille_test(native "" rille_command tests/support/run.lua tests/native)
rille_test(patterns "" ${LLVM_TOOLS}/lit -v --show-unsupported tests/patterns
    --param build=${PROJECT_BINARY_DIR} --param tools=${LLVM_TOOLS})
if(RILLE_SANITIZERS)
    return()
endif()

rille_test(without_cuda "" sh tests/without_cuda.sh ${PROJECT_BINARY_DIR})

set(quick_part "^(fuzz/|failures/(cpu|gpu)|units|guest|cpu/(api|embedding|endings|builder|exports|faults|graphs|language|modules|streams|views))")
rille_test(sanitize/address "" env RILLE_TEST_STRIDE=101
    tests/sanitize address,undefined ${PROJECT_BINARY_DIR} -R ${quick_part})
rille_test(sanitize/thread "" tests/sanitize thread ${PROJECT_BINARY_DIR}
    -R "^(cpu/(threads|loops_from_c|endings)|scripted/endings)")
rille_test(current_luajit off tests/current-luajit ${PROJECT_BINARY_DIR}
    -R "^cpu/(arrays|builder|captures|faults|kernels|language|numbers|print|types)$")
foreach(check mismatch shared runtime aarch64 ppc64le)
    rille_test(export/${check} off tests/export/run ${check} ${PROJECT_BINARY_DIR})
endforeach()
foreach(way install fetch cpack luarocks)
    rille_test(packaging/${way} "" tests/packaging/run ${way} ${PROJECT_BINARY_DIR})
endforeach()

foreach(linter format includes tidy luacheck types)
    rille_test(lint/${linter} "" tests/lint ${linter} ${PROJECT_BINARY_DIR})
endforeach()
set_tests_properties(lint/tidy without_cuda sanitize/address sanitize/thread packaging/fetch packaging/luarocks
    PROPERTIES PROCESSORS 2)
