package main

import (
	"fmt"
	"strconv"
	"strings"
)

var (
	whose = map[rune]uint32{'u': 0o4700, 'g': 0o2070, 'o': 0o1007, 'a': 0o7777}
	what  = map[rune]uint32{'r': 0o444, 'w': 0o222, 'x': 0o111, 's': 0o6000, 't': 0o1000}
)

// applyMode changes a mode as chmod does, under a umask of 0.
func applyMode(letters string, mode uint32, isDir bool) (uint32, error) {
	if bits, err := strconv.ParseUint(letters, 8, 12); err == nil {
		return uint32(bits), nil
	}
	for _, clause := range strings.FieldsFunc(letters, func(c rune) bool { return c == ',' }) {
		actions := strings.TrimLeft(clause, "ugoa")
		if strings.IndexAny(actions, "+-=") != 0 || strings.Trim(actions, "+-=rwxXstugo") != "" {
			return mode, fmt.Errorf("%q is not a mode", letters)
		}
		var mask uint32
		for _, c := range strings.TrimSuffix(clause, actions) {
			mask |= whose[c]
		}
		if mask == 0 {
			mask = whose['a']
		}
		before, adding := mode, true
		for _, c := range actions {
			bits := what[c]
			switch c {
			case '=':
				mode &^= mask
				adding = true
			case '+', '-':
				adding = c == '+'
			case 'X':
				if isDir || before&0o111 != 0 {
					bits = 0o111
				}
			case 'u', 'g', 'o':
				bits = before >> (3 * strings.IndexRune("ogu", c)) & 7 * 0o111
			}
			mode &^= bits & mask
			if adding {
				mode |= bits & mask
			}
		}
	}
	return mode, nil
}
