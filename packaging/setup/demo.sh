# shellcheck shell=bash disable=SC2154  # compilers.sh sets have_nvrtc.
# The main job on the examples. Each command is shown, so that it can be run again by hand.

show() {
    printf '$ %s\n' "$*"
    "$@"
}

demo() {
    local kbake=build/bin/kbake key=build/demo/demo archive=build/demo/tracker.kba cache=build/demo/cache
    local arch=gfx90a status=0
    if $have_nvrtc; then
        arch=sm_90
    fi
    local resolve=("$kbake" resolve "$archive" --trust "$key.pub" --module fit --arch "$arch")
    mkdir -p build/demo

    if [[ ! -e $key.key ]]; then
        step "Making a signing key"
        show "$kbake" keygen -o "$key"
    fi

    step "Building and verifying the example archive"
    show "$kbake" build manifests/tracker.json -o "$archive" --key "$key.key" --cache-dir "$cache" \
        --skip-unreachable
    show "$kbake" verify "$archive" --trust "$key.pub"

    step "A hit: the archive holds this variant"
    show "${resolve[@]}"

    step "A fallback: no profile has seven layers, so the signed sources are compiled"
    # Emptied, or a second demonstration would show the disk cache instead.
    rm -rf build/demo/run-cache
    show "${resolve[@]}" --set layers=7 --cache-dir build/demo/run-cache

    step "Running the example application"
    show build/bin/kbake-tracker "$archive" "$key.pub" || status=$?
    case $status in
    0) ;;
    77) skip "the example application: there is no GPU" ;;
    *) die "the example application failed with status $status" ;;
    esac
}
