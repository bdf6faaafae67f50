#!/bin/sh
# Runs one suite for CTest: pytest.sh PYTEST FILE. Status 77 means that it was skipped.
if [ ! -x "$1" ]; then
    echo "skipped: pytest is not installed (packaging/run.sh setup installs it)"
    [ -z "${KBAKE_TEST_STRICT-}" ] || exit 1
    exit 77
fi
KBAKE_TEST_CTEST=1 exec "$1" -q -rs -p no:cacheprovider "$2"
