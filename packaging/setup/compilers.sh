# shellcheck shell=bash disable=SC2154  # run.sh sets deps, lists and for_tests.
# The vendors' compilers: the installed ones, else downloads. None is required, as kbake builds without.

have_nvrtc=false

# The folders in which kbake looks for a compiler, less those that an earlier build/env.sh added.
search_folders() {
    local prefixes folders prefix folder
    IFS=: read -ra prefixes <<<"${CUDA_HOME-}:${ROCM_PATH-}:/usr/local/cuda:/opt/rocm:${KBAKE_TOOLKITS-}"
    IFS=: read -ra folders <<<"$PATH:${LD_LIBRARY_PATH-}"
    for prefix in "${prefixes[@]}"; do
        [[ -z $prefix ]] || folders+=("$prefix/lib64" "$prefix/lib" "$prefix/bin")
    done
    for folder in "${folders[@]}"; do
        [[ -z $folder || $folder == "$deps"/* ]] || echo "$folder"
    done
    PATH=$PATH:/sbin ldconfig -p 2>/dev/null | sed -n 's|.* => \(.*\)/.*|\1|p' | sort -u
}

# installed VARIABLE PATTERN...: succeeds, and names it, if there is such a file. Where the user has set
# VARIABLE, kbake looks nowhere else, so a download would serve nothing.
installed() {
    local variable=$1 folder pattern file
    shift
    if [[ -n ${!variable-} ]]; then
        echo "using $variable=${!variable}"
        return 0
    fi
    while read -r folder; do
        for pattern; do
            for file in "$folder"/$pattern; do
                [[ -e $file ]] && echo "using $file" && return 0
            done
        done
    done < <(search_folders)
    return 1
}

use_toolkit() {
    echo "using $1"
    toolkits+=("$1")
}

# add_conda_toolkit NAME WHAT: the tests get conda-NAME.txt; the demonstration uses it if it is there.
add_conda_toolkit() {
    local list=$lists/conda-$1.txt prefix
    prefix=$(prefix_for "$1" "$list")
    if is_complete "$prefix"; then
        use_toolkit "$prefix"
    elif ! $for_tests; then
        return 0
    elif ! conda_client >/dev/null; then
        skip "$2: it comes from conda-forge, and none of micromamba, mamba and conda is on PATH"
    elif download "$prefix" make_conda_environment "$list"; then
        use_toolkit "$prefix"
    else
        skip "$2: the download failed"
    fi
}

# Any CUDA from 12 on serves the demonstration. The tests build for targets that need a later one.
cuda_installed() {
    if $for_tests; then
        installed KBAKE_NVRTC 'libnvrtc.so.1[3-9]' &&
            installed KBAKE_NVJITLINK 'libnvJitLink.so.1[3-9]' &&
            installed KBAKE_NVCC nvcc
    else
        installed KBAKE_NVRTC 'libnvrtc.so.1[2-9]'
    fi
}

download_cuda() {
    local wheels=("$lists/wheels-nvrtc.txt" "$lists/wheels-nvcc.txt") prefix
    prefix=$(prefix_for cuda13 "${wheels[@]}")
    if ! $for_tests && ! is_complete "$prefix"; then
        wheels=("$lists/wheels-nvrtc.txt")
        prefix=$(prefix_for cuda13 "${wheels[@]}")
    fi
    { is_complete "$prefix" || install_packages <(echo python3-venv); } &&
        download "$prefix" unpack_cuda_wheels "${wheels[@]}" &&
        use_toolkit "$prefix"
}

# shellcheck disable=SC2034  # demo.sh reads have_nvrtc.
set_up_cuda() {
    if cuda_installed || download_cuda; then
        have_nvrtc=true
    else
        skip "CUDA 13: it is not installed, and the download failed"
    fi
    if [[ -z ${KBAKE_NVRTC-} ]] && ! installed KBAKE_NVRTC libnvrtc.so.12; then
        add_conda_toolkit cuda12 "NVRTC 12, for targets before sm_75"
    fi
}

set_up_hip() {
    # Up to ROCm 5.2, hipRTC is part of the runtime library.
    if ! installed KBAKE_HIPRTC 'libhiprtc.so.[5-9]' libamdhip64.so.5 || ! installed KBAKE_HIPCC hipcc; then
        install_packages "$lists/packages-hip.txt" || skip "HIP: its packages could not be installed"
    fi
    if [[ -z ${KBAKE_HIPRTC-} ]] && ! installed KBAKE_HIPRTC 'libhiprtc.so.[6-9]'; then
        add_conda_toolkit rocm6 "hipRTC 6, for gfx942, gfx1100 and later"
    fi
}
