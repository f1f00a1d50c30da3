package runtime

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"lazaret/internal/plan"
	"lazaret/internal/proto/keeperinit"
	"lazaret/lazaret-launch/internal/buildstep"
	"lazaret/lazaret-launch/internal/network/veth"
	"lazaret/lazaret-launch/internal/pidfd"
	"lazaret/lazaret-launch/internal/podman"
	"lazaret/lazaret-launch/internal/runtime/stage"
)

// buildScratch is in a build's directory.
const buildScratch = "tmp"

// The steps of a build take turns on one veth, and Podman's own downloads have another.
const stepPeer, podmanPeer = 0, 1

// Names on a build's stage.
const (
	buildInput   = "build"
	stepRulesDoc = "step.json"
	stepState    = "runsc"
)

// Build runs podman build behind the stage's router, with every RUN under gVisor, and returns when it has
// ended. Each step gets the stage's mounts and env. ctx ends it early.
func (t Tools) Build(ctx context.Context, s *stage.Stage, spec podman.BuildSpec, env []string, output io.Writer) error {
	rules, err := t.stageBuild(s, spec, env)
	if err != nil {
		return err
	}
	netns, err := veth.Plug(s, podmanPeer)
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := t.Command(ctx, t.buildFlags(self, s.Path(stepRulesDoc), s.Path(buildInput), spec)...)
	cmd.Env = rules.podmanEnv(cmd.Env, filepath.Join(spec.Dir, buildScratch))
	cmd.Stdout = output
	cmd.Stderr = output
	// Podman cleans up after a step that failed, but not after a signal.
	cmd.Cancel = func() error {
		err := s.Root().Remove(stepRulesDoc)
		killMentioning(rules.State)
		return err
	}
	cmd.WaitDelay = buildGrace
	// ADD downloads in Podman itself, which must then ask the router's resolver.
	covers := map[string]string{"/etc/resolv.conf": rules.source("/etc/resolv.conf"),
		"/etc/hosts": rules.source("/etc/hosts")}
	prepare := func() error { return errors.Join(t.Limits.NarrowThread(), stage.JoinNetwork(netns, covers)) }
	t.Limits.Place(cmd)
	if err := s.StartAfter(cmd, prepare); err != nil {
		return err
	}
	return cmd.Wait()
}

// stageBuild puts the build's input and the rules for its steps on the stage.
func (t Tools) stageBuild(s *stage.Stage, spec podman.BuildSpec, env []string) (stepRules, error) {
	rules := stepRules{Runsc: t.Runsc, State: s.Path(stepState), IPv6: veth.HostHasIPv6(), Env: env}
	rules.Context = filepath.Join(s.Path(buildInput), podman.BuildContext)
	for _, name := range spec.Secrets {
		rules.Targets = append(rules.Targets, "/run/secrets/"+name)
	}
	err := errors.Join(
		os.MkdirAll(filepath.Join(spec.Dir, buildScratch), 0o700),
		s.Bind(spec.Dir, buildInput, true), // or a step could plant a symlink for the next one to mount
		s.Add(plan.Mount{Source: spec.Program, Target: buildstep.Program, ReadOnly: true}),
		s.AddFile("/etc/hosts", []byte("127.0.0.1 localhost "+stepHostname+"\n::1 localhost\n")),
	)
	if err != nil {
		return rules, err
	}
	if rules.NetNS, err = veth.Make(s, stepPeer); err != nil { // each step addresses it
		return rules, err
	}
	if rules.Mounts, err = s.Mounts(); err != nil {
		return rules, err
	}
	document, err := json.Marshal(rules)
	if err != nil {
		return rules, err
	}
	return rules, s.WriteFile(stepRulesDoc, document)
}

// buildFlags has Podman call program as its runtime. See RunStep.
func (t Tools) buildFlags(program, rules, dir string, spec podman.BuildSpec) []string {
	flags := []string{
		"--runtime", program, "--runtime-flag", strings.TrimPrefix(StepFlag, "--") + rules, "--cgroup-manager=cgroupfs",
		"build", "--layers", "--force-rm", "--pull=never", "--http-proxy=false", "--tag", spec.Tag,
		"--isolation=oci", // another would not call the runtime
		"--network=host",  // which is podmanPeer's namespace here
		"--format=docker", // the OCI format has no SHELL
		"--security-opt=label=disable",
	}
	for _, arg := range spec.Args {
		flags = append(flags, "--build-arg", arg)
	}
	for _, name := range spec.Secrets {
		flags = append(flags, "--secret", "id="+name+",src="+filepath.Join(dir, name))
	}
	if spec.Fresh {
		flags = append(flags, "--no-cache")
	}
	return slices.Concat(flags, t.Ulimits(),
		[]string{"--file", filepath.Join(dir, podman.BuildFile), filepath.Join(dir, podman.BuildContext)})
}

// podmanEnv leaves out the host's proxy, which the router goes through by itself, and whatever changes how
// Podman builds.
func (r stepRules) podmanEnv(host []string, scratch string) []string {
	env := slices.DeleteFunc(slices.Clone(host), func(entry string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(entry), "=")
		return strings.HasSuffix(name, "_PROXY") || strings.HasPrefix(name, "BUILDAH_")
	})
	for _, entry := range keeperinit.Resolve(r.Env) {
		if bundle, found := strings.CutPrefix(entry, "SSL_CERT_FILE="+plan.RunDir); found {
			env = append(env, "SSL_CERT_FILE="+r.source(plan.RunDir)+bundle)
		}
	}
	return append(env, "TMPDIR="+scratch)
}

// EndBuild kills what is left of the build whose stage is in dir, and waits until it is gone.
func EndBuild(dir string) error {
	for deadline := time.Now().Add(deathTimeout); killMentioning(dir + "/"); time.Sleep(buildPoll) {
		if time.Now().After(deadline) {
			return errors.New("a build did not end when killed")
		}
	}
	return nil
}

// killMentioning kills each Podman and runsc whose command line holds path, and reports whether there was one.
// The path holds a random id.
func killMentioning(path string) (found bool) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		cmdline, _ := os.ReadFile("/proc/" + entry.Name() + "/cmdline")
		program, _, _ := bytes.Cut(cmdline, []byte{0})
		name := filepath.Base(string(program))
		if !bytes.Contains(cmdline, []byte(path)) || !strings.HasPrefix(name, "runsc") &&
			!strings.HasPrefix(name, "podman") {
			continue
		}
		if process, err := pidfd.Open(pid); err == nil {
			process.Kill()
			process.Close()
			found = true
		}
	}
	return found
}
