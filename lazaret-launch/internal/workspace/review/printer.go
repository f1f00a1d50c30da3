package review

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"strconv"
	"strings"

	"lazaret/internal/escape"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/policy/risk"
)

// printer writes git's output with everything escaped but tabs and line ends.
type printer struct {
	DiffOptions
	out     *bufio.Writer // keeps the first error
	partial []byte
	inHunk  bool
}

func newPrinter(out io.Writer, options DiffOptions) *printer {
	return &printer{DiffOptions: options, out: bufio.NewWriter(out)}
}

func (p *printer) Write(data []byte) (int, error) {
	p.partial = append(p.partial, data...)
	for {
		line, rest, complete := bytes.Cut(p.partial, []byte("\n"))
		if !complete && len(line) < maxLine {
			_, err := p.out.Write(nil)
			return len(data), err
		}
		p.line(p.shade(string(line)), string(line))
		p.partial = rest
	}
}

func (p *printer) shade(line string) string {
	switch {
	case strings.HasPrefix(line, "diff --git "):
		p.inHunk = false
		return p.Colours.Meta
	case strings.HasPrefix(line, "@@"):
		p.inHunk = true
		return p.Colours.Hunk
	case !p.inHunk && (strings.HasPrefix(line, "+++ ") || strings.HasPrefix(line, "--- ")):
		return p.Colours.Meta
	case strings.HasPrefix(line, "+"):
		return p.Colours.New
	case strings.HasPrefix(line, "-"):
		return p.Colours.Old
	}
	return ""
}

func (p *printer) line(colour, text string) {
	cells := strings.Split(text, "\t")
	for i, cell := range cells {
		cells[i] = escape.Text(cell)
	}
	if text = strings.Join(cells, "\t"); colour != "" {
		text = colour + text + "\x1b[m"
	}
	_, _ = p.out.WriteString(text + "\n")
}

func (p *printer) lines(text string) { _, _ = p.Write([]byte(text)) }

func (p *printer) heading(colour, text string) { p.line(colour, "== "+text) }

func (p *printer) log(ctx context.Context, s span) error {
	defer p.lines("\n")
	args := []string{"log", "--no-show-signature", "--no-color", "--reverse", "--format=  %h %s"}
	return s.git.Stream(ctx, nil, p, append(args, s.commitRange()...)...)
}

// patch prints the changes between two trees of the repository in dir. The list is wide, so that no name is cut.
func (p *printer) patch(ctx context.Context, git hostgit.Git, dir, from, to string) error {
	defer p.lines("\n")
	args := []string{
		"diff-tree", "-r", "--find-renames", "--stat=5000", "--stat-graph-width=30", "--summary",
		"--no-ext-diff", "--no-textconv", "--ignore-submodules=none",
	}
	if !p.StatOnly {
		args = append(args, "--patch")
	}
	if dir != "" {
		args = append(args, "--src-prefix=a/"+dir+"/", "--dst-prefix=b/"+dir+"/")
	}
	git = git.Set("core.bigFileThreshold=" + strconv.Itoa(risk.MaxShown))
	return git.Stream(ctx, nil, p, append(args, from, to)...)
}
