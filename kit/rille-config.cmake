include(${CMAKE_CURRENT_LIST_DIR}/rille-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/rille-testing.cmake)
