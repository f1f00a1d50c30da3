#!/bin/sh
# Runs in a sandbox's image, and installs what it lacks of a Docker engine.
set -eu
PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin

needed=
command -v iptables-legacy >/dev/null || needed=iptables
command -v dockerd >/dev/null || needed="$needed docker.io"
[ -n "$needed" ] || exit 0
if ! command -v apt-get >/dev/null; then
	echo "This image has no apt." >&2
	exit 1
fi

export DEBIAN_FRONTEND=noninteractive
apt-get -qq update --error-on=any
# offered prints the first of these packages that this release has.
offered() {
	for package; do
		if apt-cache show "$package" 2>/dev/null | grep -q ^Filename; then
			echo "$package"
			return
		fi
	done
}
command -v docker >/dev/null || needed="$needed $(offered docker-cli)"
docker buildx version >/dev/null 2>&1 || needed="$needed $(offered docker-buildx)"
docker compose version >/dev/null 2>&1 || needed="$needed $(offered docker-compose-v2 docker-compose)"
echo "Installing $needed"
# shellcheck disable=SC2086 # one word for each package
apt-get -qq -o Dpkg::Use-Pty=0 install --no-install-recommends $needed >/dev/null
apt-get clean
