# rille_add_gpu_test(NAME COMMAND...) adds a test that runs with RILLE_GPU=on, and that is reported as
# skipped where the gate says no, or if it exits with 77.
function(rille_add_gpu_test name program)
    cmake_parse_arguments(PARSE_ARGV 2 given "" "" "")
    if(TARGET ${program})
        set(program $<TARGET_FILE:${program}>)
    endif()
    add_test(NAME ${name} COMMAND sh -c [[
        export RILLE_GPU=on
        "$0" -e 'rille.zeros(rille.u8, 0)'
        test $? = 3 && exit 77
        exec "$@"
    ]] $<TARGET_FILE:rille::command> ${program} ${given_UNPARSED_ARGUMENTS})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()
