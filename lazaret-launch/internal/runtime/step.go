package runtime

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"lazaret/internal/plan"
	"lazaret/internal/proto/keeperinit"
	"lazaret/lazaret-launch/internal/buildstep"
	"lazaret/lazaret-launch/internal/network/veth"
	"lazaret/lazaret-launch/internal/runtime/stage"
)

// StepFlag, followed by the path of a build's rules, starts the arguments with which Podman calls the launcher as
// its OCI runtime.
const StepFlag = "--build-step="

const stepHostname = "build"

// stepRules is all that a step of one build is given, besides its image and its command.
type stepRules struct {
	Runsc   string       `json:"runsc"`
	State   string       `json:"state"` // runsc's directory
	NetNS   string       `json:"netns"`
	IPv6    bool         `json:"ipv6"`
	Env     []string     `json:"env"`
	Mounts  []plan.Mount `json:"mounts"`
	Context string       `json:"context"`
	Targets []string     `json:"targets"` // where Podman's own mounts are kept, besides those of stages and images
}

func (r stepRules) source(target string) string {
	if at := slices.IndexFunc(r.Mounts, func(m plan.Mount) bool { return m.Target == target }); at >= 0 {
		return r.Mounts[at].Source
	}
	return os.DevNull
}

// ociSpec has only the fields of an OCI configuration that a step needs, so whatever else Podman wrote is dropped.
type ociSpec struct {
	Version  string `json:"ociVersion"`
	Hostname string `json:"hostname"`
	Root     struct {
		Path string `json:"path"`
	} `json:"root"`
	Process struct {
		Args         []string            `json:"args"`
		Env          []string            `json:"env"`
		Cwd          string              `json:"cwd"`
		User         buildstep.User      `json:"user"`
		Rlimits      json.RawMessage     `json:"rlimits,omitempty"`
		Capabilities map[string][]string `json:"capabilities"`
	} `json:"process"`
	Mounts []ociMount `json:"mounts"`
	Linux  struct {
		Namespaces []ociNamespace `json:"namespaces"`
	} `json:"linux"`
}

type ociMount struct {
	Destination string   `json:"destination"`
	Type        string   `json:"type"`
	Source      string   `json:"source"`
	Options     []string `json:"options,omitempty"`
}

type ociNamespace struct {
	Type string `json:"type"`
	Path string `json:"path,omitempty"`
}

// RunStep is the OCI runtime of a build: Podman calls it with create, start, state, kill and delete for each RUN.
// create does it all, with runsc run, and Podman waits for that process. runsc's own create takes other flags than
// Podman gives, and its delete waits for a child that Podman has not reaped.
func RunStep(rulesPath string, args []string) error {
	call := process{args: args}
	switch {
	case slices.Contains(args, "create"):
		return startStep(rulesPath, call.flag("--bundle"), call.flag("--pid-file"))
	case slices.Contains(args, "state"):
		_, err := fmt.Println(`{"status": "running"}`)
		return err
	}
	return nil
}

func startStep(rulesPath, bundle, pidFile string) error {
	var rules stepRules
	if err := readJSON(rulesPath, &rules); err != nil {
		return errors.New("the build has been stopped")
	}
	var spec ociSpec
	specPath := filepath.Join(bundle, "config.json")
	if err := readJSON(specPath, &spec); err != nil {
		return err
	}
	step, _, err := buildstep.Read(spec.Process.Args)
	if err != nil {
		return err
	}
	document, err := json.Marshal(rules.confine(spec, step))
	if err == nil {
		err = os.WriteFile(specPath, document, 0o600)
	}
	if err != nil {
		return err
	}
	if err := rules.address(); err != nil {
		return err
	}
	network := prefixed("--", networkFlags)
	if step.Offline {
		network = []string{"--network=none"}
	}
	cmd := exec.Command(rules.Runsc, append(network, "--root="+rules.State,
		"--ignore-cgroups",
		"--allow-suid",    // for sudo after USER
		"--overlay2=none", // or the step's changes would be thrown away
		"run", "--bundle", bundle, filepath.Base(bundle))...)
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	if err := cmd.Start(); err != nil {
		return err
	}
	return os.WriteFile(pidFile, []byte(strconv.Itoa(cmd.Process.Pid)), 0o600)
}

// address gives the veth its addresses, which each step's runsc takes away.
func (r stepRules) address() error {
	netns, err := os.Open(r.NetNS)
	if err != nil {
		return err
	}
	defer netns.Close()
	return stage.Within(netns, func() error { return veth.Address(stepPeer, r.IPv6) })
}

func readJSON[T stepRules | ociSpec](path string, into *T) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

// confine gives a step the namespaces, capabilities and mounts of a sandbox. Its first process is lazaret-step, as
// root, which starts the command as the step's user.
func (r stepRules) confine(spec ociSpec, step buildstep.Step) ociSpec {
	spec.Hostname = stepHostname
	user, _ := json.Marshal(spec.Process.User) // it is plain data
	spec.Process.Args = slices.Concat([]string{buildstep.Program, string(user)}, spec.Process.Args)
	spec.Process.User = buildstep.User{}
	home := "HOME" + keeperinit.IfUnset + "=" // for lazaret-step to fill in; runsc would take root's
	spec.Process.Env = keeperinit.Resolve(slices.Concat(spec.Process.Env, step.Env, []string{home}, r.Env))
	spec.Linux.Namespaces = []ociNamespace{{"network", r.NetNS}, {Type: "pid"}, {Type: "mount"}, {Type: "ipc"},
		{Type: "uts"}}

	all := prefixed("CAP_", capabilities)
	if len(step.Mounts) > 0 || step.Setcap {
		all = append(all, "CAP_SYS_ADMIN") // within gVisor; the command does not get it
	}
	spec.Process.Capabilities = map[string][]string{"bounding": all, "permitted": all, "effective": all}

	mounts := []ociMount{
		{Destination: "/proc", Type: "proc", Source: "proc"},
		{Destination: "/dev", Type: "tmpfs", Source: "tmpfs"},
		{Destination: "/dev/shm", Type: "tmpfs", Source: "shm", Options: []string{"mode=1777"}},
	}
	// gVisor would cover an empty /tmp with memory, and the next step would miss what this one left there.
	tmp := filepath.Join(spec.Root.Path, "tmp")
	if info, err := os.Lstat(tmp); err == nil && info.IsDir() {
		mounts = append(mounts, ociMount{"/tmp", "bind", tmp, []string{"bind", "rw"}})
	}
	readOnly := []string{"rbind", "ro"}
	for _, m := range r.Mounts {
		mounts = append(mounts, ociMount{m.Target, "bind", m.Source, readOnly})
	}
	isOfContext := func(m buildstep.Mount) bool { return strings.HasPrefix(m.Root, buildstep.Context) }
	if slices.ContainsFunc(step.Mounts, isOfContext) {
		mounts = append(mounts, ociMount{buildstep.Context, "bind", r.Context, readOnly})
	}
	// The user's own Podman settings may add mounts, such as a subscription's keys.
	for _, m := range spec.Mounts {
		isAskedFor := slices.Contains(r.Targets, m.Destination) ||
			strings.HasPrefix(m.Destination, buildstep.FromPrefix)
		if m.Type == "bind" && isAskedFor {
			mounts = append(mounts, ociMount{m.Destination, "bind", m.Source, readOnly})
		}
	}
	spec.Mounts = mounts
	return spec
}
