package dockerfile

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"

	buildkit "github.com/moby/buildkit/frontend/dockerfile/parser"
	"github.com/moby/buildkit/frontend/dockerfile/shell"

	"lazaret/lazaret-launch/internal/buildstep"
)

// generator writes Dockerfiles from the forms that people use, mixed at random.
type generator struct{ *rand.Rand }

func (g generator) one(of ...string) string { return of[g.IntN(len(of))] }

func (g generator) name() string { return g.one("A", "B", "C", "FROM_IMAGE", "PATH") }

func (g generator) word(depth int) (word string) {
	for range 1 + g.IntN(3) {
		switch kind := g.IntN(9); {
		case kind < 3 || depth == 0:
			word += g.one("v1.2.3", "a.b", "x/y", "a", "é", "-", `\$A`, `\\`, `\"`, "$1", "$$", "$.", "a#")
		case kind == 3:
			word += g.one("$"+g.name(), "${"+g.name()+"}")
		case kind == 4:
			word += "${" + g.name() + g.one(":-", ":+", "-", "+") + g.word(depth-1) + "}"
		case kind == 5:
			word += "${" + g.name() + g.one("#", "##", "%", "%%") + g.one("v", "*.", ".*", "?", "*/", "a*", `\*`, `"a"`) + "}"
		case kind == 6:
			word += "${" + g.name() + g.one("/", "//") + g.one(".", "a", `\/`, "?.", "a*") + "/" + g.one("", "_", "new") + "}"
		case kind == 7:
			word += `"` + g.one("a b", `\n`, "it's", "") + g.word(0) + g.one("", "$"+g.name()) + `"`
		default:
			word += g.one(`'$A \ b'`, `''`, `'"'`, `\ b`)
		}
	}
	return word
}

func (g generator) blank() string {
	return g.one(" ", " ", "\t", "  \\\n  ", " \\ \n# a comment \\\n\n ")
}

func (g generator) heredoc(name string) (word, body string) {
	dash := g.one("", "-")
	end := name
	if dash != "" {
		end = g.one("", "\t") + name
	}
	text := g.one("", "\techo '$A' \"$B\"\n", "# kept\n\n${C:-c} \\$A \\n\n", "one \\\n  two\nFROM x\n")
	return "<<" + dash + g.one(name, `"`+name+`"`, "'"+name+"'"), "\n" + text + end
}

func (g generator) instruction() string {
	first, body := g.heredoc("EOF")
	second, more := g.heredoc("two.txt")
	switch g.IntN(10) {
	case 0:
		return g.one("ARG", "arg") + g.blank() + g.name() + g.one("", "="+g.word(2))
	case 1:
		return "ARG " + g.name() + "=" + g.word(2) + g.blank() + g.name() + "=" + g.word(1)
	case 2, 3:
		return "  ENV" + g.blank() + g.name() + "=" + g.word(2) + g.blank() + g.name() + "=" + g.word(2)
	case 4:
		return "ENV " + g.name() + g.blank() + g.word(2) + g.one("", "  more words")
	case 5:
		return "WORKDIR " + g.one("/", "", "../") + "d" + g.word(1)
	case 6:
		return g.one(`SHELL ["bash", "-ec"]`, "# a comment", "")
	case 7:
		return "RUN " + g.one("", "--network=default"+g.blank()) +
			g.one("echo"+g.blank()+g.word(1), `["echo", "$A <<B"]`, "[ -e a ] || b", "echo '<<A'")
	case 8:
		return "RUN " + g.one(first+body, "cat "+first+" >a"+body, "diff "+first+" /dev/fd/3 3"+second+body+more)
	}
	return "COPY " + first + " /file" + body
}

func (g generator) file() string {
	lines := []string{g.one("# syntax=docker/dockerfile:1", ""), "ARG A=" + g.word(1) + " B", "FROM image AS s0"}
	for stage := range 2 {
		for range g.IntN(8) {
			lines = append(lines, g.instruction())
		}
		lines = append(lines, fmt.Sprintf("from s%d as s%d", stage, stage+1))
	}
	return strings.Join(append(lines, "RUN end"), "\n")
}

