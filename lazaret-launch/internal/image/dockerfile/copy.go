package dockerfile

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/buildstep"
)

// copying is a COPY or an ADD.
type copying struct {
	buildstep.Copy
	written string  // the instruction
	from    *origin // where the sources lie, if not in the context
	folder  string  // ProjectDir or InlineDir; without that and from, the source is an address

	keepGit, unpackDownload bool
}

func (p *parser) readCopyFlags(s *stage, x *expander, in instruction) (c copying, err error) {
	c.written, c.Unpack = in.name+" "+in.rest, in.name == "ADD"
	for _, flag := range in.flags {
		name, value, hasValue := strings.Cut(flag, "=")
		isOn := !hasValue || strings.EqualFold(value, "true")
		switch in.name + " " + name {
		case "COPY link", "ADD link": // it changes only how layers are cached
		case "COPY chown", "ADD chown":
			c.Chown = x.word(value)
		case "COPY chmod", "ADD chmod":
			c.Chmod = x.word(value)
		case "COPY exclude", "ADD exclude":
			c.Excluded = append(c.Excluded, value)
		case "COPY parents":
			c.Parents = isOn
		case "COPY from":
			from, err := p.source(s, x.word(value))
			if err != nil {
				return c, err
			}
			c.from = &from
		case "ADD checksum":
			c.Checksum = x.word(value)
		case "ADD keep-git-dir":
			c.keepGit = isOn
		case "ADD unpack":
			c.Unpack, c.unpackDownload = isOn, isOn
		default:
			return c, unknownFlag(in, flag)
		}
	}
	if strings.Trim(c.Chown+c.Chmod, nameBytes+":.-+=,@") != "" {
		x.fail(fail.New(quoted(c.Chown+c.Chmod)+" is no owner or mode", "correct --chown or --chmod"))
	}
	return c, nil
}

// readCopy reads COPY and ADD.
func (p *parser) readCopy(s *stage, x *expander, in instruction) error {
	c, err := p.readCopyFlags(s, x, in)
	if err != nil {
		return err
	}
	words := x.words(in.rest)
	if len(words) < 2 {
		return fail.New(in.name+" needs a source and a destination", "write "+in.name+" SOURCE DESTINATION")
	}
	last := len(words) - 1
	c.To = s.destination(x.word(words[last]), last)
	files := c
	files.folder = ProjectDir
	var others []step
	for _, word := range words[:last] {
		if at := slices.IndexFunc(in.heredocs, func(doc heredoc) bool { return doc.word == word }); at >= 0 {
			others = append(others, p.copyInline(x, c, in.heredocs[at]))
			continue
		}
		switch source := x.word(word); {
		case c.from != nil:
			files.Sources = append(files.Sources, source)
		case !strings.Contains(source, "://") && !strings.HasPrefix(source, "git@"):
			p.addSource(x, source)
			files.Sources = append(files.Sources, source)
		case in.name == "ADD":
			others = append(others, p.download(s, x, c, source))
		default:
			x.fail(fail.New("COPY cannot fetch "+quoted(source), "use ADD"))
		}
	}
	if c.Checksum != "" && (len(files.Sources) > 0 || last > 1) {
		x.fail(fail.New("--checksum is for one download", "give that an ADD of its own"))
	}
	if len(files.Sources) > 0 {
		s.steps = append(s.steps, files)
	}
	s.steps = append(s.steps, others...)
	return nil
}

// destination ends in a slash if it has to be a folder.
func (s *stage) destination(written string, sources int) string {
	whole := s.absolute(written)
	if whole != "/" && (sources > 1 || strings.HasSuffix(written, "/") || path.Base(written) == ".") {
		return whole + "/"
	}
	return whole
}

// inContext cleans a source. As in Docker, nothing lies above the context: ../a is a.
func inContext(source string) string { return cmp.Or(path.Join("/", source)[1:], ".") }

// addSource notes that a step reads a pattern of the context.
func (p *parser) addSource(x *expander, source string) {
	if _, err := path.Match(source, ""); err != nil {
		x.fail(fail.New(quoted(source)+" is not a valid pattern", "close its ["))
	}
	p.Sources = append(p.Sources, inContext(source))
}

// copyInline makes a here-document a file of the context. Its path there stands for its content.
func (p *parser) copyInline(x *expander, c copying, doc heredoc) copying {
	content := doc.content()
	if !doc.literal {
		content = x.text(content)
	}
	name := path.Join(sum(content)[:32], path.Base(path.Join("/", doc.name)))
	p.Inline[name] = content
	p.size += len(content)
	c.Sources, c.from, c.folder, c.Parents = []string{name}, nil, InlineDir, false
	return c
}

func (c copying) write(w *writer) (line, inputs string) {
	var reads, words []string
	needsStep := c.hasNewerFlags()
	for _, source := range c.Sources {
		isPattern := buildstep.IsPattern(source)
		switch {
		case c.from != nil:
			// Podman fails if a pattern matches nothing, and what a stage holds is not known yet.
			needsStep = needsStep || isPattern
			source = path.Join("/", source)
		case c.folder == ProjectDir:
			reads = append(reads, inContext(source))
			digest, hasOddName := w.files(inContext(source))
			if digest == "" { // Docker takes a pattern that matches nothing
				continue
			}
			// Podman 4.3 takes each match for a pattern again, and to Podman 5, ** is more than *.
			needsStep = needsStep || isPattern && hasOddName || strings.Contains(source, "**")
			source = path.Join(c.folder, inContext(source))
		case c.folder == InlineDir:
			source = path.Join(c.folder, source)
		}
		words = append(words, escaped(source))
	}
	switch {
	case len(words) == 0:
		return "", ""
	case needsStep:
		return c.asStep(reads).write(w)
	}
	line, inputs = "COPY ", w.inputs(reads)
	if c.Unpack {
		line = "ADD "
	}
	if c.from != nil {
		line += "--from=" + w.name(*c.from) + " "
		inputs += w.inputs(nil, *c.from)
	}
	if c.Chown != "" {
		line += "--chown=" + c.Chown + " "
	}
	if c.Chmod != "" {
		line += "--chmod=" + c.Chmod + " "
	}
	return line + Array(append(words, escaped(c.To))...), inputs
}

// hasNewerFlags finds those that Podman 4.3 lacks.
func (c copying) hasNewerFlags() bool {
	hasModeInLetters := strings.Trim(c.Chmod, "01234567") != ""
	return c.Parents || len(c.Excluded) > 0 || c.Checksum != "" || hasModeInLetters
}

// asStep has lazaret-step do the copying, which is slower.
func (c copying) asStep(reads []string) *running {
	r := &running{Step: buildstep.Step{Name: c.written, Copy: &c.Copy, Offline: true}, reads: reads}
	m := buildstep.Mount{Type: buildstep.Bind, Target: buildstep.In, Source: "/"}
	if c.from != nil {
		m.Root = r.mountWhole(*c.from)
	} else {
		m.Root = path.Join(buildstep.Context, c.folder)
		r.Copy.Chown = cmp.Or(c.Chown, "0:0")
	}
	r.Mounts = []buildstep.Mount{m}
	return r
}

// escaped keeps Podman from expanding a path.
func escaped(name string) string {
	return strings.NewReplacer(`\`, `\\`, `"`, `\"`, `'`, `\'`, `$`, `\$`).Replace(name)
}
