package screen

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// kittyField matches the metadata of OSC 99 that shows, or closes, a notification. Reports of a click or a closing
// are left out: the terminal would type them whenever they happen, perhaps into the user's shell.
var kittyField = regexp.MustCompile(
	`^([ideouwftsn]=[\w+./=-]*|p=(title|body|close|\?)|a=(-?focus|-report)(,(-?focus|-report))?|c=0|)$`)

// allowKittyNotification takes what follows "99;".
func allowKittyNotification(rest string) bool {
	metadata, _, whole := strings.Cut(rest, ";")
	for field := range strings.SplitSeq(metadata, ":") {
		if !kittyField.MatchString(field) {
			return false
		}
	}
	return whole
}

// isNotification reports whether an OSC asks for the user's attention.
func isNotification(payload string) bool {
	code, rest, _ := strings.Cut(payload, ";")
	first, _, _ := strings.Cut(rest, ";")
	switch code {
	case "9":
		_, err := strconv.Atoi(first) // a number makes it something else, such as progress
		return err != nil
	case "99":
		fields := strings.Split(first, ":")
		return !slices.Contains(fields, "p=?") && !slices.Contains(fields, "p=close")
	}
	return code == "777"
}
