package faults

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"lazaret/tests/lab"
)

// taskWork makes promises as work does, and also has its service keep each name.
const taskWork = `for step in 1 2 3; do
	id=$ROUND-$step
	curl -s -m 1 http://` + lab.LAN + `
	echo $id > $id && git add $id && git commit -qm $id && echo "committed $(git rev-parse HEAD)."
	curl -fs -m 5 notes:8000/$id && echo "served $id."
	echo working
done`

// noteServer makes a file for each name that it is asked for, and lists them all.
const noteServer = `
import http.server, os
class Notes(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        open("/srv/" + (self.path[1:] or "listed"), "w").close()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"" if self.path[1:] else " ".join(os.listdir("/srv") + [""]).encode())
http.server.HTTPServer(("127.0.0.1", 8000), Notes).serve_forever()
`

// TestFaultsInTasks strikes a task that has a service, and then its discard and restore, the merge of its
// work, and an undo.
func TestFaultsInTasks(t *testing.T) {
	faults := slices.DeleteFunc(slices.Clone(faults), func(f fault) bool {
		return slices.Contains([]string{"launcher", "approver", "fuse-overlayfs", "full disk"}, f.name)
	})
	w := newWorld(t, lab.Podman4, "fuse")
	w.random = rand.New(rand.NewPCG(uint64(setting("LAZARET_FAULT_SEED", 1)), 2))
	w.WriteFile("lazaret.toml", fmt.Sprintf("[project.services.notes]\nimage = %q\ncommand = ['python3', '-c', '''%s''']\n",
		lab.BaseImage, noteServer))
	w.Sh("git add lazaret.toml; git commit -qm services; lazaret-launch trust --yes")
	// A round here costs several of TestFaults.
	for round := range max(len(faults), setting("LAZARET_FAULT_ROUNDS", 0)/4) {
		w.strikeTask(round, faults[round%len(faults)])
		w.strikeDiscard()
		w.strikeMerge()
		w.strikeUndo(round)
		w.NothingLeft()
	}
	if len(w.commits) == 0 || len(w.saved) == 0 || w.lan.Connections() != 1 {
		t.Errorf("%d commits, %d notes, %d connections to the LAN", len(w.commits), len(w.saved), w.lan.Connections()-1)
	}
	w.strikePurge()
}

func (w *world) pause(most int) { time.Sleep(time.Duration(w.random.IntN(most)) * time.Millisecond) }

func (w *world) strikeTask(round int, f fault) {
	w.T.Logf("round %d: %s", round, f.name)
	w.Launch("shell", "--name", "task", "-e", fmt.Sprint("ROUND=round", round), "--task", taskWork).Expect(0)
	follower := w.Start("lazaret-launch", "logs", "-f", "task", "--tail", "0")
	w.pause(400)
	seen := follower.Stdout()
	f.strike(w, nil)
	w.Launch("wait", "task")
	follower.Wait()

	logged := w.Launch("logs", "task").Expect(0).Stdout
	if !strings.Contains(logged, strings.TrimSpace(seen)) {
		w.T.Fatalf("output that was shown is lost:\n%s\nthe log has:\n%s", seen, logged)
	}
	w.commits, w.saved = nil, nil
	for _, promise := range regexp.MustCompile(`(served|committed) ([\w-]+)\.`).FindAllStringSubmatch(logged, -1) {
		if promise[1] == "served" {
			w.saved = append(w.saved, promise[2]+" ")
		} else {
			w.commits = append(w.commits, promise[2])
		}
	}
	// As a user would, take back a commit that was cut off half way.
	w.Launch("shell", "--name", "task", "--branch", "--", "sh", "-ec", "git reset -q --hard; git clean -qf; curl -fs notes:8000/").
		Expect(0, w.saved...)
}

// kill ends a verb at a random moment, and runs another, which must mend what that left.
func (w *world) kill(most int, args ...string) {
	verb := w.Start("lazaret-launch", args...)
	w.pause(most)
	_ = verb.Cmd.Process.Kill()
	verb.Wait()
	w.Launch("ps").Expect(0)
}

// strikeDiscard leaves the task as it was. After each kill it is wholly there, or wholly set aside.
func (w *world) strikeDiscard() {
	const describe = `git for-each-ref | grep -v refs/lazaret-discarded/; cd "$XDG_STATE_HOME"
		ls -d data/lazaret/.work/*/task data/lazaret/.own/*/task lazaret/outcomes/task.* 2>/dev/null || true`
	whole := w.Sh(describe)
	isThere := func(verb string) bool {
		now, listed := w.Sh(describe), w.Launch("restore").Expect(0).Stdout
		if there := now == whole; there == strings.Contains(listed, "task") || !there && strings.Contains(now, "task") {
			w.T.Fatalf("a killed %s left:\n%s\nof:\n%s\nand restore lists:\n%s", verb, now, whole, listed)
		}
		return now == whole
	}
	if w.kill(100, "discard", "task", "--yes"); isThere("discard") {
		w.Launch("discard", "task", "--yes").Expect(0)
	}
	if w.kill(100, "restore", "task"); !isThere("restore") {
		w.Launch("restore", "task").Expect(0)
	}
	if !isThere("restore") {
		w.T.Fatal("the task did not come back")
	}
}

// strikePurge ends with nothing of the task, wherever the kill comes.
func (w *world) strikePurge() {
	w.kill(100, "discard", "task", "--yes", "--purge")
	w.Launch("discard", "task", "--yes", "--purge") // which fails if the first was in time
	const look = "git for-each-ref | grep 'task\\|discarded'; find $XDG_STATE_HOME -name task -o -path '*discarded/*'; true"
	if left := w.Sh("set +e; " + look); left != "" {
		w.T.Fatalf("a killed purge left:\n%s", left)
	}
}

func (w *world) strikeMerge() {
	w.kill(120, "merge", "task", "--yes")
	if torn := w.Sh("git status --porcelain; find .git -name '*.lock'"); torn != "" {
		w.T.Fatalf("a killed merge left:\n%s", torn)
	}
	w.Launch("merge", "task", "--yes").Expect(0)
	merged := w.Sh("git rev-list HEAD")
	for _, commit := range w.commits {
		if !strings.Contains(merged, commit) {
			w.T.Fatalf("commit %s was not merged", commit)
		}
	}
}

func (w *world) strikeUndo(round int) {
	const describe = "cat draft-* | sort | uniq -c"
	w.Sh(fmt.Sprintf("for n in $(seq 40); do echo mine-%d > draft-$n; done", round))
	before := w.Sh(describe)
	w.Launch("shell", "--no-project-config", "--", "sh", "-c", "for file in draft-*; do echo theirs > $file; done").Expect(0)
	after := w.Sh(describe)
	w.kill(60, "undo", "shell", "--yes")
	if w.Sh(describe) == after {
		w.Launch("undo", "shell", "--yes").Expect(0)
	}
	if got := w.Sh(describe + "; rm draft-*"); got != before {
		w.T.Fatalf("the undo left:\n%s", got)
	}
}
