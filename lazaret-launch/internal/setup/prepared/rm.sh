#!/bin/sh
# rm, for a sandbox with mounts in its workspace. Nothing can remove a mount point, which would stop the usual
# `rm -rf node_modules && npm install` halfway. So one that is named is emptied, and that counts as success.

is_mount() {
	[ -d "$1" ] && [ ! -L "$1" ] || return 1
	case $1 in . | .. | */. | */..) return 1 ;; esac
	# shellcheck disable=SC2043 # a list takes its place
	for mount in @MOUNTS@; do
		# shellcheck disable=SC3013 # every sh has it
		[ "$1" -ef "$mount" ] && return
	done
	return 1
}

real=/bin/rm
rest=$PATH:
while [ ! -x "$real" ] && [ -n "$rest" ]; do
	[ "${rest%%:*}" = "${0%/*}" ] || real=${rest%%:*}/rm
	rest=${rest#*:}
done

recursive='' names_mount='' options=yes
for word; do
	case $options:$word in
	yes:--) options='' ;;
	yes:--recursive) recursive=yes ;;
	yes:--*) ;;
	yes:-*[rR]*) recursive=yes ;;
	*) is_mount "$word" && names_mount=yes ;;
	esac
done
if [ -z "$recursive" ] || [ -z "$names_mount" ]; then exec "$real" "$@"; fi

operands='' options=yes
for word; do
	shift
	if is_mount "$word"; then
		echo "rm: $word is a mount point, so it stays as an empty directory" >&2
		for entry in "$word"/* "$word"/.[!.]* "$word"/..?*; do
			[ -e "$entry" ] || [ -L "$entry" ] || continue
			set -- "$@" "$entry"
			operands=yes
		done
		continue
	fi
	set -- "$@" "$word"
	case $options:$word in
	yes:--) options='' ;;
	yes:-?*) ;;
	*) operands=yes ;;
	esac
done
[ -z "$operands" ] || exec "$real" "$@"
