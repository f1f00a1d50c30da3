#!/bin/sh
# Runs in the project's image, once /opt/agent is there.
set -eu

if ! /opt/agent/node/bin/node -e ''; then
	echo "The agent's Node does not run on this image." >&2
	exit 1
fi

missing=
for pair in git=git ps=procps python3=python3; do
	command -v "${pair%=*}" >/dev/null || missing="$missing ${pair#*=}"
done
[ -e /etc/ssl/certs/ca-certificates.crt ] || [ -d /etc/pki/tls ] || missing="$missing ca-certificates"
[ -n "$missing" ] || exit 0

echo "Installing$missing"
export DEBIAN_FRONTEND=noninteractive
# shellcheck disable=SC2086 # one word for each package
if command -v apt-get >/dev/null && apt-get -qq update &&
	apt-get -qq -o Dpkg::Use-Pty=0 install --no-install-recommends $missing >/dev/null; then
	apt-get clean
elif ! command -v git >/dev/null; then
	echo "The agent needs git, which this image lacks and apt could not install." >&2
	exit 1
fi
