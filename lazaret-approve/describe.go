package main

import (
	"fmt"
	"strings"
	"unicode"

	"lazaret/internal/escape"
	"lazaret/lazaret-approve/internal/hostexec"
	"lazaret/lazaret-approve/internal/prompt"
	"lazaret/policy/command"
)

// A prompt describes the very hostexec.Command that will run, and never the text that it was parsed from.

func programFields(c hostexec.Command) []prompt.Field {
	fields := []prompt.Field{{Label: "Program", Text: word(c.Program())}}
	if c.Target() != c.Program() {
		fields[0].Text += " -> " + word(c.Target())
	}
	switch c.Planted() {
	case "":
	case c.Target():
		fields = append(fields,
			warning("A sandbox can write this program. Approving it runs the sandbox's own code as you."))
	default:
		fields = append(fields,
			warning("A sandbox can write "+word(c.Planted())+", which decides what this program runs."))
	}
	return fields
}

func argumentFields(c hostexec.Command) []prompt.Field {
	args := c.Argv()[1:]
	if len(args) == 0 {
		return []prompt.Field{{Label: "Arguments", Text: "(none)"}}
	}
	fields := make([]prompt.Field, len(args))
	for i, arg := range args {
		fields[i] = prompt.Field{Label: fmt.Sprintf("%9d", i+1), Text: word(arg)}
	}
	fields[0].Label = "Args    1"
	return fields
}

func (r *request) surroundings(c hostexec.Command, writable hostexec.Writable) []prompt.Field {
	remark := note("This is your own copy, without the sandbox's private changes.")
	if !r.manifest.Private || r.writableNow(c.Dir()) {
		remark = warning("The sandbox can write here, and the program may obey its files.")
	}
	fields := []prompt.Field{{Label: "Directory", Text: word(c.Dir())}, remark}
	if exposed := c.ExposedPath(writable); len(exposed) > 0 {
		fields = append(fields, warning("A sandbox can write "+word(exposed[0])+", which is on the program's PATH."))
	}
	return fields
}

func notes(raw string, c hostexec.Command) []prompt.Field {
	var fields []prompt.Field
	if command.IsShell(c.Program()) {
		fields = append(fields, warning("This program is a shell: it runs its arguments as code."))
	} else if command.HasShellSyntax(raw) {
		fields = append(fields, note("Here no shell runs: the program gets ; | & $ < > \\ as plain text."))
	}
	if strings.ContainsFunc(command.Join(c.Argv()), func(r rune) bool { return r > unicode.MaxASCII }) {
		fields = append(fields, note("Some characters are not ASCII, and may only look familiar."))
	}
	return fields
}

func warning(text string) prompt.Field {
	return prompt.Field{Label: "Warning", Text: text, Kind: prompt.Warning}
}

func note(text string) prompt.Field {
	return prompt.Field{Label: "Note", Text: text, Kind: prompt.Prose}
}

// word quotes text unless its start, its end and every character are plain to see.
func word(text string) string {
	if quoted := escape.Quote(text); text == "" || quoted != `"`+text+`"` || strings.ContainsAny(text, " (") {
		return quoted
	}
	return text
}
