package recording

const (
	// keptLog is how much of its end a log keeps when it is cut.
	keptLog = 4 << 20
	// maxLine is where a line is cut, so that what is kept of a log can hold it. Its last row follows the cut.
	maxLine = 3 << 20

	// A larger terminal is followed as if it had this size.
	maxRows    = 500
	maxColumns = 1000
	// maxCell bounds one character with its combining marks, in bytes.
	maxCell = 32
)
