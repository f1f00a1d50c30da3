package devcontainer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/plan"
	proto "lazaret/internal/proto/launchproject"
)

// metadata is what a feature says of itself.
type metadata struct {
	defaults      []plan.Variable // of its options
	env           []plan.Variable
	dependsOn     []proto.Feature
	installsAfter []string
	entry         object // what goes into the image's label
	ignored       []string
}

// forPeople are the properties of a feature that only describe it.
var forPeople = []string{
	"id", "version", "description", "documentationURL", "licenseURL", "keywords", "legacyIds", "deprecated",
}

// forTheLabel are those that count when a container starts.
var forTheLabel = []string{
	"id", "onCreateCommand", "updateContentCommand", "postCreateCommand", "postStartCommand",
	"entrypoint", "privileged",
}

func parseMetadata(name, text string) (metadata, error) {
	top, err := parseObject(name, strings.TrimPrefix(text, "\ufeff"))
	if err != nil {
		return metadata{}, err
	}
	m := metadata{entry: maps.Clone(top)}
	maps.DeleteFunc(m.entry, func(key string, _ json.RawMessage) bool { return !slices.Contains(forTheLabel, key) })
	r := reader{fields: fields{object: top}}
	m.dependsOn = r.features("dependsOn")
	m.installsAfter = take[[]string](&r.fields, "installsAfter", "an array of strings")
	m.env = r.variables("containerEnv")
	options := take[map[string]struct{ Default *scalar }](&r.fields, "options", "an object of options")
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if value := options[name].Default; value != nil {
			m.defaults = append(m.defaults, plan.Variable{Name: name, Value: string(*value)})
		}
	}
	for _, key := range forPeople {
		delete(top, key)
	}
	r.readSettings()
	r.readWishes()
	r.ignoreRest(&r.fields)
	if m.ignored = r.Ignored; r.err != nil {
		return metadata{}, fmt.Errorf("%s: %w", name, r.err)
	}
	return m, nil
}

// features reads an object of features and their options.
func (f *fields) features(key string) []proto.Feature {
	var all []proto.Feature
	entries := take[object](f, key, "an object")
	for _, written := range slices.Sorted(maps.Keys(entries)) {
		var options variables
		var version string
		switch raw := entries[written]; {
		case string(raw) == "false":
			continue
		case string(raw) == "true", json.Unmarshal(raw, &options) == nil:
		case json.Unmarshal(raw, &version) == nil:
			options = variables{{Name: "version", Value: version}}
		default:
			f.refuse(key, "has options for "+escape.Quote(written)+" that are not strings or booleans", "correct them")
		}
		feature := fromBareName(proto.Feature{ID: written, Options: options})
		if at := slices.IndexFunc(all, func(other proto.Feature) bool { return other.ID == feature.ID }); at >= 0 {
			all[at].Options = append(all[at].Options, feature.Options...)
		} else {
			all = append(all, feature)
		}
	}
	return all
}

// fromBareName knows the names from before features had a registry. Three of them have become options of another.
func fromBareName(f proto.Feature) proto.Feature {
	if f.ID == "" || strings.ContainsAny(f.ID, "/.") {
		return f
	}
	renamed := map[string]string{
		"golang": "go", "common": "common-utils", "gradle": "java", "maven": "java", "jupyterlab": "python",
	}
	options := map[string]string{"gradle": "installGradle", "maven": "installMaven", "jupyterlab": "installJupyterlab"}
	if option := options[f.ID]; option != "" {
		f.Options = []plan.Variable{{Name: option, Value: "true"}}
	}
	f.ID = "ghcr.io/devcontainers/features/" + cmp.Or(renamed[f.ID], f.ID) + ":1"
	return f
}

func (r *reader) readFeatures() {
	wanted := slices.DeleteFunc(r.features("features"), r.isSkipped)
	if len(wanted) > proto.MaxFeatures {
		r.refuse("features", fmt.Sprintf("has more than %d entries", proto.MaxFeatures), "remove some")
		return
	}
	for _, feature := range wanted {
		for i, option := range feature.Options {
			feature.Options[i].Value = r.substitute(option.Value)
		}
		if isLocal(feature.ID) {
			r.readLocalFeature(&feature)
		} else if !hasServer(feature.ID) {
			r.err = cmp.Or(r.err, fail.New(escape.Quote(feature.ID)+" is not a feature's full name",
				"write it as ghcr.io/devcontainers/features/node:1, or as ./FOLDER"))
		}
		r.Features = append(r.Features, feature)
	}
	r.FeatureOrder = take[[]string](&r.fields, "overrideFeatureInstallOrder", "an array of strings")
}

// isSkipped lets project.skip name a feature in full, without its version, or by its last word.
func (r *reader) isSkipped(f proto.Feature) bool {
	return slices.ContainsFunc(r.question.Skip, func(name string) bool {
		return Unversioned(name) == Unversioned(f.ID) || name == path.Base(Unversioned(f.ID))
	})
}

func (r *reader) readLocalFeature(feature *proto.Feature) {
	if feature.Dir = r.inProject("features", r.dir, feature.ID); r.err != nil {
		return
	}
	name := path.Join(feature.Dir, proto.FeatureFile)
	if feature.Metadata, r.err = r.files.Text(proto.Want{Name: name}); r.err != nil {
		return
	}
	var about metadata
	about, r.err = parseMetadata(name, feature.Metadata)
	for _, key := range about.ignored {
		r.ignore(feature.ID + ": " + key)
	}
	entry := reader{fields: fields{object: about.entry}, project: r.project}
	entry.readSettings()
	r.FeatureHooks = r.FeatureHooks.Then(entry.Settings.Hooks)
}

// isLocal reports whether a feature is a folder of the project.
func isLocal(id string) bool { return strings.HasPrefix(id, "./") || strings.HasPrefix(id, "../") }

// hasServer reports whether a feature's name says where it is fetched from.
func hasServer(id string) bool {
	server, rest, _ := strings.Cut(strings.TrimPrefix(id, "https://"), "/")
	isServer := server == "localhost" || strings.ContainsAny(server, ".:")
	return !isLocal(id) && isServer && rest != "" && !strings.HasSuffix(server, ":") &&
		!strings.ContainsAny(server, `@\?# `)
}

// Unversioned returns a feature's name without its tag or digest, in lower case.
func Unversioned(id string) string {
	if isLocal(id) || strings.HasPrefix(id, "https://") {
		return id
	}
	name, _, _ := strings.Cut(id, "@")
	if colon := strings.LastIndexByte(name, ':'); colon > strings.LastIndexByte(name, '/') {
		name = name[:colon]
	}
	return strings.ToLower(name)
}
