package screen

import (
	"regexp"
	"strings"
)

// A Level says which of the sequences that stay within the window a Screen lets through.
type Level int

// The levels, from the most generous.
const (
	// Interactive is for a program that also reads the terminal, and so gets the answers to its queries.
	Interactive Level = iota
	// Mute admits only what is known to get no answer, now or at a later click or change of focus.
	Mute
	// TextOnly admits no sequence.
	TextOnly
)

// unanswered matches, without their ESC: colours, movement, erasing and scrolling; the cursor's shape; the modes for
// wrapping, the cursor, the alternate screen and synchronised drawing; and the choice of a character set.
var unanswered = regexp.MustCompile(
	`^(\[[0-9;:]*[@A-MPSTXZ` + "`" + `abdefmr]|\[[su]|\[\d* q|\[\?(7|12|25|47|1047|1049|2026)[hl]|[78DEM]|[()][0AB])$`)

func (l Level) admitsControl(sequence string) bool {
	return l == Interactive || l == Mute && unanswered.MatchString(sequence)
}

func (l Level) admitsOSC(payload string) bool {
	code, _, _ := strings.Cut(payload, ";")
	isTitleOrLink := code == "0" || code == "1" || code == "2" || code == "8"
	isClipboard := code == "52" // a read is refused at every level
	return l == Interactive || l == Mute && (isTitleOrLink || isClipboard || isNotification(payload))
}
