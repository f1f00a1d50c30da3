package push

import (
	"net/url"
	"strings"
)

// PullRequest is one that is to be opened for a branch which has been pushed.
type PullRequest struct {
	Title string `json:"title"`
	Body  string `json:"body"`
	Base  string `json:"base"` // "" for the repository's default branch
}

// Command returns the command line of gh or glab that opens the request. It needs no repository around it.
// address is the remote's, without a login.
func (pr PullRequest) Command(address, branch string, isInstalled func(program string) bool) []string {
	host, repository := splitAddress(address)
	isGitLab := strings.Contains(host, "gitlab") ||
		!strings.Contains(host, "github") && !isInstalled("gh") && isInstalled("glab")
	where := strings.TrimPrefix(host+"/"+repository, "/")
	argv := []string{"gh", "pr", "create", "--repo", where, "--head", branch, "--title", pr.Title, "--body", pr.Body}
	baseFlag := "--base"
	if isGitLab {
		baseFlag = "--target-branch"
		argv = []string{
			"glab", "mr", "create", "--yes", "--repo", "https://" + where, "--source-branch", branch,
			"--title", pr.Title, "--description", pr.Body,
		}
	}
	if pr.Base != "" {
		argv = append(argv, baseFlag, pr.Base)
	}
	return argv
}

// splitAddress reads a URL, or git's short form for SSH. The host is that of the forge's web pages.
func splitAddress(address string) (host, repository string) {
	repository = address
	if u, err := url.Parse(address); err == nil && u.Host != "" {
		if host, repository = u.Hostname(), u.Path; strings.HasPrefix(u.Scheme, "http") {
			host = u.Host
		}
	} else if before, after, found := strings.Cut(address, ":"); found && !strings.Contains(before, "/") {
		host, repository = before[strings.LastIndexByte(before, '@')+1:], after
	}
	if host == "ssh.github.com" || host == "altssh.gitlab.com" { // SSH on port 443
		_, host, _ = strings.Cut(host, ".")
	}
	return host, strings.TrimSuffix(strings.Trim(repository, "/"), ".git")
}
