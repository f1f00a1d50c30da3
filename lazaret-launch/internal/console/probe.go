package console

import (
	"time"

	"lazaret/internal/proto/keeperinit"
)

// Probe asks init for the signs of life of the sandbox's own command. It returns false if no answer comes soon.
// Only one question is ever under way, so those to a suspended sandbox do not pile up.
func (in *Init) Probe() (keeperinit.Signs, bool) {
	in.probing.Lock()
	defer in.probing.Unlock()
	if !in.isProbed && in.send(keeperinit.Order{Session: keeperinit.MainSession, Probe: true}) != nil {
		return keeperinit.Signs{}, false
	}
	select {
	case signs := <-in.signs:
		in.isProbed = false
		return signs, true
	case <-time.After(probeWait):
		in.isProbed = true
		return keeperinit.Signs{}, false
	}
}

// awaitReading reports whether the command reads all that has been typed, or ends, within readWait.
func (s *Session) awaitReading() bool {
	for deadline := time.Now().Add(readWait); time.Now().Before(deadline); {
		select {
		case <-s.ended:
			return true
		case <-time.After(beforeEnter): // the keys are still on their way
		}
		if signs, answered := s.init.Probe(); answered && !signs.Unread {
			return true
		}
	}
	return false
}
