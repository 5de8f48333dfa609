#!/usr/bin/env bash
# usage: pytest.sh PREFIX TEST_FILE
# Bazel starts it in the root of the test's files.
export PYTHONPATH=$PWD/python:$PWD/python/distribution
export KILN_LIBRARY=$PWD/pjrt/libkiln.so PATH=$PWD/tools:$PATH
export TEST_RUNTIME=$PWD/runtime/aot/libkiln_runtime.so
export XDG_CACHE_HOME=$TEST_TMPDIR/cache KILN_ENV=$1
exec "$1/bin/python" -B -m pytest -q -p no:cacheprovider --basetemp="$TEST_TMPDIR/pytest" "$2"
