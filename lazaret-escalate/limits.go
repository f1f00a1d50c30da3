package main

import "time"

const (
	noticeAfter = 2 * time.Second // a terminal is told why nothing is happening

	maxMCPMessage    = 1 << 20
	maxMCPText       = 64 << 10         // of each stream in a tool's result; a model's context is small
	progressInterval = 10 * time.Second // clients restart their time-out at each notification
)
