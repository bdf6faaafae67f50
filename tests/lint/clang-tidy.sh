#!/usr/bin/env bash
# Runs the checks of .clang-tidy on C files, with the flags of the build in KBAKE_BUILD_DIR or build/.
# shellcheck source-path=SCRIPTDIR
. "$(dirname "${BASH_SOURCE[0]}")/common.sh"

is_c() {
    [[ $1 == *.c ]]
}

require_llvm_tool clang-tidy
require python3
select_files is_c
if [[ ! -f $build_dir/compile_commands.json ]]; then
    echo "$build_dir has no compile_commands.json; configure with -DCMAKE_EXPORT_COMPILE_COMMANDS=ON" >&2
    exit 1
fi

database=$(mktemp -d)
trap 'rm -rf "$database"' EXIT
python3 tests/lint/first_commands.py <"$build_dir/compile_commands.json" >"$database/compile_commands.json"

# The count of warnings is of those in system headers, which are not shown.
printf '%s\0' "${files[@]}" | xargs -0 -n 4 -P "$(nproc)" "$tool" --quiet -p "$database" 2>&1 |
    sed -E '/^[0-9]+ warnings?( and [0-9]+ errors?)? generated\.$/d'
