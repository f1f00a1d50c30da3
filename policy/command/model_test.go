package command

import (
	"flag"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func init() { _ = flag.Set("rapid.seed", "1"); _ = flag.Set("rapid.checks", "5000") }

// shellWords is the reference for Parse: POSIX's quoting rules, one pattern each. It leaves out comments and operators.
func shellWords(raw string) (words []string, ok bool) {
	inWord := false
	for text := widen(raw); text != ""; {
		m := shellPiece.FindStringSubmatch(text)
		if m == nil {
			return nil, false
		}
		text = text[len(m[0]):]
		if m[1] != "" || m[0] == "\\\n" {
			inWord = inWord && m[1] == ""
			continue
		}
		if !inWord && m[0] == "#" {
			break
		}
		if !inWord {
			words, inWord = append(words, ""), true
		}
		quoted := quotedEscape.ReplaceAllString(m[3], "$1")
		words[len(words)-1] += narrow(m[2] + quoted + m[4] + m[5])
	}
	return words, true
}

var (
	shellPiece   = regexp.MustCompile(`(?s)^(?:([ \t\n]+)|'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)|([^'"\\]))`)
	quotedEscape = regexp.MustCompile("\\\\(?:([$`\"\\\\])|\n)")
)

func checkParse(t interface{ Fatalf(string, ...any) }, raw string) {
	argv, err := Parse(raw)
	if err != nil {
		return
	}
	if want, ok := shellWords(raw); !ok || !slices.Equal(argv, want) {
		t.Fatalf("Parse(%q) = %q, but a shell reads %q", raw, argv, want)
	}
	if again, err := Parse(Join(argv)); len(Join(argv)) <= MaxLength && (err != nil || !slices.Equal(again, argv)) {
		t.Fatalf("%q came back as %q, %v", argv, again, err)
	}
}

var awkward = rapid.Map(rapid.SliceOf(rapid.SampledFrom([]string{"a", " ", "'", `"`, `\`, "#", "\n", "\r", "\t", "$", "\xff", "é", "\u0085"})),
	func(parts []string) string { return strings.Join(parts, "") })

func TestParseNeverDisagreesWithTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { checkParse(t, awkward.Draw(t, "raw")) })
}

func TestAnyArgumentsSurviveJoin(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		argv := append([]string{"program"}, rapid.SliceOfN(awkward, 0, 5).Draw(t, "args")...)
		if got, err := Parse(Join(argv)); err != nil || !slices.Equal(got, argv) {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}

// The model works on text where Judge works on vectors, and knows of each word only whether it is harmless.
func TestJudgeAgreesWithTheModel(t *testing.T) {
	harmless := []string{"aa", "aab", "b", "aa b", "", "--all"}
	risky := []string{"-o", "/etc", "x.example.com", "k=v", "--config", "sh"}
	syntax := []string{";", "$x", "a\\b", "\u200b", "a\n"}
	vector := func(words []string, most int) *rapid.Generator[[]string] {
		return rapid.Custom(func(t *rapid.T) []string {
			return append([]string{rapid.SampledFrom(harmless[:2]).Draw(t, "program")}, rapid.SliceOfN(rapid.SampledFrom(words), 0, most).Draw(t, "args")...)
		})
	}
	text := func(argv []string) string { return strings.Join(argv, "\x00") + "\x00" }
	outcomes := map[bool]int{}
	rapid.Check(t, func(t *rapid.T) {
		prefix := rapid.SliceOfN(vector(slices.Concat(harmless, risky), 1), 0, 3).Draw(t, "prefix")
		exact := rapid.SliceOfN(vector(slices.Concat(harmless, risky), 2), 0, 3).Draw(t, "exact")
		argv := vector(slices.Concat(harmless, harmless, risky, syntax), 3).Draw(t, "argv")

		want := slices.ContainsFunc(exact, func(rule []string) bool { return text(rule) == text(argv) })
		for _, rule := range prefix {
			rest, matches := strings.CutPrefix(text(argv), text(rule))
			want = want || matches && !slices.ContainsFunc(strings.Split(rest, "\x00"), func(w string) bool { return !slices.Contains(harmless, w) })
		}
		var texts [2][]string
		for i, list := range [][][]string{prefix, exact} {
			for _, rule := range list {
				texts[i] = append(texts[i], Join(rule))
			}
		}
		rules, err := ParseRules(texts[0], texts[1])
		if got := Judge(rules, Join(argv), argv); err != nil || got.Automatic != want {
			t.Fatalf("got %+v, %v; want %v", got, err, want)
		}
		outcomes[want]++
	})
	if outcomes[true] < 100 || outcomes[false] < 100 {
		t.Errorf("the cases are one-sided: %v", outcomes)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{`a 'b c' "d\"e" f\ g`, "a # b", `"C:\dir"`, "a\rb", "'\xff'", `a''#`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) { checkParse(t, raw) })
}

func FuzzJudge(f *testing.F) {
	for _, seed := range []string{"--query A.b", "-k2 word", "-o x", "--name=/x", "-n 3 ..", "a;b"} {
		f.Add("sort", seed)
	}
	f.Fuzz(func(t *testing.T, text, extra string) {
		rule, err := ParseRule(text, false)
		argv, parseErr := Parse(text + " " + extra)
		if err != nil || parseErr != nil || !Judge([]Rule{rule}, text+" "+extra, argv).Automatic {
			return
		}
		if added := strings.Join(argv[len(rule.Argv):], " "); strings.ContainsAny(added, "/:@~;|&$`<>\\\n") || strings.Contains(added, "..") {
			t.Errorf("rule %q lets %q run", text, argv)
		}
	})
}
