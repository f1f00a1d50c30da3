package devcontainer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tailscale/hujson"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/plan"
)

// object is a JSON object. It is not decoded into a struct, which would ignore the case of its keys.
type object map[string]json.RawMessage

// parseObject reads JSON with comments and trailing commas.
func parseObject(name, text string) (object, error) {
	if strings.Count(text, "{")+strings.Count(text, "[") > maxBrackets {
		return nil, fail.New(fmt.Sprintf("%s has more than %d objects and arrays", name, maxBrackets), "shorten it")
	}
	standard, err := hujson.Standardize([]byte(text + "\n")) // a comment on the last line needs its end
	if err != nil {
		hint := "the file must be JSON, which may have comments and trailing commas"
		if strings.ContainsAny(text, "\u00a0\u2018\u2019\u201c\u201d") {
			hint = "the file holds curly quotes or no-break spaces, as text copied from a web page may; retype them"
		}
		return nil, fail.New(name+": "+escape.Text(strings.TrimPrefix(err.Error(), "hujson: ")), hint)
	}
	var top object
	if json.Unmarshal(standard, &top) != nil || top == nil {
		return nil, fail.New(name+" does not hold an object", "start it with { and end it with }")
	}
	return top, nil
}

// fields takes values out of one object, so that those which nothing took can be named.
type fields struct {
	object
	prefix string
	err    error // the first mistake
}

func (f *fields) refuse(key, cause, hint string) {
	if f.err == nil {
		f.err = fail.Hint(errors.New(escape.Text(f.prefix+key)+" "+cause), hint)
	}
}

// take decodes a key as a T, which wanted describes. A key that is missing or null gives the zero T.
func take[T any](f *fields, key, wanted string) (value T) {
	raw, present := f.object[key]
	delete(f.object, key)
	if present && json.Unmarshal(raw, &value) != nil {
		f.refuse(key, "must be "+wanted, "see the reference at containers.dev")
	}
	return value
}

func (f *fields) text(key string) string { return take[string](f, key, "a string") }

// texts is one string, or an array of them.
type texts []string

func (t *texts) UnmarshalJSON(data []byte) error {
	var one string
	if data[0] == '"' && json.Unmarshal(data, &one) == nil {
		*t = texts{one}
		return nil
	}
	return json.Unmarshal(data, (*[]string)(t))
}

// scalar is a string, or a number or boolean as it was written. null is "".
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	if strings.IndexByte(`"[{n`, data[0]) >= 0 {
		return json.Unmarshal(data, (*string)(s))
	}
	*s = scalar(data)
	return nil
}

// variables is an object of scalars, in the order written, since one may use those before it. A null is left out.
type variables []plan.Variable

func (v *variables) UnmarshalJSON(data []byte) error {
	var values map[string]*scalar
	if err := json.Unmarshal(data, &values); err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	_, _ = decoder.Token() // the brace; that all of it can be read is known by now
	for decoder.More() {
		key, _ := decoder.Token()
		_, _ = decoder.Token()
		if name, _ := key.(string); values[name] != nil {
			*v = append(*v, plan.Variable{Name: name, Value: string(*values[name])})
		}
	}
	return nil
}

func (f *fields) variables(key string) variables {
	return take[variables](f, key, "an object of strings")
}

// saysNothing reports whether a value is one that asks for nothing.
func saysNothing(raw json.RawMessage) bool {
	switch strings.Join(strings.Fields(string(raw)), "") {
	case "null", "false", `""`, "[]", "{}":
		return true
	}
	return false
}
