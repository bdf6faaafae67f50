#!/usr/bin/env bash
# Takes a checkout from a fresh Debian 12 or Ubuntu 24.04 to a demonstration or a test run.
# shellcheck source-path=SCRIPTDIR/..
set -euo pipefail

usage() {
    cat <<'EOF'
usage: packaging/run.sh demo | test | setup

  demo    install what is missing, build into build/, and run the main job on the examples
  test    the same with the test tools and more compilers, then all checks and tests
  setup   install what `test` needs, and stop

Distribution packages need root or sudo. Everything else goes under $KBAKE_DEPS (default
~/.cache/kbake-deps), which checkouts share and which is safe to delete. To use it in a shell:

  . build/env.sh
EOF
}

set_up() {
    step "Setting up"
    install_packages "$lists/packages-build.txt" || die "the build's packages are missing"
    if $for_tests; then
        install_packages "$lists/packages-test.txt" || die "the tests' packages are missing"
    fi
    set_up_python
    set_up_cuda
    set_up_hip
    set_up_test_tools
    write_environment build/env.sh
    # shellcheck source=/dev/null
    . build/env.sh
}

build() {
    local options=()
    step "Building"
    if $for_tests; then
        options=(-DKBAKE_PYTHON=ON)
    fi
    # CMake refuses to change the generator of a folder that is already configured.
    if [[ -f build/CMakeCache.txt ]]; then
        cmake -S . -B build "${options[@]}"
    else
        cmake -S . -B build -G Ninja "${options[@]}"
    fi
    cmake --build build
}

case "$#:${1-}" in
1:demo) for_tests=false ;;
1:test | 1:setup) for_tests=true ;;
1:-h | 1:--help)
    usage
    exit 0
    ;;
*)
    usage >&2
    exit 2
    ;;
esac

deps=$(realpath -m "${KBAKE_DEPS:-${XDG_CACHE_HOME:-$HOME/.cache}/kbake-deps}")
cd "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/.."
lists=$PWD/packaging/setup

. packaging/setup/report.sh
. packaging/setup/distribution.sh
. packaging/setup/prefixes.sh
. packaging/setup/compilers.sh
. packaging/setup/demo.sh

trap list_skipped EXIT
set_up
case $1 in
demo)
    build
    demo
    ;;
test)
    build
    step "Testing"
    ctest --test-dir build --output-on-failure --no-tests=error -j"$(nproc)"
    ;;
esac
