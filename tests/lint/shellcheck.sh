#!/usr/bin/env bash
# Checks all shell scripts.
# shellcheck source-path=SCRIPTDIR
. "$(dirname "${BASH_SOURCE[0]}")/common.sh"

is_shell() {
    [[ $1 == *.bash ]] || is_script "$1" sh 'bash|sh'
}

require shellcheck
select_files is_shell
shellcheck --external-sources "${files[@]}"
