//go:build long

package logins

import "testing"

func TestTwentySandboxesSpendOneToken(t *testing.T) { refreshAtOnce(t, 20) }
