# Builds the library and the test of threads with ThreadSanitizer, and runs it on the CPU.
set -e
folder=$1/thread-sanitizer
cmake -S . -B "$folder" -G Ninja -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS=-fsanitize=thread >/dev/null
ninja -C "$folder" rille >/dev/null
cc -g -fsanitize=thread -Iinclude tests/c/threads_test.c tests/c/support.c -o "$folder/threads_test" \
    -L"$folder/lib" -Wl,-rpath,"$folder/lib" -lrille -lcmocka
# The sanitizer cannot follow every layout that a randomised address space may have.
RILLE_GPU=off setarch -R "$folder/threads_test"
