package push

import (
	"strings"
	"testing"
)

func TestAPullRequestNamesItsRepository(t *testing.T) {
	const gh, glab = "gh pr create --repo ", "glab mr create --yes --repo https://"
	for _, c := range []struct{ address, installed, want string }{
		{"git@github.com:a/b.git", "glab", gh + "github.com/a/b --head x --title T --body B --base main"},
		{"ssh://git@ssh.github.com:443/a/b", "gh", gh + "github.com/a/b "},
		{"https://code.example:8443/a/b.git/", "gh glab", gh + "code.example:8443/a/b "},
		{"ssh://git@code.example:2222/a/b/c.git", "glab", glab + "code.example/a/b/c "},
		{"https://gitlab.com/a/b", "gh", glab + "gitlab.com/a/b --source-branch x --title T --description B --target-branch main"},
	} {
		isInstalled := func(program string) bool { return strings.Contains(c.installed+" ", program+" ") }
		argv := PullRequest{Title: "T", Body: "B", Base: "main"}.Command(c.address, "x", isInstalled)
		if got := strings.Join(argv, " "); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: %s", c.address, got)
		}
	}
}
