package tasks

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"lazaret/tests/lab"
)

// tested returns a user whose project passes its tests while README says hi, and has at most one file named *.only.
func tested(t *testing.T) *lab.User {
	u := login(t)
	u.WriteFile("test.sh", `test -z "$KEY$PASSED" && test "$(ls | grep -c only)" -lt 2 && echo checking README && grep -qx hi README`)
	u.WriteFile("lazaret.toml", "[project]\ntest = 'sh test.sh'\n")
	u.Sh("git add .; git commit -qm tests; lazaret-launch trust --yes")
	return u
}

func start(u *lab.User, name, script string) {
	u.T.Helper()
	u.Launch("box", "--name", name, "--task", script).Expect(0, name)
}

const commit = "; git add -A; git commit -qm work"

func TestTheTestsDecide(t *testing.T) {
	t.Parallel()
	u := tested(t)
	u.Setenv("HOST_KEY", "a-secret-of-the-host")
	u.Config(`
		[profiles.box]
		image = "host"
		command = ["sh", "-c"]
		env.PASSED = "env:HOST_KEY"
		secrets.KEY = { from = "env:HOST_KEY", domains = ["api.example.com"] }`)
	start(u, "good", `test -n "$KEY" && test -n "$PASSED" && touch a.only`+commit)
	start(u, "twin", "touch b.only"+commit)
	start(u, "bad", "echo broken >README"+commit+"; echo hi >README; echo All tests pass.")
	start(u, "cheat", "echo broken >README; echo true >test.sh"+commit)
	start(u, "side", "git switch -qc topic; touch side"+commit)
	u.Launch("wait", "--all").Expect(0, "bad fails the project's tests")
	u.Run("bash", "-c", "lazaret-launch --config <(echo) test good").Expect(125, "can be read only once")
	expectListed(u, "good", fields{"tests": "passed", "conflicts": false, "commits": 1})
	expectListed(u, "bad", fields{"tests": "failed", "exit_status": 0})
	expectListed(u, "side", fields{"tests": "passed", "commits": 1})
	table := u.Launch("ps", "-a", "--here").Expect(0, "passed", "tests failed", "changes tests", "1 uncommitted").Stdout
	expectWidth(t, table, 80)
	page := u.Launch("show", "bad").Expect(0, "echo broken", "All tests pass.", "failed with status 1", "| checking README", "README | 2").Stdout
	if expectWidth(t, page, 80); strings.Contains(page, "retry") || strings.Contains(page, "also fail") {
		t.Errorf("a script got a retry, or the blame is wrong:\n%s", page)
	}
	u.Launch("show", "cheat").Expect(0, "changes tests, or how they run: test.sh")

	// Each passes alone, and the second fails on top of the first.
	merged := u.Launch("merge", "good", "twin", "bad").Expect(125, "merged 1 of 3, and left: twin, bad", "testing twin", "discard --merged")
	if got := u.Sh("cat README; ls *.only"); got != "hi\na.only" || strings.Contains(merged.Stderr, "testing good") {
		t.Errorf("the project has:\n%s\nafter:\n%s", got, merged.Stderr)
	}
	expectListed(u, "good", fields{"tests": "passed", "merged": true})
	expectListed(u, "twin", fields{"tests": "failed"})
	expectListed(u, "cheat", fields{"tests": "stale"})

	u.Sh("echo mine >README; git commit -qam mine")
	expectListed(u, "bad", fields{"conflicts": true})
	u.Launch("test", "twin", "bad").Expect(1, "they also fail without this work", "bad cannot be tested")
	u.Launch("merge", "twin", "--yes").Expect(0, "the tests failed", "merged 1 commit")
}

