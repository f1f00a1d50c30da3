#!/bin/sh
# Usage: start.sh SCRIPT [COMMAND...]
# Runs a dev container's postStartCommand, then the sandbox's own command. The former may be a server that never
# ends, so it is waited for only a while.
log=/tmp/lazaret-start.log
done=/tmp/lazaret-start.status
(
	cd /workspace && sh -c "$1"
	echo $? >"$done.new" && mv "$done.new" "$done"
) </dev/null >"$log" 2>&1 &
shift

tenths=150
while [ ! -e "$done" ] && [ "$tenths" -gt 0 ]; do
	sleep 0.1
	tenths=$((tenths - 1))
done
if [ ! -e "$done" ]; then
	echo "lazaret: postStartCommand is still running; its output is in $log" >&2
elif [ "$(cat "$done")" != 0 ]; then
	tail -n 20 "$log" >&2
	echo "lazaret: postStartCommand failed with status $(cat "$done"); its output is in $log" >&2
fi

[ $# -gt 0 ] || set -- "$(command -v bash || echo sh)"
exec "$@"
