package login

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/login/store"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
)

const (
	maxFile = 64 << 20 // Claude's settings grow with every project
	// outboxInside is where the sandbox of a login leaves the agent's files.
	outboxInside = "/lazaret-login"
)

// Plan turns the plan of a sandbox without a project into that of the agent's login. The sandbox has the image and
// nothing that another has written. It keeps nothing but the agent's files, which it copies to outbox.
func (a Agent) Plan(alone plan.Plan, outbox string, words []string) (plan.Plan, error) {
	p := alone
	p.Login, p.Persistent, p.SandboxDirs, p.SandboxFiles, p.Copy, p.Ports = "", nil, nil, nil, nil, nil
	p.Volumes = slices.DeleteFunc(slices.Clone(p.Volumes), func(volume plan.Mount) bool { return !volume.ReadOnly })
	p.Volumes = append(p.Volumes, plan.Mount{Source: outbox, Target: outboxInside})
	p.Egress.Secrets, p.Egress.HostPorts = nil, nil
	p.Egress.Domains = slices.Concat(p.Egress.Domains, a.Sites)
	if a.Port != 0 && len(words) == 0 {
		p.Ports = []plan.Port{{Host: a.Port, Inner: a.Port}}
	}
	p.Command = a.Command
	if err := p.SetCommand(words, false); err != nil {
		return p, err
	}
	script := "mkdir -p " + plan.OwnDir + `; trap : INT; "$@" || exit; cd ` + plan.Home
	for _, slot := range a.Slots {
		script += "; [ ! -f " + slot.File + " ] || cp --parents " + slot.File + " " + outboxInside
	}
	p.Command = slices.Concat([]string{"sh", "-c", script, "sh"}, p.Command)
	return p, nil
}

// Take stores the logins that the agent has left in home, and returns their names.
func (a Agent) Take(ctx context.Context, s store.Store, home string) ([]string, error) {
	found := map[string]store.Credential{}
	var unknown []string
	for _, slot := range a.Slots {
		c, isThere, err := slot.read(place{home, slot.File})
		switch {
		case isThere:
			found[slot.Name] = c
		case !errors.Is(err, fs.ErrNotExist):
			unknown = append(unknown, "~/"+slot.File)
		}
	}
	if len(found) == 0 && len(unknown) > 0 {
		return nil, fail.New(unknown[0]+" holds no login of a form that Lazaret knows, so none was kept",
			"give the profile a key instead; see docs/agents.md")
	} else if len(found) == 0 {
		return nil, fail.New("the agent stored no login", "try again, and follow it to its end")
	}
	return slices.Sorted(maps.Keys(found)), s.Update(ctx, func(r *store.Record) {
		for _, slot := range a.Slots {
			isOutdone := slices.ContainsFunc(a.Slots, func(other Slot) bool {
				_, isNew := found[other.Name]
				return isNew && slot.competesWith(other)
			})
			if isOutdone {
				delete(r.Credentials, slot.Name)
			}
		}
		maps.Copy(r.Credentials, found)
	})
}

func (s Slot) competesWith(other Slot) bool {
	return slices.ContainsFunc(s.Replaces, func(secret string) bool { return slices.Contains(other.Replaces, secret) })
}

// place is a file beneath a directory that a sandbox has written.
type place struct{ dir, name string }

func (p place) parse() (object, fs.FileInfo, error) {
	dir, err := hostiledir.Open(p.dir)
	if err != nil {
		return nil, nil, err
	}
	defer dir.Release()
	info, err := dir.Lstat(p.name)
	if err != nil {
		return nil, nil, err
	}
	text, err := dir.Read(p.name, maxFile)
	if err == nil && path.Base(p.name) == sealedFile {
		text, err = unseal(text)
	}
	if err != nil {
		return nil, nil, err
	}
	file, err := parseFile(text)
	return file, info, err
}

func (s Slot) read(at place) (c store.Credential, found bool, err error) {
	file, info, err := at.parse()
	if err != nil {
		return c, false, err
	}
	c, found = s.extract(file, info.ModTime())
	return c, found, nil
}

// remove takes the slot's entry out of a file, and leaves the rest.
func (s Slot) remove(at place) error {
	file, _, err := at.parse()
	if errors.Is(err, fs.ErrNotExist) { // with another slot's login
		return nil
	} else if err != nil {
		return err
	}
	dir, err := hostiledir.Open(at.dir)
	if err != nil {
		return err
	}
	defer dir.Release()
	delete(file, s.Entry)
	if s.Entry == "" || len(file) == 0 {
		return dir.Remove(at.name)
	}
	text := string(encode(file))
	if path.Base(at.name) == sealedFile {
		if text, err = seal(text); err != nil {
			return err
		}
	}
	return dir.Put(at.name, text)
}
