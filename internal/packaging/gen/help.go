//go:build packaging

package main

import (
	"regexp"
	"strings"
)

// block is a part of a --help text: a heading with the indented lines under it, or a paragraph with no heading.
type block struct {
	heading string
	lines   []string
}

// item is a row of a two-column list, such as a flag and what it does.
type item struct{ term, text string }

var (
	headingLine = regexp.MustCompile(`^([A-Z][A-Za-z ]{1,24}):$`)
	usageLine   = regexp.MustCompile(`^Usage: +(.*)$`)
	columnGap   = regexp.MustCompile(`  +`)
	longFlag    = regexp.MustCompile(`--([a-z][a-z-]*)(?:[= ](\S+))?`)
)

func parseHelp(help string) []block {
	var blocks []block
	for paragraph := range strings.SplitSeq(strings.TrimSpace(help), "\n\n") {
		b := block{lines: strings.Split(strings.Trim(paragraph, "\n"), "\n")}
		if m := headingLine.FindStringSubmatch(b.lines[0]); m != nil {
			b.heading, b.lines = m[1], b.lines[1:]
		} else if m := usageLine.FindStringSubmatch(b.lines[0]); m != nil {
			b.heading, b.lines[0] = "Usage", m[1]
		}
		blocks = append(blocks, b)
	}
	return blocks
}

func (b block) isOptions() bool { return b.heading == "Flags" || b.heading == "Options" }

func (b block) isCommands() bool { return strings.HasSuffix(b.heading, "Commands") }

func (b block) items() []item {
	const continuationIndent = 10
	var items []item
	for _, line := range b.lines {
		text := strings.TrimSpace(line)
		if last := len(items) - 1; last >= 0 && strings.Index(line, text) >= continuationIndent {
			items[last].text = strings.TrimSpace(items[last].text + " " + text)
			continue
		}
		columns := append(columnGap.Split(text, 2), "")
		items = append(items, item{columns[0], columns[1]})
	}
	return items
}

func itemsOf(blocks []block, wanted func(block) bool) []item {
	var items []item
	for _, b := range blocks {
		if wanted(b) {
			items = append(items, b.items()...)
		}
	}
	return items
}
