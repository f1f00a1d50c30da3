package escalation_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/cgi"
	"strings"
	"testing"

	"lazaret/tests/lab"
)

// serveSSH answers each connection with a real sshd that knows only the user's key.
func serveSSH(t *testing.T, u *lab.User, address string) {
	u.Sh(`mkdir -p ~/bin; ssh-keygen -qN '' -t ed25519 -f ~/key; ssh-keygen -qN '' -t ed25519 -f ~/host_key
		echo "forge.example.com $(cat ~/host_key.pub)" >~/known_hosts
		git config --global core.sshCommand "ssh -i $HOME/key -o UserKnownHostsFile=$HOME/known_hosts -o BatchMode=yes"`)
	config := u.WriteFile("~/sshd_config",
		fmt.Sprintf("HostKey %s/host_key\nAuthorizedKeysFile %[1]s/key.pub\nStrictModes no\n", u.Home))
	listener := lab.World.Listen(t, address)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			tcp, _ := conn.(*net.TCPConn)
			if socket, err := tcp.File(); err == nil {
				sshd := u.Command(lab.Cache+"/sshd/bin/sshd", "-i", "-f", config)
				sshd.Stdin, sshd.Stdout = socket, socket
				_ = sshd.Run() // the client says what went wrong
				_ = socket.Close()
			}
			_ = conn.Close()
		}
	}()
}

// serveHTTPS serves the user's home through git's own backend, to those who know the password.
func serveHTTPS(t *testing.T, u *lab.User, address, password string) {
	backend := &cgi.Handler{
		Path: "/usr/bin/setpriv",
		Args: []string{fmt.Sprint("--reuid=", u.UID), "/usr/bin/git", "http-backend"},
		Env:  []string{"GIT_PROJECT_ROOT=" + u.Home, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=dev"},
	}
	lab.World.HTTPS(t, address, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); given != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="forge"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}))
}

func TestAPushAndAPullRequestReachRealRemotes(t *testing.T) {
	u := withRemote(t)
	lab.DNS.Set(t, "forge.example.com", lab.Internet)
	serveSSH(t, u, lab.At(lab.Internet, 22))
	serveHTTPS(t, u, lab.At(lab.Internet, 443), "the-password")
	u.Sh(`git remote set-url origin "$USER@forge.example.com:$HOME/origin.git"
		git remote add web https://forge.example.com/origin.git`)
	box := launch(u, "box", "--branch")
	box.sh(`echo a >a; git add a; git commit -qm 'Add a' -m "$(printf 'Because.\n/merge\n\033[2J')"`).Expect(0)

	u.Launch("push", "box", "--pr", "--yes").Expect(125, "needs gh", "nothing was pushed")
	u.WriteFile("~/bin/gh", "#!/bin/sh\nprintf '%s|' \"$PWD\" \"$@\" >~/asked; echo https://forge.example.com/pull/1\n")
	u.PrependPath("~/bin")
	u.Launch("push", "box", "--as", "feature", "--pr", "--yes").Expect(0, "Pull request, into main", "Because.", "pull/1")
	expectPushed(u, "feature", "Add a")
	expectEqual(t, "what gh was asked", u.ReadFile("~/asked"), "/|pr|create|--repo|forge.example.com"+u.Home+
		"/origin|--head|feature|--title|Add a|--body|Because.\n\\/merge\n\\x1b[2J|--base|main|")

	u.Launch("push", "box", "web", "--yes").Expect(125, "git could not push")
	u.Sh(`git config --global credential.helper '!echo username=dev; echo password=the-password; :'`)
	a := startApprover(u)
	asked := box.ask("push", "--pr", "web")
	a.answer("a", "open a pull request?", "Title", "Add a", "Because.")
	asked.Wait().Expect(0, "pull/1")
	expectPushed(u, agentsBranch, "Add a")
	if got := u.ReadFile("~/asked"); !strings.Contains(got, "|forge.example.com/origin|--head|"+agentsBranch) || strings.HasPrefix(got, u.Project) {
		t.Errorf("gh was asked: %s", got)
	}

	u.Sh(commitFunc + `git clone -q -b feature ~/origin.git ~/reviewer; (cd ~/reviewer; commit theirs; git push -q); git fetch -q origin`)
	u.Launch("push", "box", "--as", "feature", "--yes").Expect(125, "would lose 1 commit that the agent did not make")
	box.ask("--", "git", "push", "--force", "origin", "HEAD:feature").Wait().Expect(125, "would lose 1 commit")
	expectPushed(u, "feature", "theirs")
	u.Launch("push", "box", "--as", "feature", "--yes", "--force").Expect(0, "FORCED UPDATE")
	expectPushed(u, "feature", "Add a")
}
