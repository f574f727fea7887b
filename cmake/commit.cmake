# Writes OUTPUT, a header with the checkout's commit, unless it already says the same.
execute_process(COMMAND git --git-dir=.git rev-parse --short=12 HEAD
    OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(commit STREQUAL "")
    set(commit unknown)
endif()
file(CONFIGURE OUTPUT ${OUTPUT} CONTENT "#define RILLE_COMMIT \"${commit}\"\n")
