package devcontainer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	proto "lazaret/internal/proto/launchproject"
	"lazaret/lazaret-launch/cmd/lazaret-project/internal/compose"
)

// ready is a feature whose description has been read.
type ready struct {
	proto.Feature
	about metadata
}

// Gather works out how to install features, and those that they depend on. fetch returns their descriptions.
func Gather(question proto.Features, fetch func(ids []string) ([]string, error)) (proto.Installation, error) {
	var all []ready
	for round := question.Wanted; len(round) > 0; {
		if len(all)+len(round) > proto.MaxFeatures {
			return proto.Installation{}, fail.New(fmt.Sprintf("there are more than %d features", proto.MaxFeatures),
				"remove some")
		}
		described, err := describe(round, fetch)
		if err != nil {
			return proto.Installation{}, err
		}
		all = append(all, described...)
		if round, err = missing(all); err != nil {
			return proto.Installation{}, err
		}
	}
	ordered, err := inOrder(all, question.Order)
	if err != nil {
		return proto.Installation{}, err
	}
	var installation proto.Installation
	entries := labelEntries(question.Label)
	for _, r := range ordered {
		installation.Steps = append(installation.Steps, r.install())
		entries = append(entries, r.about.entry)
	}
	label, err := json.Marshal(entries)
	installation.Label = string(label)
	return installation, err
}

func describe(features []proto.Feature, fetch func(ids []string) ([]string, error)) (all []ready, err error) {
	var ids, texts []string
	for _, f := range features {
		if f.Dir == "" {
			ids = append(ids, f.ID)
		}
	}
	if len(ids) > 0 {
		if texts, err = fetch(ids); err != nil {
			return nil, err
		}
	}
	for _, f := range features {
		if f.Dir == "" {
			f.Metadata, texts = texts[0], texts[1:]
		}
		about, err := parseMetadata(escape.Text(f.ID)+"/"+proto.FeatureFile, f.Metadata)
		if err != nil {
			return nil, err
		}
		all = append(all, ready{f, about})
	}
	return all, nil
}

// missing returns the features that these depend on, and that are not among them.
func missing(all []ready) ([]proto.Feature, error) {
	known := map[string]bool{}
	for _, r := range all {
		known[Unversioned(r.ID)] = true
	}
	var needed []proto.Feature
	for _, r := range all {
		for _, other := range r.about.dependsOn {
			if known[Unversioned(other.ID)] {
				continue
			}
			if !hasServer(other.ID) {
				return nil, fail.New(fmt.Sprintf("the feature %s depends on %s, which cannot be fetched",
					escape.Quote(r.ID), escape.Quote(other.ID)), "add it to the features in devcontainer.json")
			}
			known[Unversioned(other.ID)] = true
			needed = append(needed, other)
		}
	}
	return needed, nil
}

func (r ready) install() proto.Install {
	options := map[string]string{}
	for _, option := range slices.Concat(r.about.defaults, r.Options) {
		options[variableFor(option.Name)] = option.Value
	}
	return proto.Install{ID: r.ID, Env: r.about.env, Options: compose.Variables(options), Ignored: r.about.ignored}
}

// variableFor names an option's variable as the specification says.
func variableFor(option string) string {
	name := strings.Map(func(r rune) rune {
		if strings.ContainsRune(wordBytes, r) {
			return r
		}
		return '_'
	}, option)
	if rest := strings.TrimLeft(name, "0123456789_"); rest != name || name == "" {
		name = "_" + rest
	}
	return strings.ToUpper(name)
}

// inOrder installs in rounds. Each takes those features that wait for no other, and of them the ones that first puts
// earliest.
func inOrder(waiting []ready, first []string) ([]ready, error) {
	rank := func(r ready) int {
		if at := slices.IndexFunc(first, func(id string) bool {
			return Unversioned(id) == Unversioned(r.ID)
		}); at >= 0 {
			return at
		}
		return len(first)
	}
	slices.SortFunc(waiting, func(a, b ready) int { return cmp.Or(rank(a)-rank(b), strings.Compare(a.ID, b.ID)) })
	var ordered []ready
	for len(waiting) > 0 {
		var round, later []ready
		for _, r := range waiting {
			if !slices.ContainsFunc(waiting, r.follows) && (len(round) == 0 || rank(r) == rank(round[0])) {
				round = append(round, r)
			} else {
				later = append(later, r)
			}
		}
		if len(round) == 0 {
			return nil, fail.New("the features wait for one another, "+escape.Quote(waiting[0].ID)+" among them",
				"remove one")
		}
		ordered = append(ordered, round...)
		waiting = later
	}
	return ordered, nil
}

func (r ready) follows(other ready) bool {
	isOther := func(id string) bool { return Unversioned(id) == Unversioned(other.ID) && r.ID != other.ID }
	return slices.ContainsFunc(r.about.installsAfter, isOther) ||
		slices.ContainsFunc(r.about.dependsOn, func(f proto.Feature) bool { return isOther(f.ID) })
}
