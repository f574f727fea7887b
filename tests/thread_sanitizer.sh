# Builds the library and the tests that have threads with ThreadSanitizer, and runs them on the CPU.
set -e
folder=$1/thread-sanitizer
cmake -S . -B "$folder" -G Ninja -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS=-fsanitize=thread >/dev/null
ninja -C "$folder" rille >/dev/null
# The sanitizer cannot follow every layout that a randomised address space may have.
for topic in threads loops; do
    cc -g -fsanitize=thread -Iinclude tests/c/${topic}_test.c tests/c/support.c -o "$folder/test" \
        -L"$folder/lib" -Wl,-rpath,"$folder/lib" -lrille -lcmocka
    RILLE_GPU=off RILLE_BACKGROUND=true setarch -R "$folder/test"
done
