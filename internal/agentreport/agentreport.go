// Package agentreport is what an agent said about its own run. All of it is the sandbox's word, and proves nothing.
package agentreport

import "time"

const (
	// MaxLastWord bounds Report.LastWord, in bytes.
	MaxLastWord = 16 << 10
	// MaxAmount bounds each figure of Usage, so that no sum overflows.
	MaxAmount = 1e12
)

// Report sums up one run.
type Report struct {
	LastWord string `json:"last_word,omitempty"`
	Usage
	SoFar bool `json:"so_far,omitempty"` // Usage is that of the whole conversation, and not of this run alone
	// Limited says that it ended at a usage limit. Reset is when that lifts, if the agent said so.
	Limited bool      `json:"limited,omitempty"`
	Reset   time.Time `json:"reset,omitzero"`
}

// IsBounded reports whether r keeps to the limits.
func (r Report) IsBounded() bool {
	tokens := float64(r.Tokens)
	return len(r.LastWord) <= MaxLastWord &&
		min(tokens, r.CostUSD, r.Requests) >= 0 && max(tokens, r.CostUSD, r.Requests) <= MaxAmount
}

// Usage is zero where the agent gave no figure.
type Usage struct {
	Tokens    int64   `json:"tokens,omitempty"` // read and written, with those from a cache
	CostUSD   float64 `json:"cost_usd,omitempty"`
	Requests  float64 `json:"premium_requests,omitempty"` // what Copilot bills by
	ByRequest bool    `json:"by_request,omitempty"`       // Requests was given, if only as 0
}

// Add adds other to u.
func (u *Usage) Add(other Usage) {
	u.Tokens += other.Tokens
	u.CostUSD += other.CostUSD
	u.Requests += other.Requests
	u.ByRequest = u.ByRequest || other.ByRequest
}
