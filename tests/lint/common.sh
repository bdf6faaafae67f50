# shellcheck shell=bash
# Shared by the checks: finds their tools and files, and moves to the project's root.
set -euo pipefail

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
# shellcheck disable=SC2034  # Some of the checks read it.
build_dir=$(realpath -m "${KBAKE_BUILD_DIR:-$root/build}")
files=()
for argument; do
    files+=("$(realpath --relative-to="$root" "$argument")")
done
cd "$root"

# The pinned Python tools, also for a ctest that run.sh did not start.
if [[ -f build/env.sh ]]; then
    # shellcheck source=/dev/null
    . build/env.sh
fi

skip() {
    echo "skipped: $*; packaging/run.sh setup installs it"
    [[ -z ${KBAKE_TEST_STRICT-} ]] || exit 1
    exit 77
}

require() {
    command -v "$1" >/dev/null || skip "$1 is missing"
}

# Sets `tool` to release 14 of an LLVM tool. Other releases format and warn differently.
require_llvm_tool() {
    for tool in "$1-14" "$1"; do
        [[ $("$tool" --version 2>/dev/null) == *"version 14."* ]] && return 0
    done
    skip "$1 14 is missing"
}

# Prints the project's files, each ended by NUL. New ones count before they are added to git.
project_files() {
    if [[ -e .git ]] && git rev-parse --git-dir >/dev/null 2>&1; then
        git ls-files -z --cached --others --exclude-standard
    else
        find . -mindepth 1 -type d \( -path './build*' ! -path './builder*' -o -name .git -o -name '.*_cache' \
            -o -exec test -e '{}/CMakeCache.txt' -o -e '{}/pyvenv.cfg' ';' \) -prune -o -type f -printf '%P\0'
    fi
}

# select_files PREDICATE: unless files were given, fills `files` with those that PREDICATE accepts.
# With none to check, the check is over.
select_files() {
    local file
    ((${#files[@]})) && return 0
    while IFS= read -rd '' file; do
        if [[ -f $file && ! -L $file ]] && "$1" "$file"; then
            files+=("$file")
        fi
    done < <(project_files)
    echo "files to check: ${#files[@]}"
    ((${#files[@]})) || exit 0
}

# is_script FILE EXTENSION INTERPRETER: by the extension or, for a file without one, by the #! line.
is_script() {
    local first=
    [[ $1 == *."$2" ]] && return 0
    [[ ${1##*/} != *.* ]] || return 1
    IFS= read -rn 100 first <"$1" || true
    [[ $first =~ ^#!.*[/\ ]($3)(\ |$) ]]
}

is_python() {
    is_script "$1" py python3
}
