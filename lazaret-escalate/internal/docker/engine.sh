#!/bin/sh
# Usage: engine.sh ROOT KEPT CLIENT [DEVICE=ADDRESS...]
# Starts dockerd with its data in ROOT, and loads the images in KEPT. Then it prints "ready", and keeps each new image
# until its input ends. Anything else that it prints is why it failed.
#
# gVisor's overlay writes only to a tmpfs, and no other file system there can hold the deletions in an image's layers.
# So ROOT is a tmpfs, whose pages lie on disk, and images outlast it as archives.
set -u
root=$1 images=$2/images client=$3
shift 3
own=$(dirname "$0")
log=$own/log
PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin
exec 2>>"$log"

fail() {
	echo "$1; its log, $log, ends:"
	tail -n 5 "$log"
	[ -z "${daemon:-}" ] || kill "$daemon"
	exit 1
}

# engine is the client, whatever the user has set it to.
engine() { env -i "PATH=$PATH" docker --config "$own/client" --host "unix://$own/docker.sock" "$@"; }

prepare_programs() {
	mkdir -p "$own/bin" "$images" &&
		ln -sf "$(command -v iptables-legacy)" "$own/bin/iptables" && # gVisor has no nftables
		ln -sf "$(command -v runc)" "$own/bin/real-runc" &&
		ln -sf "$client" "$own/bin/runc"
}

# gVisor lacks the rules that dockerd would write. With these, containers leave by the sandbox's own address.
prepare_network() {
	echo 1 >/proc/sys/net/ipv4/ip_forward || return
	# A bridge of runsc 20260224 also hands each frame to the sandbox, which would forward it a second time. The late
	# twin of a packet can reset a connection between two containers.
	for bridge in docker0 br-+; do
		iptables-legacy -A FORWARD -i $bridge -o $bridge -j DROP || return
	done
	for link; do
		for protocol in tcp udp; do
			iptables-legacy -t nat -A POSTROUTING -o "${link%=*}" -p $protocol -j SNAT --to-source "${link#*=}" || return
		done
	done
}

start_daemon() {
	PATH=$own/bin:$PATH dockerd --host "unix://$own/docker.sock" --data-root "$root" \
		--storage-driver overlay2 --iptables=false --ip6tables=false </dev/null >&2 &
	daemon=$!
	until [ -S "$own/docker.sock" ] && engine version >/dev/null; do
		kill -0 "$daemon" || return
		sleep 0.05
	done
}

# The file "names" has a line for each name of an image: its id, and the name.
load_images() {
	[ -e "$images/names" ] || return 0
	loaded=
	while read -r id name; do
		[ "$id" = "$loaded" ] || engine load --quiet --input "$images/$id.tar" >&2 ||
			fail "cannot load $name; to go on without it, delete its lines in $images/names and launch again"
		loaded=$id
		engine tag "$id" "$name"
	done <"$images/names"
}

# An image that was pulled by its digest gets a tag, since an archive cannot hold a digest.
list_images() {
	listed=$(engine images --no-trunc --format '{{.ID}} {{.Repository}}:{{.Tag}}') || return
	echo "$listed" | sed -E 's/^sha256://; / <none>:/d; /^$/d; s/^(.{12})(.*):<none>$/\1\2:kept-\1/' | sort -u
}

save_image() {
	engine save "$1" >"$images/new" && sync "$images/new" && mv "$images/new" "$images/$1.tar"
}

keep_images() {
	list_images >"$own/names" || return
	while read -r id name; do
		if [ -e "$images/$id.tar" ] || save_image "$id"; then echo "$id $name"; fi
	done <"$own/names" >"$images/names.new" || return
	mv "$images/names.new" "$images/names" || return
	rm -f "$images/new"
	for archive in "$images"/*.tar; do
		grep -q "^$(basename "$archive" .tar) " "$images/names" || rm -f "$archive"
	done
}

# changes prints a line whenever the images may have changed, until the input ends.
changes() {
	env -i "PATH=$PATH" docker --config "$own/client" --host "unix://$own/docker.sock" events --since "$1" \
		--filter type=image --filter event=pull --filter event=tag --filter event=untag --filter event=load \
		--filter event=import --filter event=delete &
	cat >/dev/null
	kill $!
	echo end
}

if ! { prepare_programs && prepare_network "$@"; }; then
	fail "cannot prepare the sandbox for it"
fi
start_daemon || fail "dockerd has ended"
# The containers of an earlier launch are gone, and nothing else can name their volumes.
engine volume prune --force --filter label=com.docker.volume.anonymous >&2
load_images
now=$(date +%s.%N)
echo ready
changes "$now" | while read -r _; do keep_images; done
