package risk

import (
	"bytes"
	"path"
)

// Content says whether a patch can show a file.
type Content int

// The kinds of content.
const (
	Text Content = iota
	Binary
	TooLarge
)

const (
	// MaxShown is the size of the largest file that a patch shows.
	MaxShown = 32 << 20
	// Sniffed is how much of a file's start git looks at, to tell whether it is binary.
	Sniffed = 8000
)

// Reasons that depend on a file's content.
const (
	WhyTooLarge      = "too large to show"
	WhyTurnsBinary   = "a text file that turns binary, so the change cannot be shown"
	WhyWasBinary     = "a binary file that turns into text, so the change cannot be shown"
	WhyBinaryProgram = "an executable that is binary, and cannot be shown"
	WhyBinary        = "binary, so it cannot be shown, and not a picture, a font or the like"
)

// inert lists the endings of binary files that no shell, interpreter or build tool takes for code.
const inert = `.png .jpg .jpeg .gif .webp .avif .heic .bmp .ico .icns .tif .tiff .psd .pdf .woff .woff2 .ttf .otf .eot
	.mp3 .mp4 .m4a .ogg .wav .flac .webm .mov .glb .mo .bin .dat .db .sqlite .sqlite3 .parquet .xlsx .docx .pptx`

// ContentOf judges a file as git does, by its size and its first Sniffed bytes.
func ContentOf(size int64, start []byte) Content {
	switch {
	case size > MaxShown:
		return TooLarge
	case bytes.IndexByte(start[:min(len(start), Sniffed)], 0) >= 0:
		return Binary
	}
	return Text
}

// whyUnshown judges a change that leaves a file under the folded name.
func (c Change) whyUnshown(name string) string {
	wasFile := c.Old == File
	switch {
	case c.NewContent == TooLarge || wasFile && c.OldContent == TooLarge:
		return WhyTooLarge
	case c.NewContent == Text && wasFile && c.OldContent == Binary:
		return WhyWasBinary
	case c.NewContent == Text:
		return ""
	case wasFile && c.OldContent == Text:
		return WhyTurnsBinary
	case c.Executable:
		return WhyBinaryProgram
	case !matchesAny(inert, path.Ext(name)):
		return WhyBinary
	}
	return ""
}
