package sandboxinit

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"lazaret/internal/atomicfile"
	"lazaret/internal/plan"
)

// placeLogins writes the stand-ins of the user's logins where the agent looks for them. They cannot be mounted, since
// an agent replaces its file at each refresh. If that fails, the agent says that it is not logged in.
func placeLogins() {
	names, _ := filepath.Glob(filepath.Join(plan.RunDir, plan.LoginsName, "*"))
	for _, name := range names {
		var entry plan.LoginEntry
		if data, err := os.ReadFile(name); err == nil && json.Unmarshal(data, &entry) == nil {
			_ = placeLogin(entry)
		}
	}
}

func placeLogin(entry plan.LoginEntry) error {
	held, _ := os.ReadFile(entry.File) // no file, no login
	members := map[string]json.RawMessage{}
	if entry.Key != "" {
		if json.Unmarshal(held, &members) != nil || members == nil {
			members = map[string]json.RawMessage{}
		}
		held = members[entry.Key]
	}
	isOurs := strings.Contains(string(held), plan.PlaceholderMark)
	hasToken := regexp.MustCompile(`"` + regexp.QuoteMeta(entry.Token) + `"\s*:\s*"[^"]`).Match(held)
	// A real login may be the host's own, in a volume.
	if !isOurs && (hasToken || entry.Value == "") {
		return nil
	}
	content := []byte(entry.Value)
	switch {
	case entry.Key == "" && entry.Value == "":
		return os.Remove(entry.File)
	case entry.Key != "":
		members[entry.Key] = content
		if entry.Value == "" {
			delete(members, entry.Key)
		}
		content, _ = json.Marshal(members) // each member is JSON
	}
	if err := os.MkdirAll(filepath.Dir(entry.File), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(entry.File, content, 0o600)
}
