// Package escape is the one way by which text from a sandbox reaches a terminal or a log.
package escape

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Text returns untrusted as one line in which every character takes up visible space.
// Backslashes are left alone, so Text is idempotent; use Quote where the exact bytes matter.
func Text(untrusted string) string { return replace(untrusted, "") }

// Output is Text for a line that a program printed. Tabs, and the thin spaces of pnpm's warnings, become plain spaces.
func Output(untrusted string) string {
	return Text(strings.NewReplacer("\t", "    ", "\u2009", " ").Replace(untrusted))
}

// Quote returns untrusted between double quotes. Different inputs give different results.
func Quote(untrusted string) string { return `"` + replace(untrusted, `\"`) + `"` }

func replace(untrusted, backslashed string) string {
	var b strings.Builder
	for len(untrusted) > 0 {
		r, size := utf8.DecodeRuneInString(untrusted)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&b, `\x%02x`, untrusted[0])
		case strings.ContainsRune(backslashed, r):
			b.WriteByte('\\')
			b.WriteRune(r)
		case visible(r):
			b.WriteRune(r)
		case r == '\n':
			b.WriteString(`\n`)
		case r == '\r':
			b.WriteString(`\r`)
		case r == '\t':
			b.WriteString(`\t`)
		case r < utf8.RuneSelf:
			fmt.Fprintf(&b, `\x%02x`, r)
		default:
			fmt.Fprintf(&b, `\u{%04x}`, r)
		}
		untrusted = untrusted[size:]
	}
	return b.String()
}

// visible is stricter than unicode.IsPrint, which accepts combining marks, fillers and blanks.
func visible(r rune) bool {
	if r < utf8.RuneSelf {
		return r >= ' ' && r != 0x7f
	}
	const brailleBlank, objectReplacement, nullNotehead = 0x2800, 0xfffc, 0x1d159
	if r == brailleBlank || r == objectReplacement || r == nullNotehead {
		return false
	}
	return unicode.In(r, unicode.L, unicode.N, unicode.P, unicode.S) &&
		!unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Other_Grapheme_Extend)
}

// Clip shortens text that is not going to run, so that a flood of refusals stays small.
func Clip(untrusted string) string {
	const most = 512
	if len(untrusted) > most {
		return untrusted[:most] + "..."
	}
	return untrusted
}
