// Package beat lets the watches of one process wake together. Each separate wake-up rouses several of Go's threads.
package beat

import "time"

var start = time.Now()

// Within is time.After, but may fire up to a second early, so as to fall on a whole second of the process's life.
func Within(d time.Duration) <-chan time.Time { return time.After(shorten(d, time.Since(start))) }

func shorten(d, age time.Duration) time.Duration {
	if d < time.Second {
		return d
	}
	return (age + d).Truncate(time.Second) - age
}
