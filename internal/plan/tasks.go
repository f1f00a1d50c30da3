package plan

import (
	"fmt"
	"time"
)

// Tasks says how tasks are run.
type Tasks struct {
	Parallel int           `json:"parallel"` // how many run at once
	Timeout  time.Duration `json:"timeout"`  // how long each may work
	Idle     time.Duration `json:"idle"`     // how long it may show no sign of life
	Retries  int           `json:"retries"`  // how often failing tests go back to the agent
}

func (t Tasks) describe() string {
	return fmt.Sprintf("parallel %d, timeout %s, idle %s, retries %d", t.Parallel, t.Timeout, t.Idle, t.Retries)
}
