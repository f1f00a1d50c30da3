package compose

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/compose-spec/compose-go/v2/types"

	"lazaret/internal/plan"
	proto "lazaret/internal/proto/launchproject"
)

// obeyed are the keys of a service that stay inside its container. Of some, convert names the values that would not.
// dns is not among them: the rules for names hold because the router alone answers lookups.
var obeyed = []string{
	"image", "build", "command", "entrypoint", "environment", "env_file", "user", "working_dir", "healthcheck",
	"depends_on", "ports", "expose", "volumes", "volumes_from", "tmpfs", "secrets", "configs", "hostname",
	"container_name", "networks", "network_mode", "links", "profiles", "stop_signal", "restart", "deploy", "scale",
	"post_start", "pre_stop", "sysctls", "extra_hosts", "dns_search", "dns_opt", "tty", "stdin_open",
	"stop_grace_period", "read_only", "cap_drop", "group_add", "ulimits",
}

// idle are keys that make no difference here, so the user need not hear of them. A sandbox's limits cover its services.
var idle = []string{
	"labels", "label_file", "annotations", "logging", "init", "pull_policy",
	"platform", "shm_size", "attach", "develop", "domainname", "mac_address",
	"mem_limit", "mem_reservation", "mem_swappiness", "memswap_limit", "pids_limit", "oom_kill_disable",
	"cpus", "cpuset", "cpu_count", "cpu_percent", "cpu_period", "cpu_quota", "cpu_shares", "blkio_config",
	"oom_score_adj", "storage_opt",
}

// tuning finds the sysctls that size a kernel's queues and timers, as limits do, or that ask for what a service has
// anyway: low ports for any user, and no route for IPv6. Those for routing serve packets under another's address,
// which the router must drop.
var tuning = regexp.MustCompile(`^(kernel\.(shm|msg|sem)|fs\.mqueue\.|net\.core\.|` +
	`net\.ipv4\.(tcp_|ip_local_port_range|ip_unprivileged_port_start)|net\.ipv6\.conf\.\w+\.disable_ipv6)`)

// Start returns the services to start, sorted by name.
func (p *Project) Start(choice Choice) ([]proto.Service, error) {
	names, active, err := p.choose(choice)
	if err != nil {
		return nil, withAdvice(err)
	}
	var services []proto.Service
	replicated := map[string][]string{} // the names of each service's further replicas
	room := plan.MostServices - len(names) - len(choice.Replaced)
	for _, name := range names {
		s, err := p.whole(name, idle)
		if err != nil {
			return nil, withAdvice(err)
		}
		service, err := p.convert(s, active)
		if err != nil {
			return nil, withAdvice(fmt.Errorf("%s: service %s: %w", s.file, name, err))
		}
		further := max(0, min(s.GetScale()-1, room))
		if 1+further < s.GetScale() {
			p.note("service %s: %d of its replicas are started, since a sandbox has at most %d services",
				name, 1+further, plan.MostServices)
		}
		room -= further
		services = append(services, service)
		for _, replica := range replicas(service, further) {
			services = append(services, replica)
			replicated[name] = append(replicated[name], replica.Settings.Name)
		}
	}
	for i := range services {
		settings := &services[i].Settings
		for _, name := range settings.After {
			settings.After = slices.Concat(settings.After, replicated[name])
		}
		settings.Lacks = slices.Compact(slices.Concat(settings.Lacks, p.variableNotes()))
	}
	return services, nil
}

// replicas returns further ones, which also answer under the service's name. The published ports stay the first one's.
func replicas(first proto.Service, count int) []proto.Service {
	var all []proto.Service
	for index := range count {
		replica := first
		s := &replica.Settings
		s.Aliases = s.Names()
		s.Name, s.Hostname = s.Name+"-"+strconv.Itoa(2+index), ""
		s.Exposed = slices.Clone(s.Exposed)
		for _, port := range s.Ports {
			s.Exposed = append(s.Exposed, port.Inner)
		}
		s.Ports = nil
		all = append(all, replica)
	}
	return all
}

