#!/usr/bin/env bash
# test-network.sh [FILTER...]  Runs the files of test/network, several at a time, each in a lab of its own. Needs root.
# These tests mostly wait, so there are two labs for each core, unless LABS names another number.
set -euo pipefail
cd "$(dirname "$0")/.."

run_file() {
  local output status=0
  output=$(test/lab 12 node_modules/.bin/vitest run --project network "$1" 2>&1) || status=1
  printf '== %s\n%s\n\n' "$1" "$output"
  ((status == 0)) || echo "$1" >>"$failed"
}
failed=$(mktemp)
trap 'rm -f "$failed"' EXIT
export -f run_file
export failed

files=$(node_modules/.bin/vitest list --project network --filesOnly "$@" | sed 's/^\[network\] //')
[[ $files ]] || { echo "No file of test/network matches: $*" >&2; exit 1; }
# The largest go first, so that no long one is left to run alone at the end.
xargs -d '\n' ls -S <<<"$files" | xargs -d '\n' -n 1 -P "${LABS:-$((2 * $(nproc)))}" bash -c 'run_file "$1"' -

[[ ! -s $failed ]] || { sed 's/^/Failed: /' "$failed" >&2; exit 1; }
echo "All $(wc -l <<<"$files") network test files passed."
