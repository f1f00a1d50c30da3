package dockerfile

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode"

	"lazaret/internal/fail"
)

// instruction is one logical line of a Dockerfile.
type instruction struct {
	place    string   // its line's number, for errors
	name     string   // in upper case
	flags    []string // without their dashes, quotes and escapes
	rest     string
	heredocs []heredoc
	trigger  *instruction // of ONBUILD
}

// heredoc is the text after a <<NAME.
type heredoc struct {
	word      string // as it stands in the instruction
	name      string
	literal   bool // the name was quoted, so variables are not expanded
	stripTabs bool
	body      string // as written
}

func (doc heredoc) content() string {
	if !doc.stripTabs {
		return doc.body
	}
	var content strings.Builder
	for line := range strings.Lines(doc.body) {
		content.WriteString(strings.TrimLeft(line, "\t"))
	}
	return content.String()
}

// lineError is a mistake on one line.
type lineError struct {
	place string
	err   error
}

func (e lineError) Error() string { return fmt.Sprintf("%s: %v", e.place, e.err) }
func (e lineError) Unwrap() error { return e.err }

var (
	heredocWord = lazyPattern(`^\d*<<(-?)\s*([^<]+)$`)
	directive   = lazyPattern(`(?i)^\s*#\s*(syntax|escape|check)\s*=\s*(.+?)\s*$`)
)

// lazyPattern spares every launch the cost of compiling.
func lazyPattern(text string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(text) })
}

// syntax is a file's escape character: a backslash, or a backtick.
type syntax byte

// scanner reads instructions from lines.
type scanner struct {
	syntax
	lines []string
	next  int
}

func scan(text string) ([]instruction, syntax, error) {
	s := scanner{syntax: '\\', lines: strings.Split(text, "\n")}
	for ; s.next < len(s.lines) && directive().MatchString(s.lines[s.next]); s.next++ {
		if match := directive().FindStringSubmatch(s.lines[s.next]); strings.EqualFold(match[1], "escape") {
			if match[2] != "`" && match[2] != `\` {
				return nil, 0, lineError{s.place(), fail.New("the escape character must be \\ or `", "correct it")}
			}
			s.syntax = syntax(match[2][0])
		}
	}
	var all []instruction
	for s.next < len(s.lines) {
		if isBlank(s.lines[s.next]) {
			s.next++
			continue
		}
		place := s.place()
		in, err := s.instruction(place, s.logicalLine())
		if err == nil && len(all) == maxInstructions {
			err = fail.New(fmt.Sprintf("there are more than %d instructions", maxInstructions), "join some")
		}
		if err != nil {
			return nil, 0, lineError{place, err}
		}
		all = append(all, in)
	}
	return all, s.syntax, nil
}

func (s *scanner) place() string { return fmt.Sprint(s.next + 1) }

func isBlank(line string) bool {
	line = strings.TrimSpace(line)
	return line == "" || line[0] == '#'
}

// logicalLine joins continued lines, and skips the comments and empty lines between them.
func (s *scanner) logicalLine() string {
	var joined strings.Builder
	mark := string(rune(s.syntax))
	for s.next < len(s.lines) {
		line := s.lines[s.next]
		s.next++
		if isBlank(line) {
			continue
		}
		start, continued := strings.CutSuffix(strings.TrimRight(line, " \t"), mark)
		if !continued || strings.HasSuffix(start, mark) {
			joined.WriteString(line)
			break
		}
		joined.WriteString(start)
	}
	return strings.TrimSpace(joined.String())
}

func (s *scanner) instruction(place, line string) (instruction, error) {
	in := instruction{place: place}
	in.name, in.rest = s.cutWord(line)
	in.name = strings.ToUpper(in.name)
	for strings.HasPrefix(in.rest, "--") {
		var flag string
		if flag, in.rest = s.cutWord(in.rest); flag == "--" {
			break
		}
		in.flags = append(in.flags, s.unquote(flag[2:]))
	}
	if in.rest == "" {
		return in, fail.New(quoted(in.name)+" is not a whole instruction",
			"complete it, or end the line before it with a backslash")
	}
	switch in.name {
	case "ONBUILD":
		if next, _ := s.cutWord(strings.ToUpper(in.rest)); next == "ONBUILD" || next == "FROM" {
			return in, fail.New(next+" cannot follow ONBUILD", "remove the line")
		}
		trigger, err := s.instruction(place, in.rest)
		in.trigger = &trigger
		return in, err
	case "RUN", "COPY", "ADD":
		return in, s.readHeredocs(&in)
	case "FROM", "ARG", "ENV", "LABEL", "USER", "WORKDIR", "SHELL",
		"CMD", "ENTRYPOINT", "EXPOSE", "HEALTHCHECK", "MAINTAINER", "STOPSIGNAL", "VOLUME":
		return in, nil
	}
	return in, fail.New(quoted(in.name)+" is not an instruction",
		"correct it, or end the line before it with a backslash")
}

func (s *scanner) readHeredocs(in *instruction) error {
	if _, isArray := array(in.rest); isArray {
		return nil
	}
	const shell = syntax('\\') // whatever the file's is
	words := shell.split(in.rest)
	for i, word := range words {
		if strings.TrimLeft(word, "0123456789") == "<<" && i+1 < len(words) {
			word += words[i+1]
		}
		match := heredocWord().FindStringSubmatch(word)
		if match == nil || match[2] == "-" {
			continue
		}
		doc := heredoc{
			word: word, name: shell.unquote(match[2]), literal: strings.ContainsAny(match[2], `"'`),
			stripTabs: match[1] != "",
		}
		if s.readBody(&doc) {
			in.heredocs = append(in.heredocs, doc)
		} else if !strings.Contains(in.rest, "((") { // where it is a shift
			return fail.New("no line closes "+quoted(word), "end the text with a line that holds only its name")
		}
	}
	return nil
}

func (s *scanner) readBody(doc *heredoc) (closed bool) {
	for i, line := range s.lines[s.next:] {
		if line == doc.name || doc.stripTabs && strings.TrimLeft(line, "\t") == doc.name {
			doc.body = strings.Join(append(s.lines[s.next:s.next+i:s.next+i], ""), "\n")
			s.next += i + 1
			return true
		}
	}
	return false
}

// array reads the JSON form of an instruction.
func array(text string) (words []string, isArray bool) {
	err := json.Unmarshal([]byte(text), &words)
	return words, err == nil && words != nil
}

// cutWord splits text at the first blank that is neither quoted nor escaped.
func (x syntax) cutWord(text string) (word, rest string) {
	var quote rune
	escaped := false
	for i, c := range text {
		switch {
		case escaped:
			escaped = false
		case c == rune(x) && quote != '\'':
			escaped = true
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'':
			quote = c
		case unicode.IsSpace(c):
			return text[:i], strings.TrimSpace(text[i:])
		}
	}
	return text, ""
}

func (x syntax) split(text string) []string {
	var words []string
	for text != "" {
		var word string
		word, text = x.cutWord(text)
		words = append(words, word)
	}
	return words
}

// words reads a list in either of its forms.
func (x syntax) words(text string) []string {
	if words, isArray := array(text); isArray {
		return words
	}
	return x.split(text)
}

// unquote removes quotes and escapes, and expands nothing.
func (x syntax) unquote(word string) string {
	var plain []byte
	var quote byte
	for i := 0; i < len(word); i++ {
		switch c := word[i]; {
		case c == byte(x) && i+1 < len(word):
			i++
			plain = append(plain, word[i])
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		default:
			plain = append(plain, c)
		}
	}
	return string(plain)
}
