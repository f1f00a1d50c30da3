package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"lazaret/internal/bpf"
	"lazaret/internal/bpf/jailbpf"
)

const usage = `Usage: lazaret-jail --root=DIR [flags] -- program [args...]
       lazaret-jail --verify=FILE

Run one program with DIR as its read-only root, in new namespaces, with no
network, no privileges and an empty environment.

Flags:
  --root=DIR              the program's root directory
  --writable              let the program write in it
  --env=NAME[=VALUE]      set a variable, or pass the host's; may be repeated
  --user=UID[:GID]        run as this user (default 65534)
  --seccomp-enforce       end the program at a call outside static-v1
  --seccomp-profile=NAME  enforce whitelist-v1, static-v1 or dynamic-v1
  --timeout=DURATION      wall time (default 1m; 0 for none)
  --max-cpu=DURATION      CPU time (default 30s)
  --max-memory=SIZE       address space (default 4G; 256M under static-v1 and
                          whitelist-v1)
  --max-processes=N       processes and threads (default 256; 1 under those)
  --max-files=N           open files (default 256; 16 under those)
  --max-file-size=SIZE    largest file written (default 64M)
  --audit=FILE            append the record here, not under build/audits
  --quiet                 write no record
  --verbose               list each step taken, and the verdict
  --self-hash=HEX         refuse unless this binary has this BLAKE2b-256
  --verify=FILE           check the hash chain of a file of records, and exit
  --version               print the version
  --help                  print this text

Exit status:
  The program's own, or: 1 killed by a signal, seccomp or a limit; 2 wrong
  usage; 3 wrong --self-hash; 101 limits or other set-up; 102 seccomp;
  103 execve; 104 root; 105 capabilities; 125 namespaces, or no record written.
`

type profile struct {
	name    string
	program *bpf.Program
	limits  *limits
}

var profiles = [...]profile{
	{"whitelist-v1", &jailbpf.JailWhitelist, &tightLimits},
	{"static-v1", &jailbpf.JailStatic, &tightLimits},
	{"dynamic-v1", &jailbpf.JailDynamic, &roomyLimits},
}

const defaultProfile = "static-v1"

type options struct {
	root      string
	writable  bool
	argv, env []string
	uid, gid  uint32
	rootless  bool
	profile   *profile // nil for no filter
	limits    limits

	audit, verify  string
	selfHash       *string
	quiet, verbose bool
	version        bool
}

// parseOptions returns flag.ErrHelp for --help.
func parseOptions(args []string) (*options, error) {
	o := &options{uid: nobody, gid: nobody, rootless: os.Geteuid() != 0}
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.Usage = func() {}
	flags.Func("root", "", setPath(&o.root))
	flags.Func("audit", "", setPath(&o.audit))
	flags.Func("verify", "", setPath(&o.verify))
	flags.BoolVar(&o.writable, "writable", false, "")
	flags.BoolVar(&o.quiet, "quiet", false, "")
	flags.BoolVar(&o.verbose, "verbose", false, "")
	flags.BoolVar(&o.version, "version", false, "")
	flags.Func("env", "", o.setEnv)
	flags.Func("user", "", o.setUser)
	flags.Func("self-hash", "", func(text string) error { o.selfHash = &text; return nil })
	flags.Func("seccomp-profile", "", o.setProfile)
	enforce := flags.Bool("seccomp-enforce", false, "")

	// The defaults depend on the profile, which may come last.
	var overrides []func()
	limit := func(name string, field *uint64, parse func(string) (uint64, error)) {
		flags.Func(name, "", func(text string) error {
			value, err := parse(text)
			overrides = append(overrides, func() { *field = value })
			return err
		})
	}
	limit("timeout", &o.limits.TimeoutNS, parseDuration)
	limit("max-cpu", &o.limits.CPUSeconds, parseSeconds)
	limit("max-memory", &o.limits.MemoryBytes, parseSize)
	limit("max-processes", &o.limits.Processes, parseCount)
	limit("max-files", &o.limits.Files, parseCount)
	limit("max-file-size", &o.limits.FileSizeBytes, parseSize)

	if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
		return nil, err
	} else if err != nil {
		return nil, errors.New(strings.NewReplacer("flag -", "--", ": -", ": --").Replace(err.Error()))
	}
	if *enforce && o.profile == nil {
		_ = o.setProfile(defaultProfile)
	}
	o.limits = roomyLimits
	if o.profile != nil {
		o.limits = *o.profile.limits
	}
	for _, override := range overrides {
		override()
	}
	o.argv = flags.Args()
	return o, o.check()
}

