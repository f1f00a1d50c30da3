package lab

import (
	"cmp"
	"os"
	"testing"
	"time"
)

// Deadlines only turn a hang into a failure, so they are far above anything that a loaded machine needs.
const runLimit = 20 * time.Minute

// waitLimit bounds a wait. LAZARET_LAB_PATIENCE, such as 30s, makes a failing test end sooner.
var waitLimit = func() time.Duration {
	chosen, _ := time.ParseDuration(os.Getenv("LAZARET_LAB_PATIENCE"))
	return cmp.Or(chosen, runLimit)
}()

// Eventually waits until condition holds, and ends the test if it never does.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	if !poll(condition) {
		t.Fatalf("waited %v for this: %s", waitLimit, what)
	}
}

func poll(condition func() bool) bool {
	deadline := time.Now().Add(waitLimit)
	for pause := 5 * time.Millisecond; !condition(); pause = min(pause*3/2, 250*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
