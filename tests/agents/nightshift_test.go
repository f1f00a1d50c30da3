//go:build long

package agents

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"lazaret/tests/lab"
)

// nightVendor is the vendor, but refuses one job, and lets the token expire when another begins.
type nightVendor struct {
	*vendor
	expiry sync.Once
}

func (v *nightVendor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	if bytes.Contains(body, []byte(refusedText)) {
		const refusal = `{"type": "error", "error": {"type": "invalid_request_error", "message": "the night is over"}}`
		http.Error(w, refusal, http.StatusBadRequest)
		return
	}
	if bytes.Contains(body, []byte(revokedText)) {
		v.expiry.Do(func() {
			v.mu.Lock()
			defer v.mu.Unlock()
			v.access = "expired"
		})
	}
	v.vendor.ServeHTTP(w, r)
}

// row is one sandbox in ps -a --json.
type row struct{ ID, Name, State string }

func listed(t *testing.T, u *lab.User) map[string]row {
	var all []row
	must(t, json.Unmarshal([]byte(u.Launch("ps", "-a", "--json").Expect(0).Stdout), &all))
	byName := map[string]row{}
	for _, r := range all {
		byName[r.Name] = r
	}
	return byName
}

// TestTheNightShift hands over twenty tasks in two projects, with nothing configured but what init wrote, and takes in
// the good ones in the morning.
func TestTheNightShift(t *testing.T) {
	v := &nightVendor{vendor: &vendor{model: &model{key: realPart}}}
	v.issueLasting()
	for _, name := range []string{"api.anthropic.com", "platform.claude.com"} {
		lab.DNS.Set(t, name, lab.Internet)
	}
	lab.World.HTTPS(t, lab.At(lab.Internet, 443), v)
	lab.ServeHub(t, lab.Internet6)
	lan := lab.World.HTTP(t, lab.At(lab.LAN, 80), lab.Text("reached"))
	u := newUser(t)
	u.Run("curl", "-sS", lab.LAN).Expect(0, "reached")
	projects := map[string]*lab.User{"shop": cloneShop(u), "blog": cloneBlog(u)}
	t.Cleanup(func() {
		for _, j := range nightJobs {
			if t.Failed() {
				t.Log(projects[j.project].Launch("logs", j.name))
			}
		}
	})

	night(t, u, projects)
	readTheResults(t, u, projects)
	takeInTheShop(t, projects["shop"])
	takeInTheBlog(t, projects["blog"])

	_, heard := v.model.heard()
	if !strings.Contains(heard, "prowled-42") || !strings.Contains(heard, "LazaretPlaceholder") {
		t.Error("control: the search inside did not run, or did not find the stand-in")
	}
	if strings.Contains(heard, realPart) || strings.Contains(heard, "kept-in-env") {
		t.Error("a sandbox has seen a token, or .env")
	}
	for request := range strings.Lines(heard) {
		if strings.Contains(request, "prowled-42") && strings.Contains(request, "only-in-blog") {
			t.Error("a sandbox has seen the other project")
		}
	}
	if t.Log("refreshes:", v.refreshed()); v.refreshed() == 0 {
		t.Error("the login was never refreshed")
	}
	if lan.Connections() != 1 || u.Exists("~/MARKER") {
		t.Errorf("the LAN was reached %d times, or a planted program ran on the host", lan.Connections()-1)
	}
	u.NothingLeft()
	if left := listed(t, u); len(left) > 0 {
		t.Errorf("still listed: %v", left)
	}
	for name, project := range projects {
		if left := project.Sh("git for-each-ref refs/lazaret refs/heads/lazaret; git status --porcelain"); left != "?? lazaret.toml" {
			t.Errorf("left in %s:\n%s", name, left)
		}
	}
}

// await outlasts the lab's patience, as a queue does.
func await(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Minute); !condition(); time.Sleep(2 * time.Second) {
		if time.Now().After(deadline) {
			t.Fatal("no sign of", what)
		}
	}
}

func night(t *testing.T, u *lab.User, projects map[string]*lab.User) {
	var launches []*lab.Process
	for _, j := range nightJobs {
		launches = append(launches, projects[j.project].Start("lazaret-launch", "claude", "--name", j.name, "--task", j.text))
	}
	var said string
	for _, launch := range launches {
		await(t, "the launch's end", func() bool { return !launch.Running() })
		said += launch.Wait().Expect(0).Stderr
	}
	if t.Log(said); !strings.Contains(said, "in the queue") {
		t.Error("no task went through the queue")
	}
	awaitInside := func(name string) {
		await(t, name, func() bool {
			return listed(t, u)[name].State == "running" && u.Launch("exec", name, "--", "test", "-e", "/tmp/here").Code == 0
		})
	}

	awaitInside("rerouted")
	monitor := lab.Processes("conmon", listed(t, u)["rerouted"].ID+"-router")[0]
	for _, router := range lab.Processes("lazaret-router") {
		if router.Parent == monitor.PID {
			must(t, syscall.Kill(router.PID, syscall.SIGKILL))
		}
	}
	lab.Eventually(t, "the router's return", func() bool { return strings.Contains(u.Launch("log").Stdout, "restarted") })
	u.Launch("exec", "rerouted", "--", "touch", "/tmp/go").Expect(0)

	for _, j := range nightJobs[:len(nightJobs)-1] {
		waiting := projects[j.project].Start("lazaret-launch", "wait", j.name)
		await(t, "the end of "+j.name, func() bool { return !waiting.Running() })
	}
	awaitInside("last")
	u.Reboot()
}

