package hostgit

import (
	"cmp"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"lazaret/internal/bpf/gitbpf"
	"lazaret/internal/confine"
	"lazaret/internal/fail"
	"lazaret/policy/gitconfig"
)

// result says where a command's result belongs.
type result int

const (
	inObjects  result = 1 << iota // the quarantine, if there is one
	inIndex                       // the directory of the index, since git makes a lock file beside it
	inWorkTree                    // only one of Lazaret's own
	inPrefix
	inRefs // the git directory, for packed-refs.lock and HEAD.lock
)

// results lists the commands that may write. Any other can only read.
var results = map[string]result{
	"index-pack":     inObjects,
	"unpack-objects": inObjects,
	"hash-object":    inObjects,
	"mktree":         inObjects,
	"commit-tree":    inObjects,
	"merge-tree":     inObjects | inWorkTree,
	"write-tree":     inObjects | inIndex,
	"update-index":   inObjects | inIndex,
	"read-tree":      inIndex,
	"add":            inIndex,
	"checkout-index": inPrefix,
	"update-ref":     inRefs,
	"symbolic-ref":   inRefs,
}

// systemFiles is what git and its libraries read of the machine.
var systemFiles = []string{
	"/usr", "/lib", "/lib64", "/nix/store", "/gnu/store", "/home/linuxbrew/.linuxbrew", "/dev/urandom",
	"/etc/ld.so.cache", "/etc/localtime", "/etc/gitattributes", "/etc/nsswitch.conf", "/etc/passwd", "/etc/mailname",
}

// fence is what confines the git of one repository.
type fence struct {
	readable    []string
	objects     string
	commonDir   string
	settings    []gitconfig.Entry // the user's global ones
	isPartial   bool
	isShared    bool // between accounts
	isReftable  bool
	hasFilters  bool
	signsMerges bool
}

func (r *Repo) newFence() *fence {
	stores, _ := r.Stores() // a launch refuses such a repository, and git then finds no borrowed object
	home, _ := os.UserHomeDir()
	personal := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "git")
	return &fence{
		readable: slices.Concat(stores, gitconfig.FilesRead(r.Config, r.Top, home),
			[]string{r.CommonDir, r.Objects, r.Path("info/attributes"), personal + "/attributes",
				personal + "/ignore"}),
		objects:     r.Objects,
		commonDir:   r.CommonDir,
		settings:    gitconfig.ForConfined(r.Config),
		isPartial:   r.Partial(),
		isShared:    gitconfig.Last(r.Config, "core.sharedrepository") != "",
		isReftable:  gitconfig.Last(r.Config, "extensions.refstorage") == "reftable",
		hasFilters:  len(gitconfig.FilterNames(r.Config)) > 0,
		signsMerges: gitconfig.True(r.Config, "commit.gpgsign"),
	}
}

// isExempt names the commands that are not confined.
func (g Git) isExempt(args []string) bool {
	switch f := g.fence; {
	case f == nil: // it is in a sandbox, or still looking for the repository
		return true
	case args[0] == "config" || args[0] == "remote": // they read the user's own settings
		return !slices.Contains(args, "--file")
	case args[0] == "read-tree" && slices.Contains(args, "-u"): // a checkout of the user's own commit
		return true
	case args[0] == "checkout-index" && f.hasFilters: // after consent
		return true
	case args[0] == "commit-tree" && f.signsMerges: // after consent too
		return !slices.Contains(args, "--no-gpg-sign")
	default: // it may have to fetch
		return f.isPartial && g.variable("GIT_NO_LAZY_FETCH") == ""
	}
}

// start starts cmd, confined unless it is exempt.
func (g Git) start(cmd *exec.Cmd, args []string) error {
	if g.isExempt(args) {
		return cmd.Start()
	}
	installed, err := g.installed()
	if err != nil {
		return fail.Hint(fmt.Errorf("cannot confine %s: %w", g.program, err), "put a plain git first on PATH")
	}
	cmd.Path = installed.program
	cmd.Env = slices.Concat(cmd.Env, []string{"GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1"},
		gitconfig.Variables(g.fence.settings))
	return g.confinement(installed, args).Start(cmd.Start)
}

func (g Git) confinement(installed installation, args []string) confine.Child {
	gitDir, workTree, index := g.variable("GIT_DIR"), g.variable("GIT_WORK_TREE"), g.variable("GIT_INDEX_FILE")
	objects := cmp.Or(g.variable("GIT_OBJECT_DIRECTORY"), g.fence.objects)
	child := confine.Child{
		Filter: gitbpf.Git, Write: []string{os.DevNull}, Execute: []string{installed.program, installed.loader},
		Read: slices.Concat(systemFiles, installed.libraries, g.fence.readable,
			[]string{gitDir, workTree, index, objects},
			filepath.SplitList(g.variable("GIT_ALTERNATE_OBJECT_DIRECTORIES"))),
	}
	setsModes := g.fence.isShared || g.fence.isReftable && results[args[0]] == inRefs
	if !setsModes {
		child.Refused = gitbpf.KeepModes
	}
	if args[0] == "merge-tree" {
		child.Execute = append(child.Execute, standIns()...)
	}
	var prefix string
	for _, arg := range args {
		if dir, ok := strings.CutPrefix(arg, "--prefix="); ok && os.MkdirAll(dir, 0o777) == nil {
			prefix = dir
		}
	}
	for kind, dirs := range map[result][]string{
		inObjects:  {objects},
		inIndex:    {filepath.Dir(cmp.Or(index, gitDir+"/index"))},
		inWorkTree: {workTree},
		inPrefix:   {prefix},
		inRefs:     {gitDir, g.fence.commonDir},
	} {
		if results[args[0]]&kind != 0 {
			child.Write = append(child.Write, dirs...)
		}
	}
	return child
}

// standIns are the two programs that take the place of every merge driver.
func standIns() []string {
	succeeds, _ := exec.LookPath("true") // without one, the merge fails
	fails, _ := exec.LookPath("false")
	return []string{succeeds, fails}
}

// variable returns the value that git would see.
func (g Git) variable(name string) string {
	for _, entry := range slices.Backward(g.env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// installation is git itself, behind any wrapper on PATH.
type installation struct {
	program, loader string
	libraries       []string
}

func findInstallation(wrapper string, env []string) (installation, error) {
	ask := exec.Command(wrapper, "--exec-path")
	ask.Dir, ask.Env = "/", env
	answer, err := ask.Output()
	if err != nil {
		return installation{}, err
	}
	core := strings.TrimSuffix(string(answer), "\n") // PREFIX/libexec/git-core
	found := installation{
		program:   filepath.Join(core, "git"),
		libraries: []string{filepath.Join(core, "../../lib"), filepath.Join(core, "../../etc/gitattributes")},
	}
	file, err := elf.Open(found.program)
	if err != nil {
		return found, err
	}
	defer file.Close()
	for _, part := range file.Progs {
		if part.Type == elf.PT_INTERP {
			name, err := io.ReadAll(part.Open())
			found.loader = strings.TrimSuffix(string(name), "\x00")
			return found, err
		}
	}
	return found, nil
}