func (p *Project) convert(s *loaded, active map[string]*loaded) (service proto.Service, err error) {
	out := plan.Service{
		Name: s.Name, Image: s.Image, Command: s.Command, Entrypoint: s.Entrypoint,
		User: s.User, Dir: s.WorkingDir, StopSignal: s.StopSignal, Restart: restartOf(s),
		Aliases: aliases(s, active), After: slices.Sorted(maps.Keys(s.DependsOn)),
		PostStart: hooksOf(s.PostStart), PreStop: hooksOf(s.PreStop), Resolver: resolverOf(s),
		Hosts:    hostsOf(s, plan.SandboxAddress) + p.ownHosts, // its host is where the project's programs run
		Hostname: s.Hostname, ReadOnly: s.ReadOnly, OpenInput: s.Tty || s.StdinOpen,
		Ulimits: ulimitsOf(s), Rights: rightsOf(s), Offline: s.NetworkMode == "none",
	}
	if s.StopGracePeriod != nil {
		out.StopGrace = max(time.Duration(*s.StopGracePeriod), time.Millisecond) // 0 would be the default
	}
	if service.Build, err = p.buildOf(s); err != nil {
		return service, err
	}
	if service.Build != nil {
		out.Image = ""
	}
	if out.Env, err = p.environment(s); err != nil {
		return service, err
	}
	for _, other := range active {
		if other.DependsOn[s.Name].Condition == types.ServiceConditionCompletedSuccessfully {
			out.RunsOnce = true
		}
	}
	addHealthCheck(&out, s.HealthCheck)
	addPorts(&out, s)
	refused, err := p.addMounts(&out, s)
	for _, lack := range s.lacks {
		p.note("%s", lack)
	}
	out.Lacks = s.lacks
	if ignored := slices.Concat(ignoredKeys(s), refused); len(ignored) > 0 {
		p.note("service %s: not obeyed: %s", s.Name, strings.Join(ignored, ", "))
		out.Lacks = append(out.Lacks, "not obeyed: "+strings.Join(ignored, ", "))
	}
	service.Settings = out
	return service, err
}

// ignoredKeys names what would reach the host, or is not known not to.
func ignoredKeys(s *loaded) []string {
	ignored := slices.DeleteFunc(slices.Clone(s.keys), func(key string) bool { return slices.Contains(obeyed, key) })
	if s.NetworkMode == "host" || strings.HasPrefix(s.NetworkMode, types.ContainerPrefix) {
		ignored = append(ignored, "network_mode")
	}
	if s.Deploy != nil && s.Deploy.Resources.Reservations != nil && len(s.Deploy.Resources.Reservations.Devices) > 0 {
		ignored = append(ignored, "deploy (devices)")
	}
	if b := s.Build; b != nil && len(b.SSH)+len(b.Secrets) > 0 {
		ignored = append(ignored, "build (ssh, secrets)")
	}
	if b := s.Build; b != nil && len(b.AdditionalContexts) > 0 {
		ignored = append(ignored, "build (additional_contexts)")
	}
	for key, hooks := range map[string][]types.ServiceHook{"post_start": s.PostStart, "pre_stop": s.PreStop} {
		if slices.ContainsFunc(hooks, func(hook types.ServiceHook) bool { return hook.Privileged }) {
			ignored = append(ignored, key+" (privileged)")
		}
	}
	if s.StopGracePeriod != nil && time.Duration(*s.StopGracePeriod) > plan.LongestStop {
		ignored = append(ignored, fmt.Sprintf("stop_grace_period (beyond %v)", plan.LongestStop))
	}
	for name := range s.Sysctls {
		if !tuning.MatchString(name) {
			ignored = append(ignored, "sysctls ("+name+")")
		}
	}
	asksForNothing := map[string]bool{
		"privileged":   !s.Privileged,
		"cap_add":      HasCapabilities(s.CapAdd),
		"ipc":          s.Ipc == "private" || s.Ipc == "shareable",
		"cgroup":       s.Cgroup == "private",
		"security_opt": !slices.ContainsFunc(s.SecurityOpt, widens),
	}
	slices.Sort(ignored)
	return slices.DeleteFunc(slices.Compact(ignored), func(key string) bool { return asksForNothing[key] })
}

