package plan

import "time"

// Tasks says how tasks are run.
type Tasks struct {
	Parallel int           `json:"parallel"` // how many run at once
	Timeout  time.Duration `json:"timeout"`  // how long each may work
	Idle     time.Duration `json:"idle"`     // how long it may show no sign of life
	Retries  int           `json:"retries"`  // how often failing tests go back to the agent
}
