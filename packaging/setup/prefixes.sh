# shellcheck shell=bash disable=SC2154  # run.sh sets deps, lists and for_tests.
# Downloads under $deps, and the environment that names them.
#
# A prefix is named after a digest of its pins, so checkouts with different pins never disturb each other.
# Virtual and conda environments cannot be moved, so each is made in place and marked when it is whole.
# Installers run as conditions, where `set -e` is off: they chain their steps with &&.

toolkits=()
python_prefix=
tests_prefix=

# prefix_for NAME LIST...
prefix_for() {
    echo "$deps/$1-$(read_list "${@:2}" | sha256sum | cut -c1-12)"
}

is_complete() {
    [[ -f $1/.complete ]]
}

# download PREFIX INSTALLER ARGUMENT...: runs INSTALLER PREFIX ARGUMENT... unless the prefix is complete.
download() {
    local prefix=$1 installer=$2
    shift 2
    is_complete "$prefix" && return 0
    mkdir -p "$deps" || return 1
    (
        flock 9 || echo "cannot lock $deps; going on without" >&2
        is_complete "$prefix" && exit 0
        echo "downloading into $prefix"
        rm -rf "$prefix"
        "$installer" "$prefix" "$@" 9>&- && touch "$prefix/.complete" && exit 0
        rm -rf "$prefix"
        exit 1
    ) 9>"$deps/lock"
}

make_virtual_environment() {
    python3 -m venv "$1" && "$1/bin/python" -m pip install --quiet --only-binary :all: -r "$2"
}

# unpack_cuda_wheels PREFIX LIST...: NVIDIA's wheels share one folder that is laid out as a toolkit.
unpack_cuda_wheels() {
    local prefix=$1 wheels library
    mapfile -t wheels < <(read_list "${@:2}")
    python3 -m venv "$prefix/pip" &&
        "$prefix/pip/bin/python" -m pip install --quiet --only-binary :all: --no-deps \
            --target "$prefix/pip/wheels" "${wheels[@]}" &&
        mv "$prefix"/pip/wheels/nvidia/cu13/* "$prefix" &&
        rm -rf "$prefix/pip" || return 1
    # Wheels hold no links, and nvcc and CMake look for these.
    ln -s lib "$prefix/lib64" || return 1
    for library in "$prefix"/lib/*.so.*; do
        ln -sf "${library##*/}" "${library%.so.*}.so" || return 1
    done
}

conda_client() {
    command -v micromamba || command -v mamba || command -v conda
}

make_conda_environment() {
    local packages log
    mapfile -t packages < <(read_list "$2")
    # micromamba's --quiet hides its errors too.
    log=$("$(conda_client)" create --yes --prefix "$1" --override-channels --channel conda-forge \
        "${packages[@]}" 2>&1) && return 0
    tail -n 20 <<<"$log" >&2
    return 1
}

set_up_python() {
    local prefix
    command -v python3 >/dev/null || return 0
    # A virtual environment works only with the interpreter that made it.
    prefix=$(prefix_for python "$lists/requirements.txt" \
        <(python3 -c 'import sys; print(sys.base_prefix, sys.version_info[:2])'))
    if $for_tests; then
        download "$prefix" make_virtual_environment "$lists/requirements.txt" ||
            die "cannot install the tests' Python packages"
    fi
    if is_complete "$prefix"; then
        python_prefix=$prefix
    fi
}

set_up_test_tools() {
    local list=$lists/conda-tests.txt prefix
    prefix=$(prefix_for tests "$list")
    if $for_tests && ! download "$prefix" make_conda_environment "$list"; then
        skip "actionlint and ROCr 6.1: they come from conda-forge, through micromamba, mamba or conda"
    fi
    if is_complete "$prefix"; then
        tests_prefix=$prefix
    fi
}

# Prints a line that adds FOLDER to the list in VARIABLE, at the front or back, unless it is there.
# shellcheck disable=SC2016  # The shell that reads the line expands it.
print_addition() {
    local variable=$1 end=$2 folder value
    printf -v folder %q "$3"
    case $end in
    front) value=$folder'${'$variable':+":$'$variable'"}' ;;
    back) value='${'$variable':+"$'$variable':"}'$folder ;;
    esac
    printf 'case ":${%s-}:" in *:%s:*) ;; *) %s=%s ;; esac\n' "$variable" "$folder" "$variable" "$value"
}

write_environment() {
    local file=$1 prefix
    mkdir -p "$(dirname "$file")"
    {
        echo "# Written by packaging/run.sh. Read it with: . $file"
        for prefix in "${toolkits[@]}"; do
            print_addition KBAKE_TOOLKITS back "$prefix"
            [[ ! -x $prefix/bin/nvcc ]] || print_addition PATH back "$prefix/bin"
        done
        [[ -z $python_prefix ]] || print_addition PATH front "$python_prefix/bin"
        if [[ -n $tests_prefix ]]; then
            print_addition PATH back "$tests_prefix/bin"
            printf 'export KBAKE_TEST_PREFIX=%q\n' "$tests_prefix"
        fi
        echo "export KBAKE_TOOLKITS PATH"
    } >"$file.$$"
    mv "$file.$$" "$file"
}
