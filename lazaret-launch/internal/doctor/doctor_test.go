package doctor

import (
	"errors"
	"strings"
	"testing"

	"lazaret/internal/fail"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/podman/runsc"
)

func TestVersions(t *testing.T) {
	for text, want := range map[string]int{
		"runsc version release-20250113.0\nspec: 1.1.0": 20250113, "runsc version 0.0~20221219.0": 20221219, "runsc version VERSION_MISSING\nspec: 1.2.0": 0,
	} {
		if got := runsc.ParseRelease(text); got != want {
			t.Errorf("%q: %d", text, got)
		}
	}
	for text, old := range map[string]bool{"podman version 3.4.4": true, "podman version 4.3.1": false, "4.10.0-dev": false, "5.0": false, "": true} {
		if found, _ := parseRelease(text); found.before(oldestPodman) != old {
			t.Errorf("%q: %v", text, found)
		}
	}
}

func TestCountRanges(t *testing.T) {
	owned, free := countRanges("me:100000:1000\r\nmeh:300000:65536\n# me:1:2:3\nme:x:9\n1000:200000:500", "me", "1000")
	if owned != 1500 || free != 365536 {
		t.Errorf("owned %d, free from %d", owned, free)
	}
}

func TestAnErrorWithItsOwnFixStays(t *testing.T) {
	own := fail.New("the port is in use", "choose another")
	if got := Explain(t.Context(), dirs.Dirs{}, own); !errors.Is(got, own) || fail.HintOf(got) != "choose another" {
		t.Errorf("got %v", got)
	}
}

func TestAFindingIsEscapedAndAligned(t *testing.T) {
	got := Finding{Check: "runc", Verdict: Failure, Detail: "one\n\x1b[2Jtwo", Fix: "mend it"}.String()
	lines := strings.Split(got, "\n")
	if strings.Contains(got, "\x1b") || len(lines) != 3 || strings.Index(lines[0], "one") != strings.Index(lines[2], "fix: mend it") {
		t.Errorf("got\n%s", got)
	}
}

func FuzzParsers(f *testing.F) {
	f.Add("me:100000:65536\nrunsc version release-20240729.0 4.3.1")
	f.Fuzz(func(t *testing.T, text string) {
		_, written := parseRelease(text)
		if owned, free := countRanges(text, "me"); free < 100000 || owned > 0 && !strings.Contains(text, "me:") || !strings.Contains(text, written) {
			t.Errorf("%d %d %q", owned, free, written)
		}
		if date := runsc.ParseRelease(text); date != 0 && date/1000000 != 20 {
			t.Errorf("date %d", date)
		}
	})
}
