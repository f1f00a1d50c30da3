package hidden

import (
	"os"
	"slices"
	"strings"
	"testing"

	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/workspace/filetree"
	"lazaret/lazaret-launch/internal/workspace/gittest"
	"lazaret/lazaret-launch/internal/workspace/identity"
)

func TestMain(m *testing.M) { gittest.Isolate(m) }

type user struct {
	*gittest.User
	plan plan.Plan
}

func newUser(t *testing.T, script string, patterns ...string) *user {
	t.Parallel()
	u := &user{User: gittest.NewUser(t, script)}
	u.plan = plan.Plan{Project: u.Project, DataRoot: u.DataRoot, Profile: "box", Hide: patterns}
	_, err := identity.Of(u.DataRoot, u.Project)
	gittest.Must(t, err)
	return u
}

// launch expects these names to be hidden: what the patterns pick, a bar, and the likely secrets.
func (u *user) launch(want string) *Set {
	u.Helper()
	tracked := strings.Fields(u.Sh("git ls-files"))
	set, err := Find(u.plan, func(name string) bool { return slices.Contains(tracked, name) })
	gittest.Must(u, err)
	gittest.Must(u, set.Remember("a"))
	picked, likely := set.Names()
	if got := strings.Join(slices.Concat(picked, []string{"|"}, likely), " "); got != want {
		u.Fatalf("hidden: %s\nwant:   %s", got, want)
	}
	return set
}

func TestEveryNameOfAHiddenFileIsHidden(t *testing.T) {
	u := newUser(t, `mkdir conf keys tests ../volume .env.d; echo K | tee conf/dev keys/k .env.local tests/.env >/dev/null
		git add tests; ln -s conf/dev .env; ln keys/k spare; ln .env.local twin; ln twin ../volume/far
		ln -s first.txt .env.tracked`, "keys/")
	u.plan.Volumes = []plan.Mount{{Source: u.Sh("cd ../volume; pwd -P")}}
	set := u.launch("keys spare | .env.local conf/dev twin")
	if !slices.Contains(set.Paths(), u.plan.Volumes[0].Source+"/far") || set.Covers(u.Project+"/conf", true) {
		t.Fatal(set.Paths())
	}
	u.plan.Hide, u.plan.Reveal, u.plan.Copy = nil, []string{".env"}, []string{".env.local", "conf"}
	u.launch("|")
}

func TestNoChangeToTheTreeUncoversAFile(t *testing.T) {
	u := newUser(t, "mkdir -p api/logs conf a; echo K | tee api/logs/.env conf/dev a/key; ln -s conf/dev .env", "/a/key")
	const all = "a/key | api/logs/.env conf/dev"
	u.launch(all)
	u.Sh("rm .env; mkdir api/objects api/refs; touch api/HEAD; : >.gitignore; cp conf/dev new; mv new conf/dev")
	u.launch(all)
	u.Sh("mv a b; mkdir node_modules; mv api node_modules")
	u.plan.Hide = nil // another profile's launch forgets nothing
	u.launch("| conf/dev node_modules/api/logs/.env")
	u.plan.Hide = []string{"/a/key"}
	u.launch("b/key | conf/dev node_modules/api/logs/.env")
}

func TestASandboxsOwnFileStaysReadableUntilItIsEdited(t *testing.T) {
	u := newUser(t, "")
	set := u.launch("|")
	u.Sh("echo PORT=1 >.env")
	tree, err := filetree.Open(u.Project)
	gittest.Must(t, err)
	defer tree.Close()
	gittest.Must(t, set.RememberOwn(tree, []string{".env"}))
	u.launch("|")
	u.Sh("echo KEY=1 >>.env")
	u.launch("| .env")
}

func TestADamagedRecordRefusesTheLaunch(t *testing.T) {
	u := newUser(t, "touch .env")
	file := u.launch("| .env").store + "/" + recordName
	gittest.Must(t, os.Truncate(file, 5))
	if _, err := Find(u.plan, nil); err == nil || !strings.Contains(err.Error(), file) {
		t.Fatal(err)
	}
}
