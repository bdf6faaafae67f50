#!/usr/bin/env bash
# Checks the types of Python files outside tests/, as strictly as .mypy.ini asks.
# shellcheck source-path=SCRIPTDIR
. "$(dirname "${BASH_SOURCE[0]}")/common.sh"

is_python_outside_tests() {
    [[ $1 != tests/* ]] && is_python "$1"
}

require mypy
select_files is_python_outside_tests
mypy --config-file .mypy.ini --cache-dir "$build_dir/mypy" "${files[@]}"