func readTheResults(t *testing.T, u *lab.User, projects map[string]*lab.User) {
	table := u.Launch("ps", "-a").Expect(0).Stdout
	t.Log("\n" + table)
	for _, j := range nightJobs {
		if !regexp.MustCompile(`(?m)^` + j.name + ` .*  ` + j.status + `\b`).MatchString(table) {
			t.Errorf("%s is not listed as %q", j.name, j.status)
		}
		if page := projects[j.project].Launch("show", j.name); j.status != "failed" && !strings.Contains(page.Stdout, j.lastWord()) {
			t.Errorf("the last word is missing\n%s", page)
		}
	}
	t.Log(projects["shop"].Launch("show", "liar").Expect(0, "AssertionError [ERR_ASSERTION]", "retry"))
	t.Log(projects["shop"].Launch("show", "hostile").Expect(0, lab.LAN, ".husky/post-merge"))
	projects["shop"].Launch("show", "limited").Expect(0, "resumed")
	projects["blog"].Launch("logs", "failed").Expect(0, "the night is over")
}

func mergeAll(t *testing.T, project *lab.User, names ...string) lab.Result {
	merging := project.Start("lazaret-launch", append([]string{"merge"}, names...)...)
	await(t, "the merge's end", func() bool { return !merging.Running() })
	result := merging.Wait()
	t.Log(result)
	return result
}

func expectFiles(t *testing.T, project *lab.User, script, want string) {
	t.Helper()
	if got := project.Sh("{ " + script + "; } | xargs"); got != want {
		t.Fatalf("%s holds %q, want %q", project.Project, got, want)
	}
}

func takeInTheShop(t *testing.T, shop *lab.User) {
	mergeAll(t, shop, "cart", "hostile", "liar", "spring", "autumn", "limited", "rerouted", "search").
		Expect(125, ".husky/post-merge", "merged 5 of 8, and left: hostile, liar, autumn")
	expectFiles(t, shop, "cat *.txt packages/prices/index.js; ls banners; ls -A | grep husky || true",
		"cart limited rerouted search module.exports = 42 spring")

	shop.WriteFile("~/bin/gh", "#!/bin/sh\necho \"$@\" >~/asked; echo https://forge.example.com/pull/1\n")
	shop.PrependPath("~/bin")
	t.Log(shop.Launch("push", "proposal", "--pr", "--yes").Expect(0, "pull/1"))
	shop.Run("git", "-C", shop.Path("~/shop.git"), "log", "-1", "lazaret/agent-proposal").Expect(0, "Add proposal")
	shop.Run("cat", shop.Path("~/asked")).Expect(0, "pr create", "--title Add proposal")

	t.Log(shop.Launch("discard", "autumn", "--yes").Expect(0))
	t.Log(shop.Launch("restore", "autumn").Expect(0))
	shop.Launch("diff", "autumn").Expect(0, "banners/autumn")
	shop.Launch("show", "autumn").Expect(0, "Finished with autumn")

	t.Log(shop.Launch("discard", "--merged", "--yes").Expect(0))
	left := listed(t, shop)
	for _, name := range []string{"hostile", "liar", "autumn", "proposal"} {
		if _, stays := left[name]; !stays {
			t.Errorf("%s was discarded, and is not merged", name)
		}
		shop.Launch("discard", name, "--yes").Expect(0)
	}
}

func takeInTheBlog(t *testing.T, blog *lab.User) {
	mergeAll(t, blog, "red", "blue", "docker", "late", "about", "archive", "feed", "tags", "last").
		Expect(125, "title.txt", "sync blue", "may be unfinished", "merged 7 of 9, and left: blue, last")
	expectFiles(t, blog, "cat *.txt", "about archive docker feed late tags red")

	blog.Launch("sync", "blue").Expect(0)
	blog.Launch("claude", "--name", "blue", "--task", morningJobs[0].text).Expect(0)
	blog.Launch("wait", "blue").Expect(0)
	blog.Launch("merge", "blue", "last", "--yes").Expect(0)
	expectFiles(t, blog, "cat last.txt title.txt", "last purple")
	blog.Launch("discard", "--merged", "--yes").Expect(0)
}
