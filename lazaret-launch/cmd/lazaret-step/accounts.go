package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// account returns the fields of the line in /etc/passwd or /etc/group that has value in one column, or nil.
// Package os/user would link the C library, which an image need not have.
func account(file string, column int, value string) []string {
	text, _ := os.ReadFile(file) // an image may have none
	for line := range strings.Lines(string(text)) {
		if fields := strings.Split(line, ":"); len(fields) > 3 && fields[column] == value {
			return fields
		}
	}
	return nil
}

func homeOf(uid uint32) string {
	if fields := account("/etc/passwd", 2, fmt.Sprint(uid)); len(fields) == 7 {
		return fields[5]
	}
	return "/"
}

// ownerOf reads the value of --chown.
func ownerOf(chown string) (uid, gid int, err error) {
	user, group, hasGroup := strings.Cut(chown, ":")
	usualGroup := user
	if fields := account("/etc/passwd", 0, user); fields != nil {
		user, usualGroup = fields[2], fields[3]
	}
	if fields := account("/etc/group", 0, group); fields != nil {
		group = fields[2]
	} else if !hasGroup {
		group = usualGroup
	}
	uid, noUser := strconv.Atoi(user)
	gid, noGroup := strconv.Atoi(group)
	if noUser != nil || noGroup != nil {
		return 0, 0, fmt.Errorf("the image has no user or group %q", chown)
	}
	return uid, gid, nil
}
