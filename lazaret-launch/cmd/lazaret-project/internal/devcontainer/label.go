package devcontainer

import (
	"encoding/json"
	"fmt"
	"strings"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	proto "lazaret/internal/proto/launchproject"
)

// labelEntries splits an image's devcontainer.metadata, which is an object or an array of them. As in the reference
// tool, a label that is neither says nothing.
func labelEntries(text string) []object {
	var entries []object
	if !strings.HasPrefix(strings.TrimSpace(text), "[") {
		text = "[" + text + "]"
	}
	if json.Unmarshal([]byte(text), &entries) != nil {
		return nil
	}
	return entries
}

// ReadLabel returns what an image, and the features on it, add beneath a devcontainer.json.
func ReadLabel(question proto.Label) (proto.Settings, error) {
	r := reader{project: question.Project, Container: proto.Container{Folder: question.Folder}}
	for _, r.object = range labelEntries(question.Text) {
		r.readSettings()
	}
	if r.err != nil {
		return proto.Settings{}, fail.Hint(fmt.Errorf("the image's label devcontainer.metadata: %w", r.err),
			"tell the author of the image or feature")
	}
	return r.Settings, nil
}

// readSettings lays the properties that a file, a feature and a label may all have over those read so far.
func (r *reader) readSettings() {
	for _, key := range []string{"containerEnv", "remoteEnv"} {
		r.addEnv(key, r.substituteAll(r.variables(key)))
	}
	for _, key := range []string{"containerUser", "remoteUser"} {
		if user := r.substitute(r.text(key)); user != "" {
			r.Settings.User = user
		}
	}
	hooks := r.hooks()
	// An entry point starts a feature's daemon. One that needs privileges could only fail.
	if entrypoint := r.text("entrypoint"); entrypoint != "" && string(r.object["privileged"]) != "true" {
		hooks.PostStart = plan.Script("{ sh -c "+shellQuote(r.substitute(entrypoint))+" || true; }", hooks.PostStart)
	}
	r.Settings.Hooks = r.Settings.Hooks.Then(hooks)
}
