package client

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"lazaret/internal/fail"
)

// DetachKey finds one Ctrl combination in keyboard input, however the program inside has had keys encoded.
type DetachKey struct {
	control byte
	pattern *regexp.Regexp
	pasting bool
}

// ParseDetachKey reads a setting such as "ctrl-]". The empty string means Ctrl-\, and "none" gives nil.
func ParseDetachKey(setting string) (*DetachKey, error) {
	name := strings.ToLower(setting)
	switch name {
	case "none":
		return nil, nil
	case "":
		name = `ctrl-\`
	}
	key, ok := strings.CutPrefix(name, "ctrl-")
	if !ok || len(key) != 1 || !strings.ContainsAny(key, `abdefgklnopqrstuvwxyz\]^_`) {
		return nil, fail.New(fmt.Sprintf("LAZARET_DETACH_KEY is %q, which is no usable key", setting),
			`use a form such as ctrl-] or ctrl-g (not c, h, i, j or m), or none`)
	}
	code := strconv.Itoa(int(key[0]))
	// Kitty reports Ctrl as 5, plus 64 under Caps Lock and 128 under Num Lock. Event 1 is the press.
	kitty := `\x1b\[` + code + `(?::\d*)*;(?:5|69|133|197)(?::1)?(?:;[\d:]*)?u`
	xterm := `\x1b\[27;5;` + code + `~`
	control := key[0] & 0x1f
	return &DetachKey{
		control: control,
		pattern: regexp.MustCompile(fmt.Sprintf(`\x1b\[20[01]~|\x%02x|%s|%s`, control, kitty, xterm)),
	}, nil
}

// Index returns where the key is pressed in input, or -1. Pasted text does not count. A nil key is never pressed.
func (k *DetachKey) Index(input []byte) int {
	if k == nil || bytes.IndexByte(input, '\x1b') < 0 && bytes.IndexByte(input, k.control) < 0 {
		return -1
	}
	for _, span := range k.pattern.FindAllIndex(input, -1) {
		switch match := string(input[span[0]:span[1]]); {
		case match == "\x1b[200~" || match == "\x1b[201~":
			k.pasting = match == "\x1b[200~"
		case !k.pasting:
			return span[0]
		}
	}
	return -1
}
