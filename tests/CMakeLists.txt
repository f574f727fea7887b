pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
set(programs ${CMAKE_CURRENT_BINARY_DIR}/programs)

add_executable(api_test c/api_test.c)
target_link_libraries(api_test PRIVATE rille_flags rille PkgConfig::CMOCKA)

add_executable(units_test c/units_test.c ../src/lua/bytecode.c ../src/base/summary.c)
target_link_libraries(units_test PRIVATE
    rille_flags rille_support rille PkgConfig::CMOCKA PkgConfig::LUAJIT)
set_target_properties(api_test units_test PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${programs} INSTALL_RPATH "$ORIGIN/../../lib")

add_library(scripted_driver SHARED driver/scripted_driver.c)
target_link_libraries(scripted_driver PRIVATE rille_flags)
set_target_properties(scripted_driver PROPERTIES
    PREFIX "" OUTPUT_NAME libcuda SUFFIX .so.1 C_VISIBILITY_PRESET default
    LIBRARY_OUTPUT_DIRECTORY ${programs}/driver)

add_library(test_runtime MODULE c/runtime.c)
target_link_libraries(test_runtime PRIVATE rille_flags rille Threads::Threads)
set_target_properties(test_runtime PROPERTIES PREFIX "" OUTPUT_NAME runtime
    LIBRARY_OUTPUT_DIRECTORY ${programs} INSTALL_RPATH "$ORIGIN/../../lib")

add_subdirectory(modules)

set(environment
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
    rille_test(${name}/api ${policy} api_test)
    foreach(spec IN LISTS execution_specs)
        string(REGEX REPLACE ".*/(.*)_spec.lua" "\\1" topic ${spec})
        rille_test(${name}/${topic} ${policy} rille_command tests/support/run.lua ${spec})
    endforeach()
endforeach()

rille_test(units "" units_test)
rille_test(host "" rille_command tests/support/run.lua tests/host)
rille_test(native "" rille_command tests/support/run.lua tests/native)
rille_test(patterns "" ${LLVM_TOOLS}/lit -v --show-unsupported tests/patterns
    --param build=${PROJECT_BINARY_DIR} --param tools=${LLVM_TOOLS})
rille_test(without_cuda "" sh tests/without_cuda.sh ${PROJECT_BINARY_DIR})

foreach(linter format tidy luacheck types)
    rille_test(lint/${linter} "" tests/lint ${linter} ${PROJECT_BINARY_DIR})
endforeach()
set_tests_properties(lint/tidy without_cuda PROPERTIES PROCESSORS 2)
