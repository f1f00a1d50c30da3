package build

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"lazaret/internal/escape"
)

// progress passes a build's output on, line by line. Install scripts write there, so it is escaped.
type progress struct {
	out  io.Writer
	show func(line string) string

	hasBegun bool
	line     []byte
	tail     string // of what the steps printed. Podman's words would bring in all that their scripts can say
	step     string // the latest, as it was shown
	failed   bool   // Podman is repeating a RUN, which may be a long script
	cause    string // what follows that
}

func (p *progress) Write(untrusted []byte) (int, error) {
	p.hasBegun = true
	for _, b := range untrusted {
		if b == '\n' || b == '\r' {
			p.flush()
		} else if len(p.line) < maxLine {
			p.line = append(p.line, b)
		}
	}
	return len(untrusted), nil
}

func (p *progress) flush() {
	line := string(p.line)
	p.line = p.line[:0]
	p.failed = p.failed || strings.HasPrefix(line, `Error: building at STEP "RUN`)
	if p.failed {
		if end := strings.LastIndex(line, `": `); end >= 0 {
			p.cause = strings.TrimPrefix(line[end+len(`": `):], "while running runtime: ")
		}
		return
	}
	shown := line
	if p.show != nil {
		shown = p.show(line)
	}
	shown = shorten(shown)
	if _, _, isStep := CutStep(line); isStep {
		p.step = shown
	} else {
		p.tail = p.tail[max(len(p.tail)-tailSize, 0):] + line + "\n"
	}
	p.print(shown)
}

func (p *progress) print(line string) {
	if line != "" {
		_, _ = fmt.Fprintln(p.out, "  "+escape.Text(line)) // a closed stderr is no reason to fail the build
	}
}

// finish names the step that failed, and returns the end of the output.
func (p *progress) finish() string {
	p.flush()
	if p.failed {
		p.print("failed (" + p.cause + "): " + cmp.Or(p.step, "the last step"))
	}
	return p.tail + p.cause
}

// CutStep splits Podman's announcement of a step, such as "[1/2] STEP 3/9: RUN make", after its colon.
func CutStep(line string) (heading, instruction string, isStep bool) {
	heading, instruction, isStep = strings.Cut(line, ": ")
	return heading + ": ", instruction, isStep &&
		strings.HasPrefix(strings.TrimLeft(heading, "[0123456789/] "), "STEP ")
}

// shorten drops the lines that tell a person nothing, and cuts a step's script short.
func shorten(line string) string {
	line = strings.Join(strings.Fields(line), " ")
	if heading, instruction, isStep := CutStep(line); isStep {
		name, _, _ := strings.Cut(instruction, " ")
		if slices.Contains([]string{"ARG", "ENV", "LABEL", "FROM", "USER", "ENTRYPOINT", "CMD"}, name) {
			return ""
		}
		if runes := []rune(instruction); len(runes) > maxStep {
			return heading + string(runes[:maxStep]) + "..."
		}
		return line
	}
	for _, noise := range []string{"--> ", "COMMIT ", "Successfully tagged "} {
		if strings.HasPrefix(strings.TrimLeft(line, "[0123456789/] "), noise) {
			return ""
		}
	}
	if isID := len(line) >= 8 && strings.Trim(line, "0123456789abcdef") == ""; isID {
		return ""
	}
	return line
}
