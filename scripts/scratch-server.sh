#!/usr/bin/env bash
# Sourced by the demo and the benchmark: a server on a copy of the demo site, gone at exit.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
PATH=$root/build:$PATH
scratch=$(mktemp -d "${TMPDIR:-/var/tmp}/weir.XXXXXX")
server=
unset WEIR_TOKEN
export WEIR_URL=unix:$scratch/state/weir.sock WEIR_RUNTIME_DIR=$scratch

# await COMMAND...: until it succeeds, for at most a minute.
await() {
    local end=$((SECONDS + 60))
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < end)) || { echo "gave up waiting for: $*" >&2 && cat server.log >&2 && exit 1; }
        sleep 0.02
    done
}

job_is() { weir show "$1" | grep -q "^state  *$2"; }
core_is_idle() { ! weir ps --state starting,running | grep -q '^[0-9]'; }

start_server() {
    weir server 2>server.log &
    server=$!
    await weir targets
}

# Jobs outlive a server, so they are ended first. Those that wait must then not take their place.
stop_server() {
    [[ -n $server ]] || return 0
    sed -i 's/allow: .*}$/allow: {countries: [AQ]}}/; /^tests:/,$d' policy.yaml
    kill -HUP "$server"
    await grep -q reloaded server.log
    weir ps --state starting,running | awk 'NR > 1 { print $1 }' | xargs -r weir cancel >/dev/null
    await core_is_idle
    kill "$server"
    wait "$server"
    server=
}

trap 'stop_server; rm -rf "$scratch"' EXIT
cp -r "$root"/examples/demo/{*.yaml,code,data} "$scratch"
cd "$scratch" || exit
sed -i 's/:7600$/:0/' weir.yaml # any free port