// buildOf returns nil for a service that names an image.
func (p *Project) buildOf(s *loaded) (*proto.Build, error) {
	if s.Build == nil && s.Image == "" {
		return nil, fmt.Errorf("it has neither an image nor a build")
	} else if s.Build == nil {
		return nil, nil
	}
	context, hasContext := p.inProject(s.Build.Context)
	dockerfile, hasDockerfile := p.inProject(scope{dir: s.Build.Context}.abs(s.Build.Dockerfile))
	if !hasContext || !hasDockerfile {
		return nil, fmt.Errorf("its build lies outside the project, in %s", p.shown(s.Build.Context))
	}
	if s.Build.DockerfileInline != "" {
		dockerfile = s.file
	}
	return &proto.Build{
		Dockerfile: dockerfile, Inline: s.Build.DockerfileInline, Context: context, Target: s.Build.Target,
		Args: Variables(s.Build.Args.ToMapping()),
	}, nil
}

func hooksOf(written []types.ServiceHook) []plan.ServiceHook {
	var hooks []plan.ServiceHook
	for _, hook := range written {
		hooks = append(hooks, plan.ServiceHook{
			Command: hook.Command, Env: hook.Environment.ToMapping().Values(), User: hook.User, Dir: hook.WorkingDir,
		})
	}
	return hooks
}

func restartOf(s *loaded) plan.Restart {
	policy, limit, _ := strings.Cut(s.Restart, ":")
	most, _ := strconv.Atoi(limit)
	if s.Deploy != nil && s.Deploy.RestartPolicy != nil {
		policy = cmp.Or(s.Deploy.RestartPolicy.Condition, "any")
		if attempts := s.Deploy.RestartPolicy.MaxAttempts; attempts != nil {
			most = int(min(*attempts, 1<<20))
		}
	}
	always := policy == "always" || policy == "unless-stopped" || policy == "any"
	return plan.Restart{OnFailure: always || policy == "on-failure", OnSuccess: always, Most: most}
}

func addHealthCheck(s *plan.Service, check *types.HealthCheckConfig) {
	if check == nil {
		return
	}
	s.Ready = plan.HealthCommand(check.Test)
	s.Unchecked = check.Disable || slices.Equal(check.Test, []string{"NONE"})
	if check.StartPeriod != nil {
		s.StartPeriod = time.Duration(*check.StartPeriod)
	}
}

// addPorts publishes nothing on the host. A published port answers on the sandbox's loopback instead, where the
// project's own programs now run. Nearly every file has ports, so trust and check say this, and no launch does.
func addPorts(out *plan.Service, s *loaded) {
	for _, port := range s.Ports {
		if cmp.Or(port.Protocol, "tcp") != "tcp" || port.Target == 0 || port.Target > 65535 {
			continue
		}
		outer, err := strconv.ParseUint(port.Published, 10, 16)
		next := plan.Port{Host: uint16(outer), Inner: uint16(port.Target)}
		if err != nil || outer == 0 { // Docker would pick one
			out.Exposed = append(out.Exposed, next.Inner)
		} else if !slices.Contains(out.Ports, next) {
			out.Ports = append(out.Ports, next)
		}
	}
	for _, text := range s.Expose {
		if port, err := strconv.ParseUint(strings.TrimSuffix(text, "/tcp"), 10, 16); err == nil && port != 0 {
			out.Exposed = append(out.Exposed, uint16(port))
		}
	}
}
