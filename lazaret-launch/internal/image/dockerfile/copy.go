package dockerfile

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/buildstep"
)

// copyFlags are those of COPY and ADD, expanded.
type copyFlags struct {
	from                   *origin
	chown, chmod, checksum string
	excluded               []string
	parents, keepGit       bool
	unpack                 string // "", "true" or "false"
}

func (f copyFlags) hasSymbolicMode() bool { return strings.Trim(f.chmod, "01234567") != "" }

func (p *parser) readCopyFlags(s *stage, x *expander, in instruction) (f copyFlags, err error) {
	for _, flag := range in.flags {
		name, value, hasValue := strings.Cut(flag, "=")
		isOn := !hasValue || strings.EqualFold(value, "true")
		switch in.name + " " + name {
		case "COPY link", "ADD link": // it changes only how layers are cached
		case "COPY chown", "ADD chown":
			f.chown = x.word(value)
		case "COPY chmod", "ADD chmod":
			f.chmod = x.word(value)
		case "COPY exclude", "ADD exclude":
			f.excluded = append(f.excluded, value)
		case "COPY parents":
			f.parents = isOn
		case "COPY from":
			from, err := p.source(s, x.word(value))
			if err != nil {
				return f, err
			}
			f.from = &from
		case "ADD checksum":
			f.checksum = x.word(value)
		case "ADD keep-git-dir":
			f.keepGit = isOn
		case "ADD unpack":
			f.unpack = strconv.FormatBool(isOn)
		default:
			return f, unknownFlag(in, flag)
		}
	}
	if strings.Trim(f.chown+f.chmod, nameBytes+":.-+=,@") != "" {
		x.fail(fail.New(quoted(f.chown+f.chmod)+" is no owner or mode", "correct --chown or --chmod"))
	}
	return f, nil
}

