package dockerfile

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
)

// variables are the values of ARG and ENV.
type variables map[string]string

const nameBytes = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

var errTooLong = fail.New(fmt.Sprintf("a value grows beyond %d KiB", maxValue>>10), "shorten it")

// expander expands the words of one instruction, and keeps the first mistake.
type expander struct {
	syntax
	known  variables
	missed bool // a variable was not set
	err    error
}

// word expands variables and removes quotes, as a shell would.
func (x *expander) word(text string) string {
	e := expansion{expander: x, escape: byte(x.syntax), rest: text, quotes: true, most: maxValue}
	return e.until(0, false)
}

// text expands the variables of a here-document, where quotes mean nothing.
func (x *expander) text(text string) string {
	e := expansion{expander: x, escape: '\\', rest: text, most: len(text) + maxValue}
	return e.until(0, false)
}

func (x *expander) fail(err error) { x.err = cmp.Or(x.err, err) }

type expansion struct {
	*expander
	escape      byte
	rest        string
	quotes      bool
	depth, most int
}

// until expands up to the byte end, which it consumes. 0 stands for the end of the text. A pattern keeps its escapes.
func (e *expansion) until(end byte, isPattern bool) string {
	e.depth++
	defer func() { e.depth-- }()
	if e.depth > maxNesting {
		e.fail(fail.New("variables are nested too deeply", "give the inner ones an ARG of their own"))
	}
	var out strings.Builder
	for e.rest != "" && e.err == nil {
		part := e.take(1)
		switch c := part[0]; {
		case c == end:
			return out.String()
		case c == '$':
			part = e.variable()
		case c == e.escape && (end != '"' || strings.IndexAny(e.rest, `$"`+part) == 0):
			if !isPattern {
				part = ""
			}
			part += e.take(1)
		case c == '"' && e.quotes:
			part = e.until('"', isPattern)
		case c == '\'' && e.quotes && end != '"':
			var closed bool
			if part, e.rest, closed = strings.Cut(e.rest, "'"); !closed {
				e.fail(unclosed('\''))
			}
		}
		if out.WriteString(part); out.Len() > e.most {
			e.fail(errTooLong)
		}
	}
	if end != 0 {
		e.fail(unclosed(end))
	}
	return out.String()
}

func (e *expansion) take(length int) string {
	taken := e.rest[:min(length, len(e.rest))]
	e.rest = e.rest[len(taken):]
	return taken
}

// skip consumes prefix, if it comes next.
func (e *expansion) skip(prefix string) (found bool) {
	e.rest, found = strings.CutPrefix(e.rest, prefix)
	return found
}

func unclosed(end byte) error { return fail.Hint(fmt.Errorf("a closing %c is missing", end), "add it") }

// name reads a variable's name, which may be a number or one of a shell's special parameters.
func (e *expansion) name() string {
	if strings.IndexAny(e.rest, "@*#?-$!") == 0 {
		return e.take(1)
	}
	after := strings.TrimLeftFunc(e.rest, unicode.IsDigit)
	if after == e.rest {
		after = strings.TrimLeftFunc(e.rest, func(c rune) bool {
			return unicode.IsLetter(c) || unicode.IsDigit(c) || c == '_'
		})
	}
	return e.take(len(e.rest) - len(after))
}

// variable reads what follows a $.
func (e *expansion) variable() string {
	braced := e.skip("{")
	name := e.name()
	if !braced && name == "" {
		return "$"
	}
	value, set := e.known[name]
	e.missed = e.missed || !set
	if !braced || name != "" && e.skip("}") {
		return value
	}
	modifier := e.take(1)
	if modifier == ":" {
		modifier += e.take(1)
		set = value != ""
	}
	switch modifier {
	case "-", ":-":
		if other := e.until('}', false); !set {
			return other
		}
	case "+", ":+":
		if other := e.until('}', false); set {
			return other
		}
	case "?", ":?":
		if message := e.until('}', false); !set {
			e.fail(fail.New(escape.Text(name+" has no value: "+message), "give its ARG a default"))
		}
	case "#", "%":
		longest := e.skip(modifier)
		return e.trim(value, modifier, e.until('}', true), longest)
	case "/":
		return e.replace(value)
	default:
		e.fail(fail.New("this form of ${"+escape.Text(name)+"...} is not one of Docker's",
			"after the name write }, or one of :- :+ :? - + ? # ## % %% / //"))
	}
	return value
}

func (e *expansion) trim(value, side, pattern string, longest bool) string {
	around := `^(?:%s)(.*)`
	if side == "%" && longest {
		around = `^(.*?)(?:%s)$`
	} else if side == "%" {
		around = `^(.*)(?:%s)$`
	}
	if match := e.compile(around, pattern, longest).FindStringSubmatch(value); match != nil {
		return match[1]
	}
	return value
}

func (e *expansion) replace(value string) string {
	all := e.skip("/")
	pattern := e.compile("%s", e.until('/', true), true)
	replacement := e.until('}', true)
	count := 1
	if all {
		count = -1
	}
	var out strings.Builder
	done := 0
	for _, at := range pattern.FindAllStringIndex(value, count) {
		if out.WriteString(value[done:at[0]] + replacement); out.Len() > e.most {
			e.fail(errTooLong)
			break
		}
		done = at[1]
	}
	return out.String() + value[done:]
}

// compile puts a shell's pattern into a regular expression. Only * and ? are special, as in Docker.
func (e *expansion) compile(around, pattern string, greedy bool) *regexp.Regexp {
	var out strings.Builder
	escaped := false
	for _, c := range pattern {
		switch {
		case escaped || !strings.ContainsRune(`\*?`, c):
			out.WriteString(regexp.QuoteMeta(string(c)))
		case c == '?':
			out.WriteString(".")
		case c == '*' && greedy:
			out.WriteString(".*")
		case c == '*':
			out.WriteString(".*?")
		}
		escaped = c == '\\' && !escaped
	}
	if out.Len() > maxPattern {
		e.fail(fail.New(fmt.Sprintf("a pattern is longer than %d bytes", maxPattern), "shorten it"))
		out.Reset()
	}
	return regexp.MustCompile("(?s)" + fmt.Sprintf(around, out.String()))
}

// Quote writes value as one word of an instruction, which then holds exactly value for Podman.
func Quote(value string) (string, error) {
	if strings.ContainsAny(value, "\r\n\x00") {
		return "", fail.New(quoted(value)+" has several lines, which a Dockerfile cannot hold", "write it on one line")
	}
	return literal(value), nil
}

func literal(value string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`).Replace(value) + `"`
}

func quoted(untrusted string) string { return escape.Quote(untrusted) }

// IsName reports whether text can stand before the = of an ARG or ENV instruction.
func IsName(text string) bool { return text != "" && strings.Trim(text, nameBytes) == "" }
