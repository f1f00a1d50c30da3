package dockerfile

import (
	"cmp"
	"net/url"
	"path"
	"strconv"
	"strings"

	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/buildstep"
)

// download reads the ADD of an address. Podman makes a plain download behind the build's router.
func (p *parser) download(s *stage, x *expander, c copying, flags copyFlags, source string) step {
	p.Commands = append(p.Commands, "ADD "+source)
	address, err := url.Parse(source)
	if err != nil || !strings.HasPrefix(source, "https://") && !strings.HasPrefix(source, "http://") {
		x.fail(fail.New("ADD cannot fetch "+quoted(source),
			"give its https address: a build has none of your ssh keys"))
		return c
	}
	if strings.HasSuffix(path.Clean(address.Path), ".git") {
		return p.clone(s, c, flags, address)
	}
	address.Fragment = ""
	fetch := c
	fetch.name, fetch.sources = "ADD", []string{address.String()}
	if flags.checksum == "" && flags.unpack != "true" && !flags.hasSymbolicMode() {
		return fetch
	}
	pick := buildstep.Pick{Checksum: flags.checksum}
	if flags.hasSymbolicMode() {
		pick.Chmod = flags.chmod
	}
	name := cmp.Or(path.Join("/", path.Base(address.Path))[1:], "__unnamed__")
	c = p.checked(c, copying{name: "ADD", sources: fetch.sources}, name, pick)
	if flags.unpack != "true" {
		return c
	}
	unpacking := &running{command: []string{"/bin/sh", "-ec", `mkdir /out; tar -C /out -xf "/in/$0"`, name}}
	unpacking.Mounts = []buildstep.Mount{{Type: buildstep.Bind, Target: buildstep.In}}
	unpacking.bind(&unpacking.Mounts[0], c.from, buildstep.Out)
	c.from, c.sources = p.withTools(s, unpacking), []string{buildstep.Out}
	return c
}

// cloneScript takes an address, a ref, the start of the commit's id, and whether .git stays.
const cloneScript = `command -v git >/dev/null ||
	{ echo "ADD of a repository needs git in the stage's base image"; exit 1; }
git init -q /out; cd /out; git remote add -- origin "$0"
git fetch -q --depth=1 -- origin "$1"; git checkout -q FETCH_HEAD
case $(git rev-parse HEAD) in "$2"*) ;; *) echo "the commit is not the one that --checksum names"; exit 1 ;; esac
git submodule update -q --init --recursive --depth=1
[ "$3" = true ] || find . -name .git -prune -exec rm -rf {} +`

// clone fetches a repository in a step. Podman would run the host's git, with the user's credentials.
func (p *parser) clone(s *stage, c copying, flags copyFlags, address *url.URL) step {
	ref, folder, _ := strings.Cut(address.Fragment, ":")
	query := address.Query()
	ref = cmp.Or(ref, query.Get("ref"), query.Get("branch"), query.Get("tag"), "HEAD")
	address.Fragment, address.RawQuery = "", ""
	cloning := &running{command: []string{
		"/bin/sh", "-ec", cloneScript, address.String(), ref,
		cmp.Or(flags.checksum, query.Get("checksum"), query.Get("commit")), strconv.FormatBool(flags.keepGit),
	}}
	c.from = p.withTools(s, cloning)
	c.sources = []string{path.Join(buildstep.Out, path.Join("/", cmp.Or(folder, query.Get("subdir"))))}
	return c
}

// withTools runs a step as root, on the image that s began with.
func (p *parser) withTools(s *stage, r *running) *origin {
	return p.helper(origin{image: s.image}, plain("USER 0:0"), r)
}
