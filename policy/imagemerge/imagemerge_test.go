package imagemerge

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"lazaret/policy/layers"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

// status writes a database from entries such as "a=1", "a=1,hold", "a=1,removed" and "a=1,Depends: b".
func status(entries ...string) string {
	var text strings.Builder
	for _, entry := range entries {
		name, rest, _ := strings.Cut(entry, "=")
		name, architecture, foreign := strings.Cut(name, ":")
		if !foreign {
			architecture = "amd64"
		}
		version, extra, _ := strings.Cut(rest, ",")
		state := "install ok installed"
		switch extra {
		case "hold":
			state, extra = "hold ok installed", ""
		case "removed":
			state, extra = "deinstall ok config-files", ""
		case "":
		default:
			extra += "\n"
		}
		fmt.Fprintf(&text, "Package: %s\nStatus: %s\nArchitecture: %s\nVersion: %s\n%sDescription: x\n more\n\n", name, state, architecture, version, extra)
	}
	return text.String()
}

func packageNames(packages []Package) string {
	var all []string
	for _, p := range packages {
		if p.Name != "dpkg" {
			all = append(all, p.Name)
		}
	}
	return strings.Join(all, " ")
}

func TestStatus(t *testing.T) {
	database := func(entries string) string { return status(append(strings.Fields(entries), "dpkg=1")...) }
	for name, c := range map[string]struct{ base, ours, theirs, want, yielded, ahead string }{
		"the image's patch shows":          {"a=1", "a=1", "a=2", "a=2", "a", ""},
		"so does its rollback":             {"a=2", "a=2", "a=1", "a=1", "a", ""},
		"both sides add":                   {"", "a=1", "b=1", "a=1 b=1", "", ""},
		"the image drops one":              {"a=1", "a=1", "", "", "", ""},
		"the image drops an upgraded one":  {"a=1", "a=2", "", "a=2", "", ""},
		"purged stays purged":              {"a=1", "", "a=2", "", "", ""},
		"removed stays removed":            {"a=1", "a=1,removed", "a=2", "a=1,removed", "", ""},
		"tried, removed, then shipped":     {"", "a=1,removed", "a=2", "a=2", "a", ""},
		"the image overtakes":              {"a=1", "a=2", "a=3", "a=3", "a", ""},
		"the image catches up":             {"", "a=2", "a=2", "a=2", "a", ""},
		"the profile is ahead":             {"a=1", "a=3", "a=2", "a=3", "", "a"},
		"a held version of the user's":     {"a=2", "a=1,hold", "a=3", "a=1,hold", "", ""},
		"a hold on files of the image":     {"a=1", "a=1,hold", "a=2", "a=2,hold", "a", ""},
		"a change of architecture":         {"a:all=1", "a:all=1", "a=2", "a=2", "a", ""},
		"a foreign copy is another matter": {"a=1", "a=1 a:i386=1", "a=2", "a=2 a:i386=1", "a", ""},
	} {
		t.Run(name, func(t *testing.T) {
			got := Status(database(c.base), database(c.ours), database(c.theirs))
			if got.Status != database(c.want) || packageNames(got.Yielded) != c.yielded || packageNames(got.Ahead) != c.ahead {
				t.Errorf("%+v", got)
			}
			if again := Status(database(c.base), got.Status, database(c.theirs)); again.Status != got.Status {
				t.Errorf("an interrupted update would end differently:\n%s", again.Status)
			}
		})
	}
}

func TestUnmetDependencies(t *testing.T) {
	image := status("lib=2", "mta=1,Provides: mail (= 5), other")
	for need, met := range map[string]bool{
		"lib": true, "lib:any (>= 2)": true, "lib (>> 2)": false, "lib (<< 3)": true, "lib (<= 1)": false, "lib (= 1)": false,
		"gone": false, "gone | lib": true, "other": true, "mail (>= 5)": true,
	} {
		got := Status("", status("mine=1,Depends: lib, "+need), image).Unmet
		if want := []string{"mine needs " + need}; met && len(got) > 0 || !met && !slices.Equal(got, want) {
			t.Errorf("%s: %q", need, got)
		}
	}
}

func TestTable(t *testing.T) {
	for file, c := range map[string][4]string{
		"/etc/passwd":                  {"a:1\nb:1\nc:1\nd:1\n", "a:1\nb:mine\nd:1\nmine:1", "a:2\nb:2\nc:2\nnew:1\n", "a:2\nb:mine\nnew:1\nmine:1\n"},
		"/var/lib/dpkg/diversions":     {"", "/a\n/a.real\nmine\n/cut-short\n", "/b\n/b.real\nnew\n", "/b\n/b.real\nnew\n/a\n/a.real\nmine\n"},
		"/var/lib/dpkg/statoverride":   {"r r 755 /a b\n", "r r 700 /a b\n", "r r 750 /a b\n", "r r 700 /a b\n"},
		"/var/lib/dpkg/triggers/File":  {"/a old\n", "/a old\n/a mine\n", "/a new\n", "/a new\n/a mine\n"},
		"/var/lib/apt/extended_states": {"", "Package: a\nAuto-Installed: 1\n", "Package: b\n\n", "Package: b\n\nPackage: a\nAuto-Installed: 1\n\n"},
	} {
		if got := Table(file, c[0], c[1], c[2]); got != c[3] {
			t.Errorf("%s: %q", file, got)
		}
	}
}

func TestVersionsCompareAsInDpkg(t *testing.T) {
	version := rapid.StringMatching(`([01]:)?[012][01a~.+]{0,3}(-[01a~]{1,2})?`)
	rapid.Check(t, func(t *rapid.T) {
		a := version.Draw(t, "a")
		b := rapid.OneOf(version, rapid.Just(a+"~"), rapid.Just(a+"0"), rapid.Just(a+"+b")).Draw(t, "b")
		operator := []string{"lt", "eq", "gt"}[CompareVersions(a, b)+1]
		if err := exec.Command("dpkg", "--compare-versions", a, operator, b).Run(); err != nil {
			t.Fatalf("dpkg denies %s %s %s: %v", a, operator, b, err)
		}
	})
}

func FuzzMerge(f *testing.F) {
	f.Add(status("a=1:2-3~x,Depends: b (>= 1) | c:any", "dpkg=1,hold"), status("a=2,Conffiles:\n /etc/a 0123"))
	f.Add("Package: a\n\n\nPackage:\n x\nDepends: (,|(<", "root:x:0\n/a\n/b\n")
	f.Fuzz(func(t *testing.T, ours, theirs string) {
		if CompareVersions(ours, theirs) != -CompareVersions(theirs, ours) {
			t.Error("the order depends on the side")
		}
		Status(theirs, ours, theirs)
		if kept := stanzas(Status("", ours, "").Status); (len(kept) == 0) != (len(stanzas(ours)) == 0) {
			t.Errorf("kept %q", kept)
		}
		for file := range layers.Merged {
			if IsTable(file) && Table(file, ours, ours, theirs) != Table(file, "", "", theirs) {
				t.Errorf("an untouched %s does not follow the image", file)
			}
		}
	})
}
