# shellcheck shell=bash
# The distribution's packages.

package_index_fresh=false

# Prints the entries of a list: one a line, without comments.
read_list() {
    sed -E 's/[[:space:]]*(#.*)?$//; /^$/d' "$@"
}

missing_packages() {
    local package
    for package; do
        dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -x installed >/dev/null ||
            echo "$package"
    done
}

# A fresh machine may still be running its first automatic upgrade, so this waits for the lock.
apt_get() {
    local sudo=()
    ((EUID == 0)) || sudo=(sudo)
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@"
}

# install_packages LIST: installs the missing ones. One that this release or processor lacks is skipped.
install_packages() {
    local wanted missing offered=() package
    mapfile -t wanted < <(read_list "$1")
    if ! command -v apt-get >/dev/null; then
        skip "no apt-get; install the equivalents of: ${wanted[*]}"
        return 0
    fi
    mapfile -t missing < <(missing_packages "${wanted[@]}")
    ((${#missing[@]})) || return 0

    if ((EUID != 0)) && ! command -v sudo >/dev/null; then
        echo "neither root nor sudo; ask for: apt-get install ${missing[*]}" >&2
        return 1
    fi
    if ! $package_index_fresh; then
        # One broken third-party source fails the update, yet leaves the others usable.
        apt_get update && package_index_fresh=true
    fi
    for package in "${missing[@]}"; do
        if LC_ALL=C apt-cache policy "$package" | grep 'Candidate: [0-9]' >/dev/null; then
            offered+=("$package")
        elif $package_index_fresh; then
            skip "$package: the distribution has no such package"
        else
            return 1
        fi
    done
    ((${#offered[@]})) || return 0
    echo "installing ${offered[*]}"
    apt_get install -y --no-install-recommends "${offered[@]}" >/dev/null
}
