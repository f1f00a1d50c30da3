package plan

import (
	"regexp"
	"strings"
	"testing"
)

func TestSetCommand(t *testing.T) {
	for _, c := range []struct {
		words      string
		appendArgs bool
		want       string
	}{
		{"", false, "agent --own"},
		{"bash -l", false, "bash -l"},
		{"--resume x", false, "agent --own --resume x"},
		{"exec task", true, "agent --own exec task"},
	} {
		p := Plan{Command: []string{"agent", "--own"}}
		if err := p.SetCommand(strings.Fields(c.words), c.appendArgs); err != nil || strings.Join(p.Command, " ") != c.want {
			t.Errorf("%+v: got %q, %v", c, p.Command, err)
		}
	}
	if err := new(Plan).SetCommand([]string{"-l"}, false); err == nil {
		t.Error("a flag became the program")
	}
}

func FuzzWords(f *testing.F) {
	for _, text := range []string{"3000", "8080:3000", "0", "65536", "+80", "1:2:3", "my_agent-2", "a", "../x", "ab\n"} {
		f.Add(text)
	}
	name, port := regexp.MustCompile(`\A[a-z0-9_-]{2,32}\z`), regexp.MustCompile(`\A([0-9]+:)?[0-9]+\z`)
	f.Fuzz(func(t *testing.T, text string) {
		if (CheckName("profile", text) == nil) != name.MatchString(text) {
			t.Errorf("CheckName(%q) disagrees with the pattern", text)
		}
		if p, err := ParsePort(text); err == nil {
			if again, _ := ParsePort(p.String()); again != p || p.Host == 0 || p.Inner == 0 || !port.MatchString(text) {
				t.Errorf("%q became %v", text, p)
			}
		}
	})
}

func TestANumberedNameIsAlwaysValid(t *testing.T) {
	long := strings.Repeat("p", maxName)
	for want, got := range map[string]string{
		"shell": NumberedName("shell", 1), "shell-2": NumberedName("shell", 2), long[3:] + "-10": NumberedName(long, 10),
	} {
		if err := CheckName("sandbox", got); got != want || err != nil {
			t.Errorf("got %s, want %s: %v", got, want, err)
		}
	}
}
