package compose

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"

	proto "lazaret/internal/proto/launchproject"
)

// Choice says which services are wanted.
type Choice struct {
	Own      string   // the one whose place the sandbox takes
	Only     []string // if set, these and what they depend on
	Skip     []string
	Replaced []string // those that are started from another description
}

// chooser holds the outlines of the services that Docker would start.
type chooser struct {
	*Project
	Choice
	active map[string]*loaded
	out    map[string]string // why each of those is left out
}

// choose returns the services to start, by name, and the outlines of all that Docker would.
func (p *Project) choose(choice Choice) ([]string, map[string]*loaded, error) {
	c := chooser{Project: p, Choice: choice, active: map[string]*loaded{}, out: map[string]string{}}
	if err := c.activate(); err != nil {
		return nil, nil, err
	}
	names := slices.Sorted(maps.Keys(c.active))
	for _, name := range names {
		if why := c.reasonAgainst(c.active[name]); why != "" {
			c.out[name] = why
		}
	}
	for range names { // each round passes it on by at least one step
		for _, name := range names {
			c.leaveOutIfStranded(c.active[name])
		}
	}
	var started []string
	for _, name := range names {
		switch why := c.out[name]; {
		case why == builtOutside || strings.HasSuffix(why, missing):
			p.note("service %s is not started: %s", name, why)
		case why != "":
			p.LeftOut = append(p.LeftOut, "service "+name+" is not started: "+why)
		case !c.isTakenCareOf(name):
			started = append(started, name)
		}
	}
	return started, c.active, nil
}

func (c chooser) isTakenCareOf(name string) bool {
	return name == c.Own || slices.Contains(c.Replaced, name) && !slices.Contains(c.Skip, name)
}

// activate takes the services that are asked for, or else all that no profile hides, and those that they depend on.
func (c chooser) activate() error {
	profiles := strings.Split(strings.ReplaceAll(c.top.variables["COMPOSE_PROFILES"], " ", ""), ",")
	queue := slices.Clone(c.Only)
	outlines := map[string]*loaded{}
	failures := map[string]error{}
	for _, name := range c.Services() {
		outlines[name], failures[name] = c.outline(name)
		if slices.Contains(c.Skip, name) && failures[name] != nil {
			outlines[name], failures[name] = &loaded{ServiceConfig: types.ServiceConfig{Name: name}}, nil
		}
		isOn := failures[name] != nil || outlines[name].HasProfile(profiles)
		if len(c.Only) == 0 && isOn || name == c.Own {
			queue = append(queue, name)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		name := queue[0]
		if outlines[name] == nil {
			_, err := c.outline(name)
			return err
		}
		if c.active[name] != nil {
			continue
		}
		c.active[name] = outlines[name]
		for _, other := range slices.Sorted(maps.Keys(outlines[name].DependsOn)) {
			if outlines[name].DependsOn[other].Required {
				queue = append(queue, other)
			}
		}
	}
	return nil
}

const (
	ownProgram = "it is the project's own program, which the agent runs"
	// For these two a service is left out though it may be needed, so the user is warned.
	builtOutside = "it is built from outside the project"
	missing      = " does not exist"
)

func (c chooser) reasonAgainst(s *loaded) string {
	switch {
	case c.isTakenCareOf(s.Name):
		return ""
	case slices.Contains(c.Skip, s.Name):
		return "project.skip names it"
	case s.GetScale() == 0:
		return "it has no replicas"
	case s.Build == nil && c.runsTheCheckout(s) && !slices.Contains(c.Only, s.Name) && !c.isAwaited(s):
		return ownProgram
	case s.Build == nil:
		return ""
	}
	if _, inside := c.inProject(s.Build.Context); !inside {
		return builtOutside
	}
	switch {
	case slices.Contains(c.Only, s.Name) || c.isAwaited(s):
	case c.isTheProject(s):
		return ownProgram
	case c.Own == "" && !c.isNeeded(s):
		return "it is built from the project, and no other service needs it"
	}
	if name, file := c.dockerfileOf(s); file.Missing {
		return name + missing
	}
	return ""
}

// dockerfileOf leaves a file that cannot be read for the launcher to report.
func (c chooser) dockerfileOf(s *loaded) (name string, file proto.File) {
	name, inside := c.inProject(scope{dir: s.Build.Context}.abs(s.Build.Dockerfile))
	if inside && s.Build.Dockerfile != "" {
		file, _ = c.files(proto.Want{Name: name})
	}
	return name, file
}

// dependents are the services that depend on s, and that the user has not skipped.
func (c chooser) dependents(s *loaded) []*loaded {
	var all []*loaded
	for name, other := range c.active {
		if _, depends := other.DependsOn[s.Name]; depends && !slices.Contains(c.Skip, name) {
			all = append(all, other)
		}
	}
	return all
}

// isAwaited finds what the dev container needs, and a job such as a migration.
func (c chooser) isAwaited(s *loaded) bool {
	return slices.ContainsFunc(c.dependents(s), func(other *loaded) bool {
		return other.Name == c.Own || other.DependsOn[s.Name].Condition == types.ServiceConditionCompletedSuccessfully
	})
}

// isTheProject finds a built service that runs the code on which the agent works: one that mounts its own sources, or
// is built from the whole project. A second copy of that would be stale, and would take the agent's port.
func (c chooser) isTheProject(s *loaded) bool {
	mountsItsSources := func(v types.ServiceVolumeConfig) bool { return path.Clean(v.Source) == s.Build.Context }
	if slices.ContainsFunc(s.Volumes, mountsItsSources) {
		return true
	}
	// A database may have the whole project for its context too, with a Dockerfile of its own.
	isOtherProgram := func(other *loaded) bool {
		return other.Build != nil && other.Build.Context == c.root && other.Build.Dockerfile != s.Build.Dockerfile
	}
	return s.Build.Context == c.root && (len(s.DependsOn) > 0 || !slices.ContainsFunc(c.dependents(s), isOtherProgram))
}

// runsTheCheckout finds a language's image with the whole project mounted, which is the same without a build.
func (c chooser) runsTheCheckout(s *loaded) bool {
	isTheTop := func(v types.ServiceVolumeConfig) bool { return path.Clean(v.Source) == c.root }
	return slices.ContainsFunc(s.Volumes, isTheTop) && onALanguage.MatchString("FROM "+s.Image+"\n")
}

// onALanguage finds a Dockerfile that starts from a programming language's official image.
var onALanguage = regexp.MustCompile(
	`(?im)^FROM\s.*\b(node|python|golang|ruby|php|rust|elixir|maven|gradle|openjdk|eclipse-temurin|dotnet/sdk)[:@\s]`)

// isNeeded does not count a built front end's need of a built back end, which are two halves of the project. Unlike a
// customised database, a back end depends on something, or is written in some language.
func (c chooser) isNeeded(s *loaded) bool {
	dependents := c.dependents(s)
	isSurelyOther := func(other *loaded) bool { return other.Build == nil || other.Build.Context == c.root }
	if slices.ContainsFunc(dependents, isSurelyOther) {
		return true
	}
	if len(dependents) == 0 || len(s.DependsOn) > 0 {
		return false
	}
	_, file := c.dockerfileOf(s)
	return !onALanguage.MatchString(file.Text)
}

func (c chooser) leaveOutIfStranded(s *loaded) {
	if c.out[s.Name] != "" || c.isTakenCareOf(s.Name) {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(s.DependsOn)) {
		if s.DependsOn[name].Required && c.out[name] != "" {
			c.out[s.Name] = "it depends on " + name
			return
		}
	}
}
