# shellcheck shell=bash
# What run.sh tells its user.

skipped=()

step() {
    printf '\n== %s\n' "$*"
}

die() {
    printf 'run.sh: %s\n' "$*" >&2
    exit 1
}

skip() {
    skipped+=("$*")
    printf 'skipped: %s\n' "$*"
}

# Repeats the skips at the end, where a build's output has not buried them.
list_skipped() {
    if ((${#skipped[@]})); then
        step "Skipped"
        printf '%s\n' "${skipped[@]}"
    fi
}
