// Package keeperwork is the protocol between a keeper and its lazaret-work. Both are the user's own processes.
//
// Each Call comes with a socket of its own, on which its Replies arrive. The call lasts, with whatever it has left
// going on in the background, until the keeper hangs up that socket.
package keeperwork

import (
	"strconv"
	"time"

	"lazaret/internal/plan"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/state/dirs"
	"lazaret/policy/push"
)

const (
	// Program is the helper's name.
	Program = "lazaret-work"
	// MaxFrame bounds every message.
	MaxFrame = 32 << 20
)

// Step names a Call.
type Step string

// The steps of a sandbox's life, in their order. Any but Prepare and Close may be left out.
const (
	Prepare Step = "prepare" // answered with a Layout
	Ready   Step = "ready"   // answered when the command may start
	Watch   Step = "watch"   // answered each time that there is something to Share, or a reason to Suspend
	Finish  Step = "finish"  // make the last import
	Close   Step = "close"   // answered with the closing lines
)

// The steps that a client can ask for, at any time from Ready on.
const (
	Collect  Step = "collect" // answered when the agent's commits so far have reached the host
	Hold     Step = "hold"    // the same, and then no ref of the agent's moves on the host while the call lasts
	Sync     Step = "sync"    // give the sandbox the user's branches and tags
	PlanPush Step = "plan push"
)

// The steps that need no Prepare.
const (
	Recover Step = "recover" // do for the dead keeper of Launch what Close would have done
	Rescan  Step = "rescan"  // try the exit scans again that could not finish
)

// Call is the keeper's message.
type Call struct {
	Step   Step         `json:"step"`
	Launch *Launch      `json:"launch,omitempty"` // with Prepare, Recover and Rescan
	Push   push.Request `json:"push,omitzero"`
}

// Launch identifies a sandbox.
type Launch struct {
	Dirs    dirs.Dirs    `json:"dirs"`
	Plan    plan.Plan    `json:"plan"` // without variables and secrets
	ID      string       `json:"id"`
	Name    string       `json:"name"`
	Purpose plan.Purpose `json:"purpose,omitempty"`
	Began   time.Time    `json:"began"`

	Commit   string   `json:"commit,omitempty"`    // where a new private checkout starts, if not at the user's HEAD
	IsAgents bool     `json:"is_agents,omitempty"` // an agent wrote that commit
	Made     []string `json:"made,omitempty"`      // what the set-up puts into a private checkout
	// the user's data root, where the plan's may be one that is thrown away
	Lasting string `json:"lasting"`
}

// Reply has the fields that belong to its Call. Paths, files and lines travel quoted, as they need not be UTF-8.
type Reply struct {
	Error string   `json:"error,omitempty"`
	Hint  string   `json:"hint,omitempty"`
	Lines []string `json:"lines,omitempty"` // for the user

	Mounts    []plan.Mount `json:"mounts,omitempty"`
	Share     []plan.File  `json:"share,omitempty"`     // under plan.RunDir
	Generated []plan.File  `json:"generated,omitempty"` // read-only, and named by their path inside
	Branch    string       `json:"branch,omitempty"`    // the agent's

	Suspend string             `json:"suspend,omitempty"`
	Push    *clientkeeper.Push `json:"push,omitempty"`
}

// Quoted returns r as it travels.
func (r Reply) Quoted() Reply { return r.convert(strconv.QuoteToASCII) }

// Unquoted is the inverse of Quoted.
func (r Reply) Unquoted() Reply {
	return r.convert(func(quoted string) string {
		text, _ := strconv.Unquote(quoted) // a mount with no target is refused
		return text
	})
}

func (r Reply) convert(text func(string) string) Reply {
	file := func(f plan.File) plan.File { return plan.File{Name: text(f.Name), Content: text(f.Content)} }
	r.Lines = each(r.Lines, text)
	r.Share = each(r.Share, file)
	r.Generated = each(r.Generated, file)
	r.Mounts = each(r.Mounts, func(m plan.Mount) plan.Mount {
		m.Source, m.Target, m.View = text(m.Source), text(m.Target), text(m.View)
		return m
	})
	return r
}

func each[T plan.Mount | plan.File | string](values []T, convert func(T) T) []T {
	var converted []T
	for _, value := range values {
		converted = append(converted, convert(value))
	}
	return converted
}