// asBuildkit lists what each step of a chain of stages gets, by buildkit's parser and its expansion.
func asBuildkit(text string) (steps []string, err error) {
	parsed, err := buildkit.Parse(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	globals := variables{}
	known, dir, sh := globals, "/", []string{"/bin/sh", "-c"}
	expand := func(word string, skipQuotes bool) string {
		lex := shell.NewLex('\\')
		lex.SkipProcessQuotes = skipQuotes
		value, _, failure := lex.ProcessWord(word, shell.EnvsFromSlice(entries(known)))
		if failure != nil {
			err = failure
		}
		return value
	}
	for _, node := range parsed.AST.Children {
		var args []string
		for next := node.Next; next != nil; next = next.Next {
			args = append(args, next.Value)
		}
		content := func() string {
			if doc := node.Heredocs[0]; doc.Chomp {
				return buildkit.ChompHeredocContent(doc.Content)
			}
			return node.Heredocs[0].Content
		}
		switch strings.ToUpper(node.Value) {
		case "FROM":
			if args[0] == "image" {
				known = variables{"PATH": "/bin", "FROM_IMAGE": "image"}
			}
		case "ARG":
			for _, arg := range args {
				if name, value, hasValue := strings.Cut(arg, "="); hasValue {
					known[name] = expand(value, false)
				} else if value, isGlobal := globals[name]; isGlobal {
					known[name] = value
				}
			}
		case "ENV":
			set := variables{}
			for pair := range slices.Chunk(args, 3) {
				set[pair[0]] = expand(pair[1], false)
			}
			maps.Copy(known, set)
		case "WORKDIR":
			if name := expand(args[0], false); path.IsAbs(name) {
				dir = path.Clean(name)
			} else {
				dir = path.Join(dir, name)
			}
			steps = append(steps, dir)
		case "SHELL":
			sh = args
		case "COPY":
			if node.Heredocs[0].Expand {
				steps = append(steps, expand(content(), true))
			} else {
				steps = append(steps, content())
			}
		case "RUN":
			if doc, _ := buildkit.ParseHeredoc(args[0]); doc != nil {
				args[0] = content()
			} else {
				for _, doc := range node.Heredocs {
					args[0] += "\n" + doc.Content + doc.Name
				}
			}
			if !node.Attributes["json"] {
				args = slices.Concat(sh, args)
			}
			steps = append(steps, fmt.Sprintf("%q %q", args, entries(known)))
		}
	}
	return steps, err
}

func entries(v variables) (list []string) {
	for _, name := range slices.Sorted(maps.Keys(v)) {
		list = append(list, name+"="+v[name])
	}
	return list
}

// asRewritten lists the same, from the text that Podman would get.
func asRewritten(text string) (steps []string, err error) {
	r, written, err := rewritten(text, Options{})
	for line := range strings.SplitSeq(written, "\n") {
		name, rest, _ := strings.Cut(line, " ")
		switch words, _ := array(rest); name {
		case "WORKDIR":
			dir, _, _ := shell.NewLex('\\').ProcessWord(rest, shell.EnvsFromSlice(nil))
			steps = append(steps, dir)
		case "COPY":
			steps = append(steps, r.Inline[strings.TrimPrefix(words[0], InlineDir+"/")])
		case "RUN":
			step, command, _ := buildstep.Read(words)
			known := variables{"PATH": "/bin", "FROM_IMAGE": "image"}
			for _, entry := range step.Env {
				name, value, _ := strings.Cut(entry, "=")
				known[name] = value
			}
			steps = append(steps, fmt.Sprintf("%q %q", command, entries(known)))
		}
	}
	return steps, err
}

func TestAFileMeansWhatItDoesToBuildkit(t *testing.T) {
	const files = 2000
	compared := 0
	for seed := range uint64(files) {
		text := generator{rand.New(rand.NewPCG(seed, 0))}.file()
		want, err := asBuildkit(text)
		if err != nil {
			continue
		}
		compared++
		if got, err := asRewritten(text); err != nil || !slices.Equal(got, want) {
			t.Fatalf("seed %d:\n%s\n\ngot  %q\nwant %q\n%v", seed, text, got, want, err)
		}
	}
	if compared < files*9/10 {
		t.Errorf("buildkit took only %d files", compared)
	}
}
