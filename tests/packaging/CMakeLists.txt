# A project outside rille's, which finds it or, given RILLE_URL, fetches it.
cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES C)

if(RILLE_URL)
    include(FetchContent)
    FetchContent_Declare(rille GIT_REPOSITORY ${RILLE_URL} GIT_TAG main)
    FetchContent_MakeAvailable(rille)
else()
    find_package(rille 0.1 REQUIRED)
endif()
find_package(PkgConfig REQUIRED)
pkg_check_modules(LUAJIT REQUIRED IMPORTED_TARGET luajit)

add_executable(embed embed.c)
target_link_libraries(embed PRIVATE rille::rille)
add_executable(scripted scripted.c)
target_link_libraries(scripted PRIVATE rille::lua PkgConfig::LUAJIT)

enable_testing()
rille_add_gpu_test(needs_a_gpu embed)
