# compare.sh NVCC FOLDER: checks our declarations of the driver against the toolkit, if there is one.
set -e
test -x "$1" || exit 77
"$1" -x c++ -std=c++17 -Isrc tests/driver/declarations.cpp -o "$2/declarations" -cudart none
exec "$2/declarations"
