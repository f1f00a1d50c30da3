package escape

import (
	"regexp"
	"strconv"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestText(t *testing.T) {
	for input, want := range map[string]string{
		`plain é 日本 \n`:       `plain é 日本 \n`,
		"\x1b[2J\r\n\x7f":     `\x1b[2J\r\n\x7f`,
		"a\u202eb\u200bc":     `a\u{202e}b\u{200b}c`,
		"\u3164\u2800\u00a0":  `\u{3164}\u{2800}\u{00a0}`,
		"e\u0301\ufe0f\u009b": `e\u{0301}\u{fe0f}\u{009b}`,
		"\xff\xc2\U000e0041":  `\xff\xc2\u{e0041}`,
	} {
		if got := Text(input); got != want {
			t.Errorf("Text(%q) = %s, want %s", input, got, want)
		}
	}
}

func FuzzEscape(f *testing.F) {
	for _, seed := range []string{"a b", `"\x41\u{41}`, "\x1b]52;c;?\a", "\u202e\xff"} {
		f.Add(seed)
	}
	braced := regexp.MustCompile(`\\\\|\\u\{[0-9a-f]+\}`)
	f.Fuzz(func(t *testing.T, input string) {
		text := Text(input)
		if !utf8.ValidString(text) || Text(text) != text {
			t.Fatalf("Text(%q) = %q", input, text)
		}
		for _, r := range text {
			if !unicode.IsPrint(r) || unicode.IsMark(r) {
				t.Fatalf("Text(%q) holds %U", input, r)
			}
		}
		goSyntax := braced.ReplaceAllStringFunc(Quote(input), func(s string) string {
			if s == `\\` {
				return s
			}
			digits := "00000000" + s[3:len(s)-1]
			return `\U` + digits[len(digits)-8:]
		})
		if back, err := strconv.Unquote(goSyntax); err != nil || back != input {
			t.Fatalf("Quote(%q) reads back as %q, %v", input, back, err)
		}
	})
}
