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
func (p *parser) download(s *stage, x *expander, c copying, source string) step {
	p.Commands = append(p.Commands, "ADD "+source)
	address, err := url.Parse(source)
	if err != nil || !strings.HasPrefix(source, "https://") && !strings.HasPrefix(source, "http://") {
		x.fail(fail.New("ADD cannot fetch "+quoted(source),
			"give its https address: a build has none of your ssh keys"))
		return c
	}
	if strings.HasSuffix(path.Clean(address.Path), ".git") {
		return p.clone(s, c, address)
	}
	address.Fragment = ""
	if !c.hasNewerFlags() && !c.unpackDownload {
		c.Sources, c.Unpack = []string{address.String()}, true // an ADD, though Podman unpacks no download
		return c
	}
	name := cmp.Or(path.Join("/", path.Base(address.Path))[1:], "__unnamed__")
	fetch := buildstep.Copy{Sources: []string{address.String()}, To: path.Join(made, name), Unpack: true}
	c.from = p.helper(origin{}, copying{Copy: fetch})
	c.Sources, c.Unpack = []string{made + "/*"}, false
	if !c.unpackDownload {
		return c
	}
	const archive = "/lazaret-archive"
	checking := copying{written: c.written, from: c.from}
	checking.Copy = buildstep.Copy{Sources: c.Sources, To: archive, Checksum: c.Checksum}
	unpacking := &running{command: []string{"/bin/sh", "-ec", `mkdir "$0"; tar -C "$0" -xf "$1"`, made, archive}}
	unpacking.Name = "unpacking " + name
	return p.takeFrom(s, c, made, checking, unpacking)
}

// made is where a helping stage leaves its files.
const made = "/lazaret-made"

// cloneScript takes an address, a ref, the start of the commit's id, and whether .git stays.
const cloneScript = `command -v git >/dev/null ||
	{ echo "ADD of a repository needs git in the stage's base image"; exit 1; }
git init -q ` + made + `; cd ` + made + `; git remote add -- origin "$0"
git fetch -q --depth=1 -- origin "$1"; git checkout -q FETCH_HEAD
case $(git rev-parse HEAD) in "$2"*) ;; *) echo "the commit is not the one that --checksum names"; exit 1 ;; esac
git submodule update -q --init --recursive --depth=1
[ "$3" = true ] || find . -name .git -prune -exec rm -rf {} +`

// clone fetches a repository in a step. Podman would run the host's git, with the user's credentials.
func (p *parser) clone(s *stage, c copying, address *url.URL) step {
	ref, folder, _ := strings.Cut(address.Fragment, ":")
	query := address.Query()
	ref = cmp.Or(ref, query.Get("ref"), query.Get("branch"), query.Get("tag"), "HEAD")
	address.Fragment, address.RawQuery = "", ""
	cloning := &running{command: []string{
		"/bin/sh", "-ec", cloneScript, address.String(), ref,
		cmp.Or(c.Checksum, query.Get("checksum"), query.Get("commit")), strconv.FormatBool(c.keepGit),
	}}
	cloning.Name = c.written
	return p.takeFrom(s, c, path.Join(made, path.Join("/", cmp.Or(folder, query.Get("subdir")))), cloning)
}

// takeFrom has c copy a folder that steps make as root, on the image that s began with.
func (p *parser) takeFrom(s *stage, c copying, folder string, steps ...step) copying {
	c.from = p.helper(origin{image: s.image}, append([]step{plain("USER 0:0")}, steps...)...)
	c.Sources, c.Checksum, c.Unpack = []string{folder}, "", false
	return c
}

// helper adds a stage that prepares the files for a COPY.
func (p *parser) helper(from origin, steps ...step) *origin {
	s := &stage{from: from, steps: steps}
	p.stages = append(p.stages, s)
	return &origin{stage: s}
}
