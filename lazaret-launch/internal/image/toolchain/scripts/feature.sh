#!/bin/sh
# Usage: feature.sh CONTAINER_USER REMOTE_USER FOLDER [NAME=VALUE...]
# Installs one dev container feature, with the variables that its specification promises.
set -eu

# entry USER FIELD prints a field of the user's line in /etc/passwd. USER is a name or a number.
entry() {
	while IFS=: read -r name _ uid _ _ home _; do
		if [ "$1" = "$name" ] || [ "$1" = "$uid" ]; then
			if [ "$2" = name ]; then echo "$name"; else echo "$home"; fi
			return
		fi
	done </etc/passwd
	if [ "$2" = name ]; then echo "$1"; else echo "/home/$1"; fi # an earlier feature may yet make the user
}

_CONTAINER_USER=$(entry "$1" name)
_CONTAINER_USER_HOME=$(entry "$1" home)
_REMOTE_USER=$(entry "$2" name)
_REMOTE_USER_HOME=$(entry "$2" home)
export _CONTAINER_USER _CONTAINER_USER_HOME _REMOTE_USER _REMOTE_USER_HOME
folder=$3
shift 3

# The reference tool has a shell read each value between double quotes, and features and their users rely on that.
set +u
for option; do
	eval "export ${option%%=*}=\"${option#*=}\""
done

cd "$folder"
chmod +x install.sh
./install.sh
cd /
rm -rf "$folder"
