#!/usr/bin/env bash
# The GitHub workflows, the wheels that they would build, and these scripts.
. "$(dirname "$0")/common.sh"

conda_env linters actionlint shellcheck
PATH=$tools/linters/bin:$PATH
actionlint
shellcheck --external-sources --source-path ci .ci/run ci/*.sh

identifiers() { wheel_tool cibuildwheel --print-build-identifiers --platform "$1" --archs "$2"; }
diff - <(identifiers linux x86_64,aarch64 && identifiers macos x86_64,arm64 && identifiers windows AMD64) <<'END'
cp311-manylinux_x86_64
cp311-manylinux_aarch64
cp311-musllinux_x86_64
cp311-musllinux_aarch64
cp311-macosx_x86_64
cp311-macosx_arm64
cp311-win_amd64
END
