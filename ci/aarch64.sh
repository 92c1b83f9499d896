#!/usr/bin/env bash
# Cross-builds the aarch64 wheel with Clang, and compares its scores under qemu with ours.
. "$(dirname "$0")/common.sh"

need qemu-aarch64-static qemu-user-static

# Debian's arm64 Python, unpacked into a folder. The system's own package lists are not touched.
system=$scratch/arm64
mkdir -p "$system" "$scratch"/apt/{lists,archives}/partial
touch "$scratch/apt/status"
apt_arm64() {
    apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User=root \
        -o Dir::Cache="$scratch/apt" -o Dir::State="$scratch/apt" \
        -o Dir::State::status="$scratch/apt/status" "$@"
}
apt_arm64 update
apt_arm64 install --download-only --no-install-recommends python3.11 libstdc++6
for package in "$scratch"/apt/archives/*.deb; do dpkg-deb --extract "$package" "$system"; done

CC="$(zig_path) cc -target aarch64-linux-gnu.2.17" _PYTHON_HOST_PLATFORM=linux-aarch64 \
    uv build --quiet --wheel --out-dir "$scratch"
uv pip install --quiet --python-version 3.11 --python-platform aarch64-manylinux_2_28 \
    --target "$scratch/site" "$scratch"/*.whl

emulated() {
    PYTHONPATH=$scratch/site qemu-aarch64-static -L "$system" "$system/usr/bin/python3.11" "$@"
}
uv run python ci/same_scores.py record "$scratch"
emulated ci/same_scores.py compare "$scratch" portable
emulated ci/check_install.py
