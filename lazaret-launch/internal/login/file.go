package login

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"lazaret/lazaret-launch/internal/login/standin"
	"lazaret/lazaret-launch/internal/login/store"
)

type object = map[string]json.RawMessage

const maxKept = 1 << 10 // bytes in one field

// parseFile reads an agent's file, which may start with lines of comment.
func parseFile(untrusted string) (object, error) {
	text := strings.TrimSpace(strings.TrimPrefix(untrusted, "\ufeff"))
	for strings.HasPrefix(text, "//") {
		_, text, _ = strings.Cut(text, "\n")
		text = strings.TrimSpace(text)
	}
	var file object
	if json.Unmarshal([]byte(text), &file) != nil || file == nil {
		return nil, errors.New("it is not a JSON object")
	}
	return file, nil
}

func encode[T any](value T) json.RawMessage {
	data, _ := json.Marshal(value) // only strings, numbers and JSON are given
	return data
}

// field returns nil if there is nothing at path.
func field(value json.RawMessage, path string) json.RawMessage {
	if path == "" {
		return value
	}
	key, rest, _ := strings.Cut(path, "/")
	if text := textOf(value); text != "" { // Gemini keeps an object in a string
		value = json.RawMessage(text)
	}
	var members object
	if json.Unmarshal(value, &members) != nil || len(members) == 0 {
		return nil
	}
	if key == "*" {
		key = slices.Min(slices.Collect(maps.Keys(members)))
	}
	return field(members[key], rest)
}

func withField(value json.RawMessage, path string, inner json.RawMessage) json.RawMessage {
	if path == "" {
		return inner
	}
	key, rest, _ := strings.Cut(path, "/")
	members := object{}
	_ = json.Unmarshal(value, &members) // nil, or an object from an earlier call
	members[key] = withField(members[key], rest, inner)
	return encode(members)
}

func textOf(value json.RawMessage) (text string) {
	_ = json.Unmarshal(value, &text) // anything else is no text
	return text
}

// extract returns the slot's login, if the file holds one that is real.
func (s Slot) extract(file object, written time.Time) (c store.Credential, found bool) {
	entry := field(encode(file), s.Entry)
	c = store.Credential{Access: textOf(field(entry, s.Access)), Obtained: written, Kept: object{}}
	if !standin.IsToken(c.Access) {
		return c, false
	}
	if s.TokenURL != "" {
		c.Refresh = textOf(field(entry, s.Refresh))
	}
	if s.Identity != "" {
		c.Identity = textOf(field(entry, s.Identity))
	}
	c.Expires = standin.Expiry(c.Access)
	var milliseconds float64
	if s.Expires != "" && json.Unmarshal(field(entry, s.Expires), &milliseconds) == nil {
		c.Expires = time.UnixMilli(int64(min(max(milliseconds, 0), 1e14)))
	}
	for _, path := range s.Keep {
		if value := field(entry, path); value != nil && len(value) <= maxKept && !standin.Shows(c, string(value)) {
			c.Kept[path] = value
		}
	}
	var scopes []string
	_ = json.Unmarshal(c.Kept["scopes"], &scopes) // only Claude has them so, and needs them in each answer
	c.Scope = strings.Join(scopes, " ")
	return c, true
}

// render returns the entry that a sandbox gets.
func (s Slot) render(c store.Credential, stand standin.Tokens) string {
	var entry json.RawMessage
	set := func(path string, value json.RawMessage) {
		if path != "" && !bytes.Equal(value, []byte(`""`)) {
			entry = withField(entry, path, value)
		}
	}
	for path, value := range c.Kept {
		set(path, value)
	}
	if s.TokenURL == "" { // the agent keeps its one token in both fields
		stand.Refresh = stand.Access
	}
	set(s.Access, encode(stand.Access))
	set(s.Refresh, encode(stand.Refresh))
	set(s.Identity, encode(stand.Identity))
	set(s.Renewed, encode(c.Obtained.UTC().Format(time.RFC3339)))
	if !c.Expires.IsZero() {
		set(s.Expires, encode(c.Expires.UnixMilli()))
	}
	return string(entry)
}
