# shellcheck shell=bash disable=SC2154  # compilers.sh sets have_nvrtc.
# The main job on the examples. Each command is shown, so that it can be run again by hand.

show() {
    printf '$ %s\n' "$*"
    "$@"
}

# On an NVIDIA GPU, or else on the real HIP runtime: over an AMD GPU, or over the tests' interpreter.
ordinary_program() {
    local kbake=$1 key=$2 program=build/demo/sum interpreter=$PWD/build/soft_gpu/5/libhsakmt.so.1
    local compiler=(hipcc -O2) on=(env)
    if command -v nvcc >/dev/null && nvidia-smi -L >/dev/null 2>&1; then
        compiler=(nvcc -arch=native)
    elif ! command -v hipcc >/dev/null || [[ ! -e /dev/kfd && ! -e $interpreter ]]; then
        skip "the ordinary program: it needs nvcc and a GPU, or hipcc"
        return
    elif [[ ! -e /dev/kfd ]]; then
        compiler+=(--offload-arch=gfx90a)
        on+=(SOFT_GPU=gfx90a "LD_PRELOAD=$interpreter")
    fi

    step "An ordinary program, with no line changed: its kernels go into a signed archive"
    show "$kbake" wrap --commands build/demo/commands --trust "$key.pub" --archive sum.kba \
        "${compiler[@]}" kernels/ordinary/sum.cu -o "$program"
    show "$kbake" build kernels/ordinary/kbake.json --commands build/demo/commands -o "$program.kba" \
        --key "$key.key" --cache-dir build/demo/cache

    step "Running it in two floating-point modes"
    show "${on[@]}" KBAKE_VERBOSE=1 "$program"
    show "${on[@]}" KBAKE_VERBOSE=1 KBAKE_MODE=deterministic "$program"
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

    ordinary_program "$kbake" "$key"

    step "Building and verifying an archive for the C interface"
    show "$kbake" build manifests/tracker.json -o "$archive" --key "$key.key" --cache-dir "$cache" \
        --skip-unreachable
    show "$kbake" verify "$archive" --trust "$key.pub"

    step "A hit: the archive holds this variant"
    show "${resolve[@]}"

    step "A fallback: no profile has seven layers, so the signed sources are compiled"
    # Emptied, or a second demonstration would show the disk cache instead.
    rm -rf build/demo/run-cache
    show "${resolve[@]}" --set layers=7 --cache-dir build/demo/run-cache

    step "Running the track reconstruction"
    show build/bin/kbake-tracker "$archive" "$key.pub" || status=$?
    case $status in
    0) ;;
    77) skip "the track reconstruction: there is no GPU" ;;
    *) die "the example application failed with status $status" ;;
    esac

    step "One source for CPUs and GPUs, on each level that this processor has"
    show "$kbake" build manifests/portable.json -o build/demo/portable.kba --key "$key.key" --cache-dir "$cache" \
        --skip-unreachable --quiet
    show build/bin/kbake-portable build/demo/portable.kba "$key.pub" cpu
    if ((status == 0)); then
        show build/bin/kbake-portable build/demo/portable.kba "$key.pub" gpu
    fi
}
