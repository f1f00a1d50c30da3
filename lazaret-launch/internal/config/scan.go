package config

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// The TOML library neither bounds nesting nor tells where an array's element stands. This file does both, from
// the outline of a document: its punctuation, with strings and comments stepped over. It decides no value.

// token is one punctuation mark, a line end, a bare word or a whole string with its quotes.
type token struct {
	text string
	line int
}

const punctuation = "[]{},=.\n"

func tokens(text string) iter.Seq[token] {
	return func(yield func(token) bool) {
		for line := 1; text != ""; {
			size, skip := 1, false
			switch c := text[0]; {
			case c == ' ' || c == '\t' || c == '\r':
				skip = true
			case c == '#':
				size, skip = lengthUntil(text, "\r\n"), true
			case c == '"' || c == '\'':
				size = stringLength(text)
			case strings.IndexByte(punctuation, c) < 0:
				size = lengthUntil(text, punctuation+" \t\r#\"'")
			}
			if !skip && !yield(token{text[:size], line}) {
				return
			}
			line += strings.Count(text[:size], "\n")
			text = text[size:]
		}
	}
}

func lengthUntil(text, stops string) int {
	if i := strings.IndexAny(text, stops); i >= 0 {
		return i
	}
	return len(text)
}

// stringLength measures the string that opens text. An unclosed one takes the rest, where the parser stops too.
func stringLength(text string) int {
	quote, closer := text[0], text[:1]
	if len(text) >= 3 && text[1] == quote && text[2] == quote {
		closer = text[:3]
	}
	for i := len(closer); i < len(text); i++ {
		if quote == '"' && text[i] == '\\' {
			i++
		} else if strings.HasPrefix(text[i:], closer) {
			end := i + len(closer)
			for len(closer) == 3 && end < len(text) && text[end] == quote { // quotes that end the content
				end++
			}
			return end
		}
	}
	return len(text)
}

// excess returns the first line at which text would cost the parser too much, and why.
func excess(text string) (line int, cause string) {
	depth, dots, header, previous := 0, 0, false, "\n"
	var path [maxNesting + 2]int // bytes of the key that is open at each depth; the last is the header's
	for t := range tokens(text) {
		endsKey := t.text == "=" || t.text == "." || header && t.text == "]"
		if endsKey && len(previous) > maxKeyLength {
			return t.line, fmt.Sprintf("a key is longer than %d bytes", maxKeyLength)
		}
		if endsKey && header {
			path[len(path)-1] += len(previous)
		} else if endsKey {
			path[depth] += len(previous)
		}
		length := 0
		for _, part := range path {
			length += part
		}
		if length > maxPathLength {
			return t.line, fmt.Sprintf("the keys that lead to a value are together longer than %d bytes", maxPathLength)
		}
		switch t.text {
		case "[", "{":
			if depth == 0 && previous == "\n" {
				header, path[len(path)-1] = true, 0
			}
			depth, dots = depth+1, 0
		case "]", "}":
			path[depth], header = 0, false
			depth, dots = max(depth-1, 0), 0
		case ".":
			dots++
		case ",", "\n":
			path[depth], dots = 0, 0
		case "=":
			dots = 0
		}
		if depth > maxNesting || dots >= maxNesting {
			return t.line, fmt.Sprintf("nested more than %d levels deep", maxNesting)
		}
		previous = t.text
	}
	return 0, ""
}

// keyPath spells the way to a value, as messages show it: profiles.work.volumes[0].host.
type keyPath string

func (p keyPath) key(name string) keyPath {
	if name == "" || strings.Trim(name, letters+digits+"_-") != "" {
		name = strconv.Quote(name)
	}
	if p == "" {
		return keyPath(name)
	}
	return p + "." + keyPath(name)
}

func (p keyPath) index(i int) keyPath { return p + keyPath("["+strconv.Itoa(i)+"]") }

// locator finds the line of every key and element in a document that the parser has accepted.
type locator struct {
	rest   []token
	lines  map[keyPath]int
	tables map[keyPath]int // how many [[tables]] each path has had
}

func locate(text string) map[keyPath]int {
	l := locator{rest: slices.Collect(tokens(text)), lines: map[keyPath]int{}, tables: map[keyPath]int{}}
	var table keyPath
	for len(l.rest) > 0 {
		switch {
		case l.take("\n"), l.take("]"):
		case l.take("["):
			array := l.take("[")
			line := l.peek().line
			if table = l.key(""); array {
				l.tables[table]++
				table = table.index(l.tables[table] - 1)
				l.lines[table] = line
			}
		default:
			l.pair(table)
		}
	}
	return l.lines
}

func (l *locator) peek() token {
	if len(l.rest) == 0 {
		return token{}
	}
	return l.rest[0]
}

func (l *locator) next() token {
	t := l.peek()
	l.rest = l.rest[min(1, len(l.rest)):]
	return t
}

func (l *locator) take(text string) bool {
	if l.peek().text != text {
		return false
	}
	l.next()
	return true
}

func (l *locator) key(path keyPath) keyPath {
	for {
		t := l.next()
		name := t.text
		if strings.HasPrefix(name, "'") {
			name = strings.Trim(name, "'")
		} else if unquoted, err := strconv.Unquote(name); err == nil {
			name = unquoted
		}
		if path = path.key(name); l.lines[path] == 0 {
			l.lines[path] = t.line
		}
		if !l.take(".") {
			return path
		}
		if n := l.tables[path]; n > 0 {
			path = path.index(n - 1)
		}
	}
}

func (l *locator) pair(table keyPath) {
	path := l.key(table)
	l.take("=")
	l.value(path)
}

func (l *locator) value(path keyPath) {
	switch l.next().text {
	case "[":
		for i := 0; len(l.rest) > 0 && !l.take("]"); {
			if !l.take("\n") && !l.take(",") {
				l.lines[path.index(i)] = l.peek().line
				l.value(path.index(i))
				i++
			}
		}
	case "{":
		for len(l.rest) > 0 && !l.take("}") {
			if !l.take("\n") && !l.take(",") {
				l.pair(path)
			}
		}
	default: // the rest of a float or a date
		for len(l.rest) > 0 && !slices.Contains([]string{"\n", ",", "]", "}"}, l.peek().text) {
			l.next()
		}
	}
}
