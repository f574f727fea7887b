# Sourced by the other scripts: installs what is missing, and builds into build/.
root=$(cd "$(dirname "$(readlink -f "$0")")/.." && pwd)
build=$root/build

build_packages="cmake ninja-build pkg-config gcc g++ llvm-22-dev libpolly-22-dev lld-22 libclc-22
    luajit libluajit-5.1-dev libpthreadpool-dev libsleef-dev uthash-dev libffi-dev libzstd-dev
    zlib1g-dev libxxhash-dev libdlpack-dev libpng16-16 libedit2"
test_packages="libcmocka-dev lua-busted lua-check llvm-22-tools clang-format-22 clang-tidy-22
    clang-22 libclang-rt-22-dev clang-14 libllvm15 luarocks git dpkg-dev file xz-utils gdb qemu-user openmpi-bin
    python3-numpy python3-pil tmux
    gcc-aarch64-linux-gnu libc6-dev-arm64-cross gcc-powerpc64le-linux-gnu libc6-dev-ppc64el-cross"

say() {
    echo "rille: $*" >&2
}

# Runs a command with its output kept back unless it fails.
quietly() {
    "$@" >"$build/setup.log" 2>&1 </dev/null || {
        cat "$build/setup.log" >&2
        say "this failed: $*"
        exit 1
    }
}

install_packages() {
    if ! command -v apt-get >/dev/null; then
        say "this is not Debian; if the build fails, install your system's equivalents of:" "$@"
        return
    fi
    missing=
    for package; do
        dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null | grep -qx installed ||
            missing="$missing $package"
    done
    [ -n "$missing" ] || return 0
    as_root=
    [ "$(id -u)" = 0 ] || as_root=sudo
    if [ -n "$as_root" ] && ! command -v sudo >/dev/null; then
        say "there is no sudo; as root, run: apt-get install$missing"
        exit 1
    fi
    say "installing$missing"
    quietly $as_root apt-get update
    quietly $as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y --no-install-recommends $missing
}

# prepare STAMP PACKAGES CMAKE_OPTION TARGET. The stamp spares later runs all but ninja's check.
prepare() {
    mkdir -p "$build"
    (
        flock 9
        # A build folder that came with a copied or moved checkout still points to the old one.
        if [ -f "$build/CMakeCache.txt" ] &&
            ! grep -qxF "CMAKE_HOME_DIRECTORY:INTERNAL=$root" "$build/CMakeCache.txt"; then
            find "$build" -mindepth 1 -maxdepth 1 ! -name setup.lock -exec rm -rf {} +
        fi
        if ! [ "$build/$1.stamp" -nt "$root/scripts/setup.sh" ] || ! [ -f "$build/build.ninja" ]; then
            install_packages $2
            say "building in $build"
            quietly cmake -S "$root" -B "$build" -G Ninja $3
            touch "$build/$1.stamp"
        fi
        quietly ninja -C "$build" "$4"
    ) 9>"$build/setup.lock"
}

prepare_to_run() {
    prepare run "$build_packages" "" rille_command
}

prepare_to_test() {
    prepare test "$build_packages $test_packages" -DRILLE_TESTS=ON all
    touch "$build/run.stamp"
}
