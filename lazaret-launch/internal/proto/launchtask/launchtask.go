// Package launchtask is what lazaret-launch gives lazaret-task. Both are the user's own processes.
//
// The Job is answered as a keeper answers an order for the background. The last reply comes when the task has started
// or has been queued. Any further message before that, or a hang-up, calls the task off.
package launchtask

import (
	"lazaret/internal/state/outcome"
	"lazaret/lazaret-launch/internal/order"
	"lazaret/lazaret-launch/internal/proto/launchreview"
)

// Program is the helper's name.
const Program = "lazaret-task"

// Job is a task, with everything resolved that its launches need.
type Job struct {
	// Order lacks the command. Order.Running adds one.
	Order order.Order        `json:"order"`
	Scene launchreview.Scene `json:"scene"`
	Agent [][]byte           `json:"agent"` // the profile's command, without the arguments for a task
	Seed  outcome.Record     `json:"seed"`
	Turn  outcome.Turn       `json:"turn"`
}
