package taskrun

import "time"

const (
	// lookEvery is how often a running task's time and activity are looked at.
	lookEvery = time.Second
	// amendWait is how long a keeper that has ended may go on holding its record.
	amendWait = 10 * time.Second

	// One text of the user's waits out at most maxWaits usage limits, each of at most maxLimitWait.
	maxWaits     = 20
	maxLimitWait = 8 * 24 * time.Hour
	// blindWait is how long to wait at a limit whose end the agent does not give. It grows with each wait.
	blindWait = time.Minute
	// afterReset allows for clocks that differ. It too grows with each wait.
	afterReset = 2 * time.Second

	// longestTestTurn is how long one run of the tests can keep another waiting. It may have hung.
	longestTestTurn = 5 * time.Minute

	// maxUnheard bounds the lines that are kept of a launch which nobody watched.
	maxUnheard = 40
)
