package hostgit

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Git's own commands stand in for a git that has been taken over. The control is the same git without its fence.
func TestConfinedGitCannotReadTheHomeConnectExecuteOrWriteElsewhere(t *testing.T) {
	t.Parallel()
	u, r := openNew(t, "")
	outside := filepath.Dir(u.Project)
	must(t, os.WriteFile(outside+"/key", []byte("secret"), 0o600))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = conn.Read(make([]byte, 4096))
			_, _ = conn.Write([]byte("0000"))
			_, _ = conn.Read(make([]byte, 4096))
			_ = conn.Close()
		}
	}()

	confined := r.Online().Set("alias.other=!true", "protocol.version=0")
	free := confined
	free.fence = nil
	for action, args := range map[string][]string{
		"read":         {"hash-object", outside + "/key"},
		"connect":      {"ls-remote", "git://" + listener.Addr().String() + "/x"},
		"execute":      {"other"},
		"write":        {"diff-tree", "--output=" + outside + "/written", "HEAD"},
		"plant a hook": {"diff-tree", "--output=" + r.GitDir + "/hooks/planted", "HEAD"},
	} {
		if _, err := confined.Run(t.Context(), args...); err == nil {
			t.Errorf("a confined git can %s", action)
		}
		if _, err := free.Run(t.Context(), args...); err != nil {
			t.Errorf("the control cannot %s: %v", action, err)
		}
	}
	if name, err := r.Line(t.Context(), "var", "GIT_AUTHOR_IDENT"); err != nil || !strings.Contains(name, u.Sh("git config user.email")) {
		t.Errorf("it lost the user's identity: %q, %v", name, err)
	}
}

func TestOnlyASharedRepositorysGitChangesModes(t *testing.T) {
	t.Parallel()
	u, r := openNew(t, "git config core.sharedRepository 0660")
	id, err := r.Input("shared").Line(t.Context(), "hash-object", "-w", "--stdin")
	must(t, err)
	if mode := u.Sh("stat -c %a .git/objects/" + id[:2] + "/" + id[2:]); mode != "440" {
		t.Errorf("the object's mode is %s", mode)
	}
	r.fence.isShared = false
	if _, err := r.Input("other").Line(t.Context(), "hash-object", "-w", "--stdin"); err == nil {
		t.Error("it changed a mode by path")
	}
}
