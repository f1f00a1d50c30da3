package command

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"lazaret/internal/fail"
)

func TestParse(t *testing.T) {
	for raw, want := range map[string][]string{
		`echo a; b`:         {"echo", "a;", "b"},
		`echo $(b)`:         {"echo", "$(b)"},
		`echo a#b '#' ""#`:  {"echo", "a#b", "#", "#"},
		`echo 'C:\dir' \ #`: {"echo", `C:\dir`, " #"},
		`echo "a\"b\\" ''`:  {"echo", `a"b\`, ""},
		"echo '\xff\r' é":   {"echo", "\xff\r", "é"},
	} {
		if got, err := Parse(raw); err != nil || !slices.Equal(got, want) {
			t.Errorf("Parse(%q) = %q, %v", raw, got, err)
		}
	}
	for _, raw := range []string{`echo a # b`, `echo "C:\dir"`, "echo a\rb", `echo a\`, "echo a\\\nb"} {
		if _, err := Parse(raw); !strings.Contains(fail.HintOf(err), "single quotes") {
			t.Errorf("Parse(%q): %v", raw, err)
		}
	}
	for _, raw := range []string{"", " ", "'' a", "a 'b", `a "b`, "a\x00", strings.Repeat("a", MaxLength+1), strings.Repeat("a ", MaxArguments+1)} {
		if _, err := Parse(raw); fail.HintOf(err) == "" {
			t.Errorf("Parse(%.20q): %v", raw, err)
		}
	}
}

func TestParseAgreesWithShell(t *testing.T) {
	const words = `a\ b "c\$d\"" 'e\f'"g" '' h#i \#j "k'l" "m` + "\n" + `n"`
	out, err := exec.CommandContext(t.Context(), "sh", "-c", `printf '%s\0' `+words).Output()
	if err != nil {
		t.Fatal(err)
	}
	if got, err := Parse(words); err != nil || strings.Join(got, "\x00")+"\x00" != string(out) {
		t.Errorf("got %q, %v; the shell got %q", got, err, out)
	}
}

func TestRefusedRules(t *testing.T) {
	for _, text := range []string{
		"git status", "/usr/bin/git", "sh", "env ls", "python3", "python3.12 -V", "", " ", "git-lfs env", "'git' log",
		"ls | wc", "A=b ls", "~/bin/x", "ls 'a", "/lib64/ld-linux-x86-64.so.2 x", "find .",
	} {
		for _, exact := range []bool{false, true} {
			if _, err := ParseRule(text, exact); fail.HintOf(err) == "" {
				t.Errorf("rule %q, exact %v: %v", text, exact, err)
			}
		}
	}
	if _, err := ParseRule("docker", false); err == nil {
		t.Error("all of docker was allowed")
	}
}

func TestJudge(t *testing.T) {
	rules, err := ParseRules([]string{"sort", "aws sts get-caller-identity", "echo", "uname"}, []string{"cat /etc/os-release", "sort -o a b"})
	if err != nil {
		t.Fatal(err)
	}
	const aws = "aws sts get-caller-identity"
	for want, commands := range map[string][]string{
		"automatic": {
			aws, aws + " --query Account", aws + " --query=Items[0].Name --region us-east-1", "cat /etc/os-release", "sort -o a b",
			"echo hello 'big world'", "echo -n é", "uname -a", "uname -sr", "uname --help", "sort -k2 --reverse", "sort -k 2",
		},
		"demoted": {
			"sort -o out in", "sort -oout", "sort -ro", "sort --output=x", "sort --o x", "sort --compress-program gzip", "sort --co", "sort --filter=reboot",
			"sort /etc/passwd", "sort ../x", "sort ..", "sort @x", "sort ~", "sort -- x", "sort -", "sort -s 2130706433", "sort -s2130706433",
			"sort 2130706433", "sort -n 0x7F000001",
			aws + " --endpoint-url X", aws + " --profile admin", aws + " --debug", aws + " --query file://x", aws + " --query --debug",
			"echo a; b", "echo $(b)", `echo a\b`, "echo `b`", "echo 'a\u202eb'", "echo a\nb", "echo example.com", "echo A=b", "echo sh",
		},
		"unmatched": {"aws sts", "aws sts get-caller-identity2", "/usr/bin/sort", "cat /etc/os-release x", "sorted"},
	} {
		for _, raw := range commands {
			argv, err := Parse(raw)
			if err != nil {
				t.Fatal(err)
			}
			got, verdict := "unmatched", Judge(rules, raw, argv)
			if verdict.Automatic {
				got = "automatic"
			} else if verdict.Demotion != "" {
				got = "demoted"
			}
			if got != want {
				t.Errorf("%q is %s, want %s: %+v", raw, got, want, verdict)
			}
		}
	}
}
