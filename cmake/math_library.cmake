# MATH_LIBRARY_SOURCE: an assembly file that embeds the part of libclc that kernels can call, under
# libdevice's names. It is empty in a build without CUDA.
set(folder ${PROJECT_BINARY_DIR}/math)
set(MATH_LIBRARY_SOURCE ${folder}/built_in_math.S)
set(contents "")

if(RILLE_CUDA)
    # Not nvptx64--nvidiacl.bc, which itself needs libdevice.
    find_file(LIBCLC nvptx64--.bc PATHS /usr/lib/clc /usr/share/clc /usr/lib64/clc REQUIRED)
    set(list_file ${PROJECT_SOURCE_DIR}/src/codegen/math_functions.def)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${list_file})
    file(STRINGS ${list_file} lines REGEX "^FUNCTION")

    set(aliases "target triple = \"nvptx64-unknown-unknown\"\n")
    foreach(line IN LISTS lines)
        string(REGEX MATCH "\\(([a-z0-9]+), ([xi]+)\\)" ignored "${line}")
        set(name ${CMAKE_MATCH_1})
        set(shape ${CMAKE_MATCH_2})
        string(LENGTH ${name} length)
        foreach(width "double;d;" "float;f;f")
            list(GET width 0 type)
            list(GET width 1 letter)
            list(GET width 2 suffix)
            string(REPLACE x ${letter} mangled ${shape})
            set(parameters_x "${type} %x")
            set(parameters_xx "${type} %x, ${type} %y")
            set(parameters_xi "${type} %x, i32 %y")
            set(call "${type} @_Z${length}${name}${mangled}(${parameters_${shape}})")
            string(APPEND aliases "declare ${call}\n"
                "define ${type} @__nv_${name}${suffix}(${parameters_${shape}}) {\n"
                "  %result = call ${call}\n  ret ${type} %result\n}\n")
        endforeach()
    endforeach()
    file(CONFIGURE OUTPUT ${folder}/aliases.ll CONTENT "${aliases}" @ONLY)

    add_custom_command(OUTPUT ${folder}/math.bc DEPENDS ${folder}/aliases.ll ${LIBCLC}
        COMMAND ${LLVM_TOOLS}/llvm-link --only-needed --internalize --suppress-warnings
            aliases.ll ${LIBCLC} -o linked.bc
        COMMAND ${LLVM_TOOLS}/opt -O2 --strip-debug linked.bc -o math.bc
        WORKING_DIRECTORY ${folder} VERBATIM)
    set_source_files_properties(${MATH_LIBRARY_SOURCE} PROPERTIES
        OBJECT_DEPENDS ${folder}/math.bc COMPILE_OPTIONS "-Wa,-I${folder}")
    set(contents ".incbin \"math.bc\"")
endif()

file(CONFIGURE OUTPUT ${MATH_LIBRARY_SOURCE} @ONLY CONTENT [[
    .section .rodata
    .globl built_in_math, built_in_math_size
    .hidden built_in_math, built_in_math_size
    .balign 16
built_in_math:
    @contents@
1:  .balign 8
built_in_math_size:
    .quad 1b - built_in_math
    .section .note.GNU-stack, "", %progbits
]])
