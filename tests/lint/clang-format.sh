#!/usr/bin/env bash
# Checks the layout of C and CUDA files against .clang-format. `clang-format-14 -i FILE` mends it.
# shellcheck source-path=SCRIPTDIR
. "$(dirname "${BASH_SOURCE[0]}")/common.sh"

is_c_family() {
    [[ $1 =~ \.(c|h|cpp|hpp|cu|cuh)$ ]]
}

require_llvm_tool clang-format
select_files is_c_family
"$tool" --dry-run --Werror "${files[@]}"
