#!/usr/bin/env bash
# Makes a manylinux2014 wheel for x86-64: wheel.sh FOLDER. It needs micromamba, CMake and libcsv-dev.
# conda-forge's compiler and libraries are for glibc 2.17, whatever this machine has.
set -euo pipefail

out=$(realpath -m "${1:?usage: wheel.sh FOLDER}")
here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
prefix=$work/prefix

micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    sysroot_linux-64=2.17 gcc_linux-64 jansson libarchive openssl zstd
python3 -m venv "$work/python"
export PATH=$work/python/bin:$PATH
pip install --quiet auditwheel patchelf

# conda-forge lacks libcsv, and the distribution's needs nothing of a later glibc.
cp /usr/include/csv.h "$prefix/include"
cp -P /usr/lib/x86_64-linux-gnu/libcsv.so* "$prefix/lib"
# The shared libarchive would bring libxml2 and ICU along, for formats that kbake does not write.
rm "$prefix"/lib/libarchive.so* "$prefix/include/iconv.h" # kbake takes the C library's iconv
sed -i '/^Requires/d' "$prefix/lib/pkgconfig/libarchive.pc"
sed -i 's/^Libs:.*/& -liconv -Wl,--gc-sections/' "$prefix/lib/pkgconfig/libarchive.pc"

CC=$prefix/bin/x86_64-conda-linux-gnu-gcc CMAKE_PREFIX_PATH=$prefix PKG_CONFIG_LIBDIR=$prefix/lib/pkgconfig \
    pip wheel --quiet --no-deps --wheel-dir "$work" "$here"
LD_LIBRARY_PATH=$prefix/lib auditwheel repair --plat manylinux2014_x86_64 --wheel-dir "$work/done" "$work"/kbake-*.whl
pip install --quiet "$work"/done/*.whl
python -I -c 'from kbake import open'
kbake --version
mkdir -p "$out"
mv "$work"/done/*.whl "$out"