func (o *options) check() error {
	switch {
	case o.version:
	case o.verify != "":
		if o.root != "" || len(o.argv) > 0 {
			return errors.New("--verify runs no program")
		}
	case o.root == "":
		return errors.New("--root is required")
	case len(o.argv) == 0 || o.argv[0] == "":
		return errors.New("no program is named after --")
	}
	return nil
}

func setPath(path *string) func(string) error {
	return func(text string) error {
		*path = text
		if text == "" {
			return errors.New("the path is empty")
		}
		return nil
	}
}

func (o *options) setProfile(name string) error {
	for i := range profiles {
		if profiles[i].name == name {
			o.profile = &profiles[i]
			return nil
		}
	}
	return errors.New("want whitelist-v1, static-v1 or dynamic-v1")
}

func (o *options) setEnv(text string) error {
	name, value, set := strings.Cut(text, "=")
	if name == "" {
		return errors.New("want NAME or NAME=VALUE")
	}
	if !set {
		value, set = os.LookupEnv(name)
	}
	o.env = slices.DeleteFunc(o.env, func(earlier string) bool { return strings.HasPrefix(earlier, name+"=") })
	if set {
		o.env = append(o.env, name+"="+value)
	}
	return nil
}

func (o *options) setUser(text string) error {
	user, group, both := strings.Cut(text, ":")
	if !both {
		group = user
	}
	uid, uidErr := strconv.ParseUint(user, 10, 32)
	gid, gidErr := strconv.ParseUint(group, 10, 32)
	// To setresuid, the highest id means "leave as it is".
	if uidErr != nil || gidErr != nil || uid == math.MaxUint32 || gid == math.MaxUint32 {
		return errors.New("want a number, or two with a colon between them")
	}
	o.uid, o.gid = uint32(uid), uint32(gid)
	return nil
}

// parseDuration returns nanoseconds. A bare number means seconds.
func parseDuration(text string) (uint64, error) {
	if strings.Trim(text, "0123456789.") == "" {
		text += "s"
	}
	duration, err := time.ParseDuration(text)
	if err != nil || duration < 0 {
		return 0, errors.New("want a duration such as 500ms, 30s or 2m")
	}
	return uint64(duration), nil
}

// parseSeconds rounds up, because the kernel counts CPU time in whole seconds.
func parseSeconds(text string) (uint64, error) {
	ns, err := parseDuration(text)
	if err == nil && ns == 0 {
		err = errors.New("want at least 1s")
	}
	return (ns + uint64(time.Second) - 1) / uint64(time.Second), err
}

func parseCount(text string) (uint64, error) {
	count, err := strconv.ParseUint(text, 10, 31)
	if err != nil || count == 0 {
		return 0, errors.New("want a whole number of at least 1")
	}
	return count, nil
}

// parseSize reads bytes with an optional unit, which counts in powers of 1024 however it is spelled.
func parseSize(text string) (uint64, error) {
	digits := strings.TrimRight(text, "BIKMGTbikmgt")
	size, err := strconv.ParseUint(digits, 10, 63)
	unit := strings.ToUpper(text[len(digits):])
	for power, prefix := range [...]string{"", "K", "M", "G", "T"} {
		known := unit == prefix || unit == prefix+"B" || power > 0 && unit == prefix+"IB"
		if known && err == nil && size <= math.MaxInt64>>(10*power) {
			return size << (10 * power), nil
		}
	}
	return 0, fmt.Errorf("want a size such as 4096, 512K, 64M or 2G, up to %dT", math.MaxInt64>>40)
}