// readCopy reads COPY and ADD.
func (p *parser) readCopy(s *stage, x *expander, in instruction) error {
	flags, err := p.readCopyFlags(s, x, in)
	if err != nil {
		return err
	}
	words, isArray := array(in.rest)
	if !isArray {
		words = x.split(in.rest)
	}
	if len(words) < 2 {
		return fail.New(in.name+" needs a source and a destination", "write "+in.name+" SOURCE DESTINATION")
	}
	last := len(words) - 1
	template := copying{name: "COPY", chown: flags.chown, destination: s.destination(x.word(words[last]), last)}
	if !flags.hasSymbolicMode() {
		template.chmod = flags.chmod
	}
	files := template
	files.from = flags.from
	if in.name == "ADD" && flags.unpack != "false" {
		files.name = "ADD"
	}
	var others []step
	for _, word := range words[:last] {
		if at := slices.IndexFunc(in.heredocs, func(doc heredoc) bool { return doc.word == word }); at >= 0 {
			others = append(others, p.copyInline(template, flags, p.addInline(x, in.heredocs[at])))
			continue
		}
		switch source := x.word(word); {
		case flags.from != nil:
			files.sources = append(files.sources, source)
		case !strings.Contains(source, "://") && !strings.HasPrefix(source, "git@"):
			files.reads = append(files.reads, p.addSource(x, source))
			files.sources = append(files.sources, source)
		case in.name == "ADD":
			others = append(others, p.download(s, x, template, flags, source))
		default:
			x.fail(fail.New("COPY cannot fetch "+quoted(source), "use ADD"))
		}
	}
	if flags.checksum != "" && (len(files.sources) > 0 || last > 1) {
		x.fail(fail.New("--checksum is for one download", "give that an ADD of its own"))
	}
	if len(files.sources) > 0 {
		s.steps = append(s.steps, p.copyFiles(x, files, flags))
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

// addSource notes that a step reads a pattern of the context, and returns its clean form.
func (p *parser) addSource(x *expander, source string) string {
	clean := path.Clean("./" + source)
	if clean == ".." || strings.HasPrefix(clean, "../") {
		x.fail(fail.New(quoted(source)+" lies outside the build context",
			"name a file within it, by a path without .."))
	}
	if _, err := path.Match(clean, ""); err != nil {
		x.fail(fail.New(quoted(source)+" is not a valid pattern", "close its ["))
	}
	p.Sources = append(p.Sources, clean)
	return clean
}

// addInline makes a here-document a file of the context, and returns its path there.
func (p *parser) addInline(x *expander, doc heredoc) string {
	content := doc.content()
	if !doc.literal {
		content = x.text(content)
	}
	name := path.Join(strconv.Itoa(len(p.Inline)), path.Base(path.Join("/", doc.name)))
	p.Inline[name] = content
	p.size += len(content)
	return path.Join(InlineDir, name)
}

func (p *parser) copyInline(c copying, flags copyFlags, source string) step {
	c.sources = []string{source}
	c.inline = p.Inline[strings.TrimPrefix(source, InlineDir+"/")]
	if !flags.hasSymbolicMode() {
		return c
	}
	fetch := copying{name: "COPY", sources: c.sources, inline: c.inline}
	return p.checked(c, fetch, path.Base(source), buildstep.Pick{Chmod: flags.chmod})
}

// copyFiles completes c, whose sources are as written. For flags that Podman 4.3 lacks, a stage picks the files first.
func (p *parser) copyFiles(x *expander, c copying, flags copyFlags) step {
	written := c.sources
	c.sources = nil
	if !flags.parents && len(flags.excluded) == 0 && !flags.hasSymbolicMode() {
		for _, source := range written {
			c.sources = append(c.sources, path.Join("/", source))
			if c.from == nil {
				c.sources[len(c.sources)-1] = path.Join(ProjectDir, path.Join("/", source))
			}
		}
		return c
	}
	picking := &running{Step: buildstep.Step{Mounts: []buildstep.Mount{{Type: buildstep.Bind, Target: buildstep.In}}}}
	picking.bind(&picking.Mounts[0], c.from, ".")
	picking.reads = c.reads
	for i, source := range written {
		if c.name == "ADD" && archiveName().MatchString(source) {
			x.fail(fail.New("ADD cannot both unpack "+quoted(source)+" and obey --exclude or a mode in letters",
				"unpack it in a RUN step"))
		}
		pick, taken := flags.pick(source)
		pick.To = path.Join(buildstep.Out, strconv.Itoa(i))
		picking.Picks = append(picking.Picks, pick)
		c.sources = append(c.sources, path.Join(pick.To, taken))
	}
	if flags.parents && !strings.HasSuffix(c.destination, "/") {
		c.destination += "/"
	}
	if c.from == nil {
		c.chown = cmp.Or(c.chown, "0:0")
	}
	c.name, c.from, c.reads = "COPY", p.helper(origin{}, picking), nil
	return c
}

var archiveName = lazyPattern(`\.(tar(\.\w+)?|t[gbx]z2?)$`)

// pick says which files one source stands for, and which part of the result is to be copied.
func (f copyFlags) pick(source string) (pick buildstep.Pick, taken string) {
	relative := func(name string) string { return cmp.Or(path.Join("/", name)[1:], "**") }
	pick = buildstep.Pick{Patterns: []string{relative(source)}, Required: !strings.ContainsAny(source, "*?[")}
	if f.hasSymbolicMode() {
		pick.Chmod = f.chmod
	}
	taken = path.Join("/", source)
	if pivot, _, found := strings.Cut(source, "/./"); f.parents && found {
		taken = path.Join("/", pivot)
	} else if f.parents {
		taken = "/"
	}
	for _, pattern := range f.excluded {
		mark := "!"
		if kept, isException := strings.CutPrefix(pattern, "!"); isException {
			mark, pattern = "", kept
		}
		pick.Patterns = append(pick.Patterns, mark+relative(path.Join(taken, pattern)))
		if !f.parents && !pick.Required && !strings.Contains(pattern, "/") { // the files that a pattern names
			pick.Patterns = append(pick.Patterns, mark+relative(path.Join(path.Dir(taken), pattern)))
		}
	}
	return pick, taken
}

// helper adds a stage that prepares the files for a COPY.
func (p *parser) helper(from origin, steps ...step) *origin {
	s := &stage{from: from, steps: steps}
	p.stages = append(p.stages, s)
	return &origin{stage: s}
}

// checked has c copy the one file that fetch gets, once pick has seen it.
func (p *parser) checked(c, fetch copying, name string, pick buildstep.Pick) copying {
	fetch.destination = path.Join(buildstep.In, name)
	pick.Patterns, pick.To = []string{"**"}, buildstep.Out
	c.from = p.helper(origin{}, fetch, &running{Step: buildstep.Step{Picks: []buildstep.Pick{pick}}})
	c.sources, c.inline = []string{path.Join(buildstep.Out, name)}, ""
	return c
}
