package workspace

import (
	"context"
	"errors"
	"time"

	"lazaret/internal/fail"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/lazaret-launch/internal/workspace/push"
	"lazaret/lazaret-launch/internal/workspace/shadow"
	policy "lazaret/policy/push"
)

// collectTime is how long a host command's prompt waits for the agent's commits.
// A sandbox that stalls only makes its own command see less.
const collectTime = 10 * time.Second

var errNoRepository = fail.New("the sandbox's project is not a git repository", "")

// Collect returns when the agent's commits so far have reached the host.
func (w *Workspace) Collect(ctx context.Context, inside []string) error {
	if w.shadow == nil {
		return nil
	}
	return w.shadow.Import(ctx, inside, true)
}

// Hold collects the agent's commits, and then keeps its refs on the host as they are until release is called.
func (w *Workspace) Hold(ctx context.Context, inside []string) (release func()) {
	if w.shadow == nil {
		return func() {}
	}
	collected := make(chan struct{})
	go func() {
		defer close(collected)
		_ = w.shadow.Import(ctx, inside, w.shadow.ImportFailed()) // the last import tries again, and reports
	}()
	select {
	case <-collected:
	case <-time.After(collectTime):
	}
	return w.shadow.Hold()
}

// PlanPush collects the agent's commits, and works out the push of the newest.
func (w *Workspace) PlanPush(ctx context.Context, inside []string, request policy.Request) (*clientkeeper.Push, error) {
	if w.shadow == nil {
		return nil, errNoRepository
	}
	collectErr := w.Collect(ctx, inside)
	w.planningPush.Lock()
	defer w.planningPush.Unlock()
	planned, err := push.Plan(ctx, w.Dirs, w.shadow, request)
	if err == nil && collectErr != nil && !errors.Is(collectErr, shadow.ErrHeld) {
		planned.Warnings = append(planned.Warnings,
			"Some of the agent's work has not reached your repository, and is not pushed.")
	}
	return planned, err
}

// Sync gives the sandbox the user's branches and tags as they are now, and returns the lines for the user.
func (w *Workspace) Sync(ctx context.Context, inside []string) ([]string, error) {
	if w.shadow == nil {
		return nil, errNoRepository
	}
	_ = w.Collect(ctx, inside) // the last import tries again, and reports
	err := w.shadow.Sync(ctx, inside)
	_ = w.Collect(ctx, inside) // a merge of the user's commits is the agent's work too
	return w.shadow.Notes(), err
}
