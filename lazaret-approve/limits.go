package main

import "time"

const (
	// Each sandbox has a budget of bytes for the audit log, so a flood cannot fill the disk. A request that finds
	// it empty is refused, and one such refusal is recorded in each floodInterval.
	budgetBurst   = 2 << 20
	budgetRate    = 8 << 10 // a second
	requestCost   = 1 << 10 // its records, without its text
	floodInterval = time.Minute

	sendTime = 30 * time.Second // for a broker or a router to take an answer; then its channel is closed
	quitTime = 5 * time.Second

	defaultTimeout = 10 * time.Minute // for a manifest that names none
	loginTime      = 10 * time.Minute // how long a login's port is forwarded
	browserTime    = time.Second      // how long to wait to hear that the browser has failed

	taskInterval  = 500 * time.Millisecond // between two looks at a task whose sandbox has ended
	boardInterval = 10 * time.Second       // between two readings of the ended sandboxes
	endedShownFor = 24 * time.Hour

	// The list of refusals starts from the end of the audit log, and holds the newest.
	refusalsReadBack = 16 << 20
	refusalsShownFor = 7 * 24 * time.Hour
	maxRefusals      = 500
	maxRefusalsEach  = 50 // of one sandbox

	// A sandbox is announced as waiting noticeBurst times at once, and then once in each noticeInterval.
	noticeBurst     = 5
	noticeInterval  = 20 * time.Second
	notifyTime      = 30 * time.Second // for escalation.notify
	maxNotifyErrors = 400              // bytes of its stderr

	softMemory  = 128 << 20 // the collector works harder above this
	largeOutput = 256 << 10 // after an answer of this size, memory goes back to the system
)
