# Builds an application's kernel archive in shards, and signs it in a job of its own.
# Copy to .github/workflows/kernels.yml. kbake's docs/ci.md lists the variables and the secret to set.
name: Kernels

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

env:
  MANIFEST: kbake.json
  ARCHIVE: kernels.kba
  PUBLIC_KEY: release.pub
  # What must be served with no compile: options of `kbake cover`.
  COVERAGE: --arch sm_80 --arch sm_90
  DEBIAN_FRONTEND: noninteractive

defaults:
  run:
    shell: bash

jobs:
  kbake:
    runs-on: ubuntu-24.04
    container: ubuntu:24.04
    steps:
      - name: Install packages
        run: |
          apt-get update
          apt-get install -y build-essential cmake file git libarchive-dev libcsv-dev libjansson-dev libssl-dev \
            libzstd-dev ninja-build pkgconf
      - name: Build kbake
        env:
          URL: ${{ vars.KBAKE_GIT_URL }}
          COMMIT: ${{ vars.KBAKE_GIT_COMMIT }}
        run: |
          git clone "$URL" kbake-source
          git -C kbake-source checkout --detach "$COMMIT"
          cmake -S kbake-source -B kbake-build -G Ninja -DKBAKE_BUILD_TESTS=OFF -DKBAKE_BUILD_EXAMPLES=OFF \
            -DKBAKE_WERROR=OFF
          cmake --build kbake-build
          cpack --config kbake-build/CPackConfig.cmake -G DEB -B "$PWD/tools"
      - uses: actions/upload-artifact@v4
        with:
          name: kbake
          path: tools/kbake_*.deb

  shard:
    needs: kbake
    runs-on: ubuntu-24.04
    # The compilers come with the image. No GPU is needed.
    container: nvidia/cuda:13.0.0-devel-ubuntu24.04
    strategy:
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: kbake
          path: tools
      - name: Install packages
        run: apt-get update && apt-get install -y ./tools/kbake_*.deb
      # kbake's own keys cover the sources and the compiler, so any earlier cache is worth restoring.
      - uses: actions/cache@v4
        with:
          path: .kbake-cache
          key: kbake-${{ matrix.shard }}-of-${{ strategy.job-total }}-${{ github.sha }}
          restore-keys: kbake-${{ matrix.shard }}-of-${{ strategy.job-total }}-
      - name: Build the shard
        env:
          SHARD: ${{ matrix.shard }}
          SHARDS: ${{ strategy.job-total }}
        run: |
          mkdir -p shards
          kbake build "$MANIFEST" --shard "$SHARD/$SHARDS" -o "shards/$SHARD.kba" \
            --cache-dir .kbake-cache --cache-max-bytes 1G --shared-cache --keep-going
      - uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: shards/

  merge:
    needs: shard
    runs-on: ubuntu-24.04
    container: ubuntu:24.04
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: kbake
          path: tools
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          merge-multiple: true
          path: shards
      - name: Install packages
        run: apt-get update && apt-get install -y ./tools/kbake_*.deb
      - name: Merge the shards
        run: kbake merge shards/*.kba --allow-unsigned -o "$ARCHIVE"
      # With a key that lasts for this step, so that a pull request is checked too.
      - name: Check the coverage
        run: |
          kbake keygen -o trial
          cp "$ARCHIVE" trial.kba
          kbake sign trial.kba --key trial.key
          read -ra wanted <<<"$COVERAGE"
          kbake cover trial.kba --trust trial.pub "${wanted[@]}"
      - uses: actions/upload-artifact@v4
        with:
          name: unsigned
          path: ${{ env.ARCHIVE }}

  # The one job that sees the key. It runs no compiler and restores no cache.
  sign:
    if: github.event_name == 'push'
    needs: merge
    runs-on: ubuntu-24.04
    container: ubuntu:24.04
    environment: signing
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: kbake
          path: tools
      - uses: actions/download-artifact@v4
        with:
          name: unsigned
      - name: Install packages
        run: apt-get update && apt-get install -y ./tools/kbake_*.deb
      - name: Sign
        env:
          SIGNING_KEY: ${{ secrets.SIGNING_KEY }}
        run: kbake sign "$ARCHIVE" --key env:SIGNING_KEY
      - name: Verify
        run: kbake verify "$ARCHIVE" --trust "$PUBLIC_KEY"
      - uses: actions/upload-artifact@v4
        with:
          name: signed
          path: ${{ env.ARCHIVE }}
