#!/bin/sh
# Written by `rfcgate install`. Runs the hook that was here before, and then the gate.
stage=@STAGE@
@FIND_EARLIER_HOOK@

run_earlier_hook() {
    [ -n "$RFCGATE_PROBE" ] || [ ! -x "$earlier" ] || "$earlier" "$@"
}

# Git calls this stage for every change to a ref. It matters only for a commit that the hooks
# before it saw being made and could not judge, such as an amend. See rfcgate/enforce/hooks.py.
find_unjudged_commit() {
    while read -r _ commit ref; do
        case $ref in HEAD | refs/heads/*) break ;; esac
    done <<END
$updates
END
    [ -n "$commit" ] && pending=$(git rev-parse --git-path RFCGATE_PENDING 2>/dev/null) &&
        [ -f "$pending" ] && read -r tree head judged_on <"$pending" &&
        [ "$commit" != "$head" ] && [ "$(git rev-parse HEAD)" = "$head" ] &&
        [ "$(git rev-parse -q --verify "$commit^{tree}")" = "$tree" ] && rm -f "$pending" &&
        [ "$(git rev-parse -q --verify "$commit^")" != "$judged_on" ]
}

passed_already() {
    [ -z "$RFCGATE_PROBE" ] && [ -s "$1" ] &&
        tail -n +2 "$(git rev-parse --git-path RFCGATE_PENDING)" 2>/dev/null | cmp -s - "$1"
}

if [ $stage = reference-transaction ]; then
    updates=$(cat)
    [ ! -x "$earlier" ] || printf '%s\n' "$updates" | run_earlier_hook "$@" || exit
    [ -n "$RFCGATE_PROBE" ] || { [ "$1" = prepared ] && find_unjudged_commit; } || exit 0
    set -- "$commit"
else
    run_earlier_hook "$@" || exit
    [ $stage = commit-msg ] && passed_already "$1" && exit 0
fi

case ,$SKIP, in *,rfcgate,* | *", rfcgate,"*) exit 0 ;; esac
program=$(git config rfcgate.program || echo rfcgate)
if ! command -v "$program" >/dev/null; then
    echo "rfcgate: this hook cannot find $program. Run: rfcgate install" >&2
    exit 1
fi
exec "$program" hook $stage ${1:+"$1"}
