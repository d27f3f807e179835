#!/bin/sh
# Copy the files of genscore 1.0.0's Compose store, SeaweedFS, into a plain folder. It does so once, and deletes nothing.
# Usage: import-seaweedfs.sh SEAWEEDFS_FOLDER STORE_FOLDER [FLAG OF WEED SERVER]...
set -eu
umask 077
old=$1 store=$2
shift 2
master=${MASTER_PORT:-9333} filer=${FILER_PORT:-8888}
[ -d "$old/filerldb2" ] && [ ! -e "$store/imported" ] || exit 0

cd "$old"
weed server -filer -dir="$old" -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.port="$master" -filer.port="$filer" \
    -master.peers=none -master.telemetry=false -volume.max=0 "$@" &
trap 'kill -KILL $!' EXIT

# The volumes come up some seconds after the filer.
fetch() {
    for _ in $(seq 120); do
        no_proxy=127.0.0.1 wget -q -O "$2" "http://127.0.0.1:$filer/$1" && return
        sleep 1
    done
    echo "SeaweedFS does not give /$1." >&2
    exit 1
}

# weed shell exits with 0 after an error too. So a list counts only if it has as many names as its last line says.
list() {
    for _ in $(seq 5); do
        listing=$(echo "fs.ls -l /$1" | weed shell -master="127.0.0.1:$master" -filer="127.0.0.1:$filer") || listing=
        count=$(echo "$listing" | grep -cE '[0-9a-f]{32,64}$') || true
        if echo "$listing" | grep -qE "(^|> )total $count\$"; then
            echo "$listing" | grep -oE '[0-9a-f]{32,64}$' || true
            return
        fi
        sleep 1
    done
    echo "SeaweedFS does not list all of /$1." >&2
    exit 1
}

fetch "" /dev/null
for folder in files outputs; do
    mkdir -p "$store/$folder"
    names=$(list "buckets/genscore/$folder")
    for name in $names; do
        fetch "buckets/genscore/$folder/$name" "$store/$folder/$name"
    done
done
chown -R "${STORE_OWNER:-10001}" "$store"
sync -f "$store"
touch "$store/imported"
