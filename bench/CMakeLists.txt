add_library(launch_from_c MODULE launch_from_c.c)
target_link_libraries(launch_from_c PRIVATE rille_flags)
set_target_properties(launch_from_c PROPERTIES PREFIX "" C_VISIBILITY_PRESET default)
