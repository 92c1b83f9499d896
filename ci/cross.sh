#!/usr/bin/env bash
# Compiles the hand-written C for the platforms that cannot be run here.
. "$(dirname "$0")/common.sh"

zig=$(zig_path)
include=src/isoforest/include
for header in "$include"/isoforest/*.h; do
    echo "#include \"${header#"$include"/}\"" >"$scratch/$(basename "$header" .h).c"
done

# Microsoft's compiler is not to be had, but Clang can check the branches written for it.
cat >"$scratch/as_msvc.h" <<'END'
#include <float.h>
#include <intrin.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
void __cpuidex(int[4], int, int); /* which Microsoft's intrin.h has */
#undef __GNUC__
#undef __clang__
#undef __forceinline
END

compile() {
    echo "$*"
    for source in "$scratch"/*.c src/isoforest/_native/*/*.c; do
        "$zig" cc -target "$@" -std=c11 -g0 -femit-all-decls -Werror=vla \
            -I "$include" -c "$source" -o "$scratch/out.o"
    done
}
compile x86_64-linux-musl
compile x86_64-macos
compile aarch64-macos
compile x86_64-windows-gnu
compile x86_64-windows-gnu -mcpu=icelake_server -fms-extensions -include "$scratch/as_msvc.h" -Werror=gnu

echo "The Python, as Windows would see it"
uv run --group lint --group test mypy --platform win32
