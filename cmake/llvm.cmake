# The target rille_llvm: LLVM 22, linked statically so that none of it is shared with another LLVM
# in the process. Also LLVM_VERSION and LLVM_TOOLS, the folder of its programs.
find_program(LLVM_CONFIG llvm-config-22 REQUIRED)

function(ask_llvm variable)
    execute_process(COMMAND ${LLVM_CONFIG} ${ARGN} OUTPUT_VARIABLE answer
        OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
    separate_arguments(answer UNIX_COMMAND "${answer}")
    set(${variable} ${answer} PARENT_SCOPE)
endfunction()

set(components native aarch64 powerpc orcjit passes irreader bitwriter linker)
if(RILLE_CUDA)
    list(APPEND components nvptx)
endif()
ask_llvm(LLVM_VERSION --version)
ask_llvm(LLVM_TOOLS --bindir)
ask_llvm(llvm_headers --includedir)
ask_llvm(llvm_folder --libdir)
ask_llvm(llvm_libraries --link-static --libs ${components})

add_library(rille_llvm INTERFACE)
target_include_directories(rille_llvm SYSTEM INTERFACE ${llvm_headers})
target_link_directories(rille_llvm INTERFACE ${llvm_folder})
target_link_libraries(rille_llvm INTERFACE
    ${llvm_libraries} Polly PollyISL :libstdc++.a :libz.so :libzstd.so)
# lld takes a second over these archives, where the GNU linker takes many.
target_link_options(rille_llvm INTERFACE
    -B${LLVM_TOOLS} -fuse-ld=lld LINKER:--gc-sections,--as-needed)

# See src/codegen/llvm_repairs.c. If LLVM changes this function's parameters, the link fails.
set(select_matcher _ZN4llvm18matchSelectPatternEPNS_5ValueERS1_S2_PNS_11Instruction7CastOpsEj)
set_source_files_properties(src/codegen/llvm_repairs.c PROPERTIES
    COMPILE_DEFINITIONS LLVM_SELECT_MATCHER="${select_matcher}")
