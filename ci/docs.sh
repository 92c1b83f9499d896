#!/usr/bin/env bash
# The documentation site. A broken link fails it, and so does a page that the menu leaves out.
. "$(dirname "$0")/common.sh"

build() { (cd "$scratch" && uv run --project "$root" --only-group docs zensical build --clean --strict); }

cp -r docs mkdocs.yml "$scratch"
ln -s "$root/src" "$scratch/src"
build
grep -q 'id="isoforest.IsolationForest.fit"' "$scratch/site/reference/index.html"
for page in docs/*.md; do
    grep -q ": ${page#docs/}$" mkdocs.yml || { echo "mkdocs.yml leaves out $page." >&2; exit 1; }
done

for link in nowhere.md index.md#nowhere; do
    { cat docs/platforms.md && echo "[broken]($link)"; } >"$scratch/docs/platforms.md"
    if build &>/dev/null; then
        echo "The build missed the broken link $link." >&2
        exit 1
    fi
done
