package services

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"lazaret/internal/plan"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/lazaret-launch/internal/order"
	"lazaret/policy/subpath"
)

// Spec is a service to run.
type Spec order.Service

// argv follows Docker: a command replaces the image's CMD, and a new entry point drops that too.
func (s Spec) argv() []string {
	entrypoint, command := s.From.Entrypoint, s.From.Cmd
	if s.Entrypoint != nil {
		entrypoint, command = s.Entrypoint, nil
	}
	if len(s.Command) > 0 {
		command = s.Command
	}
	return slices.Concat(entrypoint, command)
}

// check is the command that succeeds once the service answers, or nil.
func (s Spec) check() []string {
	switch {
	case s.Unchecked:
		return nil
	case len(s.Ready) > 0:
		return s.Ready
	}
	return plan.HealthCommand(s.From.Service.HealthTest)
}

// command runs argv as the service's own is run. Init has the image's variables already.
func (s Spec) command(argv []string) clientkeeper.Command {
	namesUser := func(hook plan.ServiceHook) bool { return hook.User != "" }
	command := clientkeeper.Command{
		Dir: cmp.Or(s.Dir, s.From.Service.Dir, "/"),
		Service: &clientkeeper.Service{
			User: cmp.Or(s.User, s.From.User, "0"), Rights: s.Rights, Owned: s.Owned,
			KeepsRoot: slices.ContainsFunc(slices.Concat(s.PostStart, s.PreStop), namesUser),
		},
	}
	for _, arg := range argv {
		command.Argv = append(command.Argv, []byte(arg))
	}
	if home, isSet := s.From.Getenv("HOME"); isSet { // init has root's
		command.Env = []string{"HOME=" + home}
	}
	for _, variable := range s.Env {
		command.Env = append(command.Env, variable.Name+"="+variable.Value)
	}
	return command
}

func (s Spec) namesAPort() bool { return len(s.namedPorts()) > 0 }

func (s Spec) stopSignal() unix.Signal {
	name := strings.ToUpper(cmp.Or(s.StopSignal, s.From.Service.StopSignal))
	number, _ := strconv.ParseUint(name, 10, 6)
	return cmp.Or(unix.SignalNum("SIG"+strings.TrimPrefix(name, "SIG")), unix.Signal(number), unix.SIGTERM)
}

// volumes lists the directories that the image or the compose file wants kept.
func (s Spec) volumes() []string {
	dirs := map[string]bool{}
	for _, dir := range slices.Concat(s.Kept, s.From.Service.Volumes) {
		dirs[path.Join("/", dir)] = true
	}
	return slices.Sorted(maps.Keys(dirs))
}

// mayKeep leaves out what is to be fresh at each launch, and what would cover Lazaret's init.
func (s Spec) mayKeep(dir string) bool {
	overlaps := func(other string) bool { return subpath.Within(dir, other) || subpath.Within(other, dir) }
	isFresh := slices.ContainsFunc(s.Fresh, func(fresh string) bool { return subpath.Within(dir, fresh) })
	return !isFresh && !overlaps(plan.RunDir)
}

// sizeOf returns 0 for a directory without a bound.
func (s Spec) sizeOf(dir string) int64 {
	for _, size := range s.Sizes {
		if size.Path == dir {
			return size.Bytes
		}
	}
	return 0
}

func (s Spec) isMounted(dir string) bool {
	return slices.ContainsFunc(s.Mounts, func(m plan.ServiceMount) bool { return m.Target == dir })
}

// ownDirs lists the directories that the service keeps for itself. canHold says whether the image has room for one.
func (s Spec) ownDirs(canHold func(dir string) bool) []string {
	dirs := s.volumes()
	hasNamed := slices.ContainsFunc(s.Mounts, func(m plan.ServiceMount) bool { return m.Volume != "" })
	if len(dirs) == 0 && !hasNamed && !s.ReadOnly {
		dirs = slices.DeleteFunc(slices.Clone(usualDataDirs), func(dir string) bool { return !canHold(dir) })
	}
	return slices.DeleteFunc(dirs, func(dir string) bool { return !s.mayKeep(dir) || s.isMounted(dir) })
}
