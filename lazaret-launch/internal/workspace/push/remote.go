package push

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/state/dirs"
	"lazaret/internal/state/trust"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/lazaret-launch/internal/workspace/shadow"
	"lazaret/policy/gitconfig"
	"lazaret/policy/subpath"
)

// remote is one that the user has configured.
type remote struct {
	name      string
	addresses []string // without logins
	settings  []string // make a relative address work from outside the work tree
}

func findRemote(ctx context.Context, d dirs.Dirs, host *hostgit.Repo, wanted string) (remote, error) {
	config, err := host.ReadConfig(ctx)
	if err != nil {
		return remote{}, err
	}
	r, err := chooseRemote(config, shadow.Display(host.Branch), wanted)
	if err != nil {
		return r, err
	}
	urls, err := host.Line(ctx, "remote", "get-url", "--push", "--all", "--", r.name)
	if err != nil {
		return r, err
	}
	writable := trust.Writable(d.State)
	for url := range strings.SplitSeq(urls, "\n") {
		if dir, local := localPath(url, host.Top); local {
			// A push there would run that repository's hooks and config.
			resolved, _ := filepath.EvalSymlinks(dir)
			if subpath.Within(dir, host.Top) || subpath.Within(resolved, host.Top) ||
				writable.Covers(dir) || writable.Covers(resolved) {
				return r, fail.New("the remote "+r.name+" is a folder that a sandbox can write",
					"choose a remote that lies elsewhere")
			}
			if !filepath.IsAbs(url) && !strings.Contains(url, "://") {
				r.settings, url = append(r.settings, "url."+dir+".insteadOf="+url), dir
			}
		}
		r.addresses = append(r.addresses, gitconfig.WithoutLogin(url))
	}
	return r, nil
}

func chooseRemote(config []gitconfig.Entry, usersBranch, wanted string) (remote, error) {
	var names []string
	for _, e := range config {
		rest, ofRemote := strings.CutPrefix(e.Key, "remote.")
		if name, isURL := strings.CutSuffix(rest, ".url"); ofRemote && isURL && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return remote{}, fail.New("the repository has no remote", "on the host, run: git remote add origin URL")
	}
	candidates := []string{wanted}
	if wanted == "" {
		candidates = []string{
			gitconfig.Last(config, "branch."+usersBranch+".pushremote"),
			gitconfig.Last(config, "remote.pushdefault"),
			gitconfig.Last(config, "branch."+usersBranch+".remote"),
			"origin",
		}
		if len(names) == 1 {
			candidates = names
		}
	}
	for _, name := range candidates {
		if slices.Contains(names, name) {
			return remote{name: name}, nil
		}
	}
	return remote{}, fail.New(escape.Quote(escape.Clip(cmp.Or(wanted, "origin")))+" is not a configured remote",
		"name one of: "+strings.Join(names, ", "))
}

// localPath follows git's rule: an address is a path unless it has a colon before its first slash.
func localPath(url, top string) (string, bool) {
	if rest, ok := strings.CutPrefix(url, "file://"); ok {
		return filepath.Clean(rest), true
	}
	if first, _, _ := strings.Cut(url, "/"); strings.Contains(first, ":") {
		return "", false
	}
	if rest, ok := strings.CutPrefix(url, "~/"); ok {
		return filepath.Join(os.Getenv("HOME"), rest), true
	} else if filepath.IsAbs(url) {
		return filepath.Clean(url), true
	}
	return filepath.Join(top, url), true
}
