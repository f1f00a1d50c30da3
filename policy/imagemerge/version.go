package imagemerge

import (
	"cmp"
	"strings"
)

// CompareVersions orders two Debian versions, as deb-version(7) describes.
func CompareVersions(a, b string) int {
	x, y := versionParts(a), versionParts(b)
	return cmp.Or(comparePart(x[0], y[0]), comparePart(x[1], y[1]), comparePart(x[2], y[2]))
}

// versionParts returns the epoch, the upstream version and the revision.
func versionParts(version string) (parts [3]string) {
	if epoch, rest, found := strings.Cut(version, ":"); found {
		parts[0], version = epoch, rest
	}
	if i := strings.LastIndexByte(version, '-'); i >= 0 {
		version, parts[2] = version[:i], version[i+1:]
	}
	parts[1] = version
	return parts
}

// comparePart compares runs of other characters and runs of digits in turn.
func comparePart(a, b string) int {
	for a != "" || b != "" {
		for weight(a) != 0 || weight(b) != 0 {
			if order := cmp.Compare(weight(a), weight(b)); order != 0 {
				return order
			}
			a, b = a[1:], b[1:]
		}
		var x, y string
		x, a = number(a)
		y, b = number(b)
		if order := cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(x, y)); order != 0 {
			return order
		}
	}
	return 0
}

// weight ranks the first character: a tilde, then the end of the run, then letters, then the rest.
func weight(text string) int {
	if text == "" {
		return 0
	}
	switch c := text[0]; {
	case '0' <= c && c <= '9':
		return 0
	case c == '~':
		return -1
	case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z':
		return int(c)
	default:
		return int(c) + 256
	}
}

func number(text string) (digits, rest string) {
	rest = strings.TrimLeft(text, "0123456789")
	return strings.TrimLeft(text[:len(text)-len(rest)], "0"), rest
}
