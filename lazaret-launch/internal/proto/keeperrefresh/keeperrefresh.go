// Package keeperrefresh is the protocol between a keeper and lazaret-refresh: one Order, and one Answer.
package keeperrefresh

import "lazaret/internal/proto/routerkeeper"

// Program is the helper's name.
const Program = "lazaret-refresh"

// The limits on frames. An order holds the host's trust store.
const (
	MaxOrder  = 16 << 20
	MaxAnswer = 64 << 10
)

// Order asks for new stand-ins. Only Request comes from the sandbox.
type Order struct {
	Store       string               `json:"store"`
	Slot        string               `json:"slot"`
	Placeholder string               `json:"placeholder"`
	TokenURL    string               `json:"token_url"`
	Proxy       routerkeeper.Proxy   `json:"proxy"`
	Roots       []byte               `json:"roots"`
	Request     routerkeeper.Refresh `json:"request"`
}

// Answer is what the agent gets. It holds no token.
type Answer struct {
	Status  int    `json:"status"`
	Body    []byte `json:"body"`              // JSON
	Problem string `json:"problem,omitempty"` // for the user
}
