package console

import "time"

const (
	// greetTimeout is how long init may take over its first message. Dozens of launches may share two cores.
	greetTimeout = 3 * time.Minute
	// sendTimeout is how long init, or a client, may leave a message unread.
	sendTimeout = 30 * time.Second

	// A command that is told to stop gets firstGrace, then a hang-up and lastGrace, then SIGKILL.
	firstGrace = 300 * time.Millisecond
	lastGrace  = 3 * time.Second
	killWait   = 5 * time.Second

	// resizeNoticed is how long a program gets to see one size before the next comes.
	resizeNoticed = 80 * time.Millisecond

	// beforeEnter keeps a program from taking the Enter that follows a text for part of a paste.
	beforeEnter = 250 * time.Millisecond

	// readWait is how long a program gets to read a typed text, and probeWait how long init gets to say if it has.
	readWait  = 5 * time.Second
	probeWait = 2 * time.Second

	// quietAfter is how long a terminal is silent before its sandbox counts as idle.
	quietAfter = 10 * time.Second
	// afterRing is how long a program that has rung may take to draw its question.
	afterRing = 2 * time.Second
	// The activity is worked out every lookEvery, and sooner after a change, but never twice in leastBetweenLooks.
	lookEvery         = 2 * time.Second
	leastBetweenLooks = 200 * time.Millisecond

	pipeSize        = 1 << 20
	maxClosingLines = 200
)
