#!/usr/bin/env bash
# Stands in for ssh to one node, whose files are in the folder above this script's.
node=$(dirname "$(dirname "$0")")
drop() { echo "Connection closed by remote host" >&2; exit 255; }
[ -e "$node/down" ] && drop

while [ $# -gt 0 ] && [ "$1" != -W ]; do shift; done
if [ $# -gt 0 ]; then
  exec 3<>"/dev/tcp/127.0.0.1/${2##*:}" 4<&0
  cat <&4 >&3 &
  exec cat <&3
fi

script=$(sed "s|/etc/kubernetes/manifests|$node|; s|/srv/kubernetes|$node/srv|g")
run() { sh -c "$script" | sed "s|$node/srv|/srv/kubernetes|"; return "${PIPESTATUS[0]}"; }

# The file `fault` says how a script that writes goes wrong, and which.
case $script in *'base64 -d'* | *'mv -f'*) ;; *) run; exit ;; esac
[ -e "$node/fault" ] || { run; exit; }
read -r how at <"$node/fault"
if [ "$at" -gt 1 ]; then
  echo "$how $((at - 1))" >"$node/fault"
  run
  exit
fi
rm "$node/fault"
case $how in
  before) ;;
  after) run ;;
  lost) run; touch "$node/down" ;;
  late) echo "$script" >"$node/late" ;;
  late-and-lost) echo "$script" >"$node/late"; touch "$node/down" ;;
  slow-sync) PATH=$node/slow:$PATH sh -c "$script; touch $node/ended" & wait ;;
esac
drop
