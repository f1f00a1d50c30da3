package describe

import (
	"net/netip"
	"slices"
	"strings"

	"lazaret/internal/plan"
)

// Hidden stands for a value that is never printed.
const Hidden = "<hidden>"

// Redacted returns a copy that is fit to print: it has no secrets, and empty lists in place of nil ones.
func Redacted(p plan.Plan) plan.Plan {
	p.Env = redacted(p.Env)
	p.Egress.Secrets = own(p.Egress.Secrets)
	for i := range p.Egress.Secrets {
		p.Egress.Secrets[i].Value = Hidden
	}
	p.Services = own(p.Services)
	for i, s := range p.Services {
		p.Services[i] = redactedService(s)
	}
	for _, list := range []*[]string{
		&p.Command, &p.Guarded, &p.Persistent, &p.Warnings, &p.Egress.Domains, &p.Egress.Remembered,
		&p.Escalation.Prefix, &p.Escalation.Exact, &p.Escalation.Notify,
		&p.TaskArgs, &p.FollowUpArgs, &p.SandboxDirs, &p.SandboxFiles, &p.Hide, &p.Reveal, &p.Copy, &p.Path,
	} {
		*list = own(*list)
	}
	for _, list := range []*[]netip.Prefix{&p.Egress.DefaultAllow, &p.Egress.DefaultDeny, &p.Egress.Allow} {
		*list = own(*list)
	}
	p.Volumes = own(p.Volumes)
	p.Files = own(p.Files)
	p.Ports = own(p.Ports)
	p.Egress.HostPorts = own(p.Egress.HostPorts)
	p.Egress.AllowPorts = own(p.Egress.AllowPorts)
	return p
}

// redactedService also hides the text of its files, which is where a compose file's secrets go.
func redactedService(s plan.Service) plan.Service {
	s.Env = redacted(s.Env)
	s.PostStart, s.PreStop = redactedHooks(s.PostStart), redactedHooks(s.PreStop)
	s.Mounts, s.Owned = own(s.Mounts), own(s.Owned)
	for i := range s.Mounts {
		s.Mounts[i].Text = hiddenText(s.Mounts[i].Text)
	}
	for i := range s.Owned {
		s.Owned[i].Text = hiddenText(s.Owned[i].Text)
	}
	return s
}

func redactedHooks(hooks []plan.ServiceHook) []plan.ServiceHook {
	hooks = own(hooks)
	for i := range hooks {
		hooks[i].Env = each(hooks[i].Env, redactedEntry)
	}
	return hooks
}

func hiddenText(text *string) *string {
	if text == nil {
		return nil
	}
	return new(Hidden)
}

func redactedEntry(entry string) string {
	if name, _, _ := strings.Cut(entry, "="); looksSecret(name) {
		return name + "=" + Hidden
	}
	return entry
}

func redacted(env []plan.Variable) []plan.Variable {
	env = own(env)
	for i, v := range env {
		if v.From != "" || looksSecret(v.Name) {
			env[i].Value = Hidden
		}
	}
	return env
}

func own[T any](list []T) []T { return append([]T{}, list...) }

// looksSecret catches a key that was written into a file, since check's output gets pasted into bug reports.
func looksSecret(variable string) bool {
	return slices.ContainsFunc(strings.Split(strings.ToUpper(variable), "_"), func(word string) bool {
		marks := []string{"KEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "CREDENTIALS"}
		return slices.ContainsFunc(marks, func(mark string) bool {
			return strings.HasSuffix(word, mark)
		})
	})
}