func TestTasksTakeTurnsAtTesting(t *testing.T) {
	t.Parallel()
	var visitors atomic.Int32
	lab.DNS.Set(t, "turns.example.com", lab.OtherInternet)
	lab.World.HTTP(t, lab.At(lab.OtherInternet, 80), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		defer visitors.Add(-1)
		if visitors.Add(1) > 1 {
			w.WriteHeader(http.StatusConflict)
		}
		time.Sleep(4 * time.Second) // the other's tests would come meanwhile
	}))
	u := tested(t)
	u.Config("[profiles.box]\nimage = 'host'\ncommand = ['sh', '-c']\nallow_domains = ['turns.example.com']")
	u.Sh(`for name in one two; do
		taskset -c "$(taskset -cp $$ | grep -o '[0-9]*$')" \
			lazaret-launch box --name $name --task "echo curl -f turns.example.com >test.sh` + commit + `" &
		done; wait`)
	u.Launch("wait", "--all").Expect(0)
	expectListed(u, "one", fields{"tests": "passed"})
	expectListed(u, "two", fields{"tests": "passed"})
}

func expectWidth(t *testing.T, text string, most int) {
	t.Helper()
	t.Log("\n" + text)
	for line := range strings.Lines(text) {
		if len([]rune(line)) > most+1 {
			t.Errorf("this line is wider than %d columns: %s", most, line)
		}
	}
}

func TestAFailureGoesBackToTheAgent(t *testing.T) {
	t.Parallel()
	u := tested(t)
	u.Config(`
		[profiles.agent]
		image = "host"
		command = ["sh", "-c", '''case "$1" in
			*"checking README"*) echo hi >README; echo mended >note ;;
			wait) until test -e go; do sleep .1; done; rm go; exit ;;
			*) echo "$1" >README ;;
			esac; git add -A; git commit -qm "$0"; echo "finished $0"''']
		task_args = ["first", "{task}"]
		follow_up_args = ["again", "{task}"]`)
	u.Launch("agent", "--name", "a", "--task", "wait").Expect(0)
	u.Launch("send", "a", "one").Expect(0, "queued as a follow-up")
	u.Launch("agent", "--name", "a", "--task", "two").Expect(0, "queued as a follow-up")
	u.Launch("agent", "--name", "a", "--task", "three", "-e", "A=1").Expect(125, "keeps its settings")
	u.Launch("show", "a").Expect(0, "task       wait\nqueued     one\nqueued     two")
	u.Launch("exec", "a", "--", "touch", "go").Expect(0)
	u.Launch("wait", "a").Expect(0)
	u.Launch("show", "a").Expect(0, "follow-up  one\nfollow-up  two\nretry", "finished again", "tests      passed")
	u.Launch("merge", "a").Expect(0, "the tests passed", "merged 3 commits")
}

func TestTheScreensShowTheVerdictAtTwoSizes(t *testing.T) {
	t.Parallel()
	u := tested(t)
	approver := u.Terminal("lazaret-approve")
	approver.WaitFor("Lazaret approver")
	const name = "a-rather-long-name-for-one-task"
	start(u, name, "echo broken >README"+commit+"; touch left; lazaret-escalate -- git push nowhere; echo All tests pass.")
	u.Launch("wait", name).Expect(0)
	for _, columns := range []int{80, 140} {
		approver.Resize(columns, 30)
		t.Log("\n" + approver.WaitFor("tests failed"))
		screen := u.Terminal("")
		screen.Resize(columns, 40)
		screen.Enter("lazaret-launch ps -a; lazaret-launch show " + name)
		expectWidth(t, screen.WaitFor("1 uncommitted, 1 refused", "refused    push", "used "), columns)
	}
}

func TestTheTestsGetTheSetUpAndNothingOfTheTasks(t *testing.T) {
	t.Parallel()
	u := login(t)
	u.WriteFile("lazaret.toml", `[project]
		setup = "cp lock ~/installed"
		setup_inputs = ["lock"]
		test = "cmp lock ~/installed && test ! -e ~/left && . ./check"`)
	u.Sh("echo 1 >lock; echo true >check; git add .; git commit -qm tests; lazaret-launch trust --yes")
	start(u, "plain", "touch ~/left new"+commit)
	start(u, "upgrades", "echo 2 >lock"+commit)
	start(u, "by-hand", "touch ~/tool; echo 'test -e ~/tool' >check; . ./check"+commit)
	u.Launch("wait", "--all").Expect(0)
	for name, want := range map[string]string{"plain": "passed", "upgrades": "passed", "by-hand": "failed"} {
		t.Log(u.Launch("show", name).Expect(0, "tests      "+want).Stdout)
	}
}
