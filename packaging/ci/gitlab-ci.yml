# Builds an application's kernel archive in shards, and signs it in a job of its own.
# Copy to .gitlab-ci.yml, or include it from there. kbake's docs/ci.md lists the variables to set.
stages: [build, deploy]

variables:
  MANIFEST: kbake.json
  ARCHIVE: kernels.kba
  PUBLIC_KEY: release.pub
  # What must be served with no compile: options of `kbake cover`.
  COVERAGE: --arch sm_80 --arch sm_90
  DEBIAN_FRONTEND: noninteractive

.with-kbake:
  stage: build
  image: ubuntu:24.04
  before_script:
    - apt-get update && apt-get install -y ./tools/kbake_*.deb

kbake:
  stage: build
  image: ubuntu:24.04
  before_script:
    - apt-get update
    - apt-get install -y build-essential cmake file git libarchive-dev libcsv-dev libjansson-dev libssl-dev libzstd-dev
      ninja-build pkgconf
  script:
    - git clone "$KBAKE_GIT_URL" kbake-source
    - git -C kbake-source checkout --detach "$KBAKE_GIT_COMMIT"
    - cmake -S kbake-source -B kbake-build -G Ninja -DKBAKE_BUILD_TESTS=OFF -DKBAKE_BUILD_EXAMPLES=OFF
      -DKBAKE_WERROR=OFF
    - cmake --build kbake-build
    - cpack --config kbake-build/CPackConfig.cmake -G DEB -B "$PWD/tools"
  artifacts:
    paths: [tools/kbake_*.deb]

shard:
  extends: .with-kbake
  # The compilers come with the image. No GPU is needed.
  image: nvidia/cuda:13.0.0-devel-ubuntu24.04
  needs: [kbake]
  parallel: 4
  # kbake's own keys cover the sources and the compiler, so any earlier cache is worth restoring.
  cache:
    key: kbake-$CI_NODE_INDEX-of-$CI_NODE_TOTAL
    paths: [.kbake-cache/]
    when: always
  script:
    - mkdir -p shards
    # A runner may restore the cache for another user, or writable by all; kbake then needs --shared-cache.
    - kbake build "$MANIFEST" --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL" -o "shards/$CI_NODE_INDEX.kba"
      --cache-dir .kbake-cache --cache-max-bytes 1G --shared-cache --keep-going
  artifacts:
    paths: [shards/]
    expire_in: 1 day

merge:
  extends: .with-kbake
  needs: [kbake, shard]
  script:
    - kbake merge shards/*.kba --allow-unsigned -o "$ARCHIVE"
    # With a key that lasts for this job, so that the coverage is checked on every branch.
    - kbake keygen -o trial
    - cp "$ARCHIVE" trial.kba
    - kbake sign trial.kba --key trial.key
    - read -ra wanted <<<"$COVERAGE"
    - kbake cover trial.kba --trust trial.pub "${wanted[@]}"
  artifacts:
    paths: [$ARCHIVE]

# The one job that sees the key. It runs no compiler and restores no cache.
sign:
  extends: .with-kbake
  stage: deploy
  needs: [kbake, merge]
  environment: signing
  rules:
    # Jobs with no rules, as those above, are left out of such pipelines.
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" || $CI_PIPELINE_SOURCE == "external_pull_request_event"
      when: never
    - if: $CI_COMMIT_REF_PROTECTED == "true"
  script:
    - kbake sign "$ARCHIVE" --key env:SIGNING_KEY
    - kbake verify "$ARCHIVE" --trust "$PUBLIC_KEY"
  artifacts:
    paths: [$ARCHIVE]
