#!/usr/bin/env bash
# Checks Python files against .ruff.toml.
# shellcheck source-path=SCRIPTDIR
. "$(dirname "${BASH_SOURCE[0]}")/common.sh"

require ruff
select_files is_python
ruff check --no-cache "${files[@]}"
