cmake_minimum_required(VERSION 3.22)
project(tasks LANGUAGES C)

option(TASKS_USE_CUDA "Let the task runtime use a GPU" ON)

if(NOT TARGET rille::rille)
    find_package(rille REQUIRED)
endif()

add_executable(tasks compiler.c expressions.c lexer.c main.c parser.c runtime.c source.c)
target_compile_features(tasks PRIVATE c_std_11)
target_compile_definitions(tasks PRIVATE TASKS_USE_CUDA=$<BOOL:${TASKS_USE_CUDA}>)
target_link_libraries(tasks PRIVATE rille::rille)
