// Package placeholder makes the words that stand for secrets inside a sandbox.
//
// Whoever knows one can use its secret from the sandbox's network, which services share. So none can be worked out
// without a seed that never leaves the host.
package placeholder

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"lazaret/internal/filelock"
	"lazaret/internal/plan"
)

// Mark is in every placeholder.
const Mark = plan.PlaceholderMark

// kinds are the published prefixes by which clients tell kinds of key apart. Longer ones come first.
var kinds = []string{
	"sk-ant-api03-", "sk-ant-oat01-", "sk-ant-ort01-", "sk-ant-", "sk-proj-", "sk-svcacct-", "sk-or-v1-", "sk-", "AIza",
	"github_pat_", "ghp_", "gho_", "ghu_", "ghs_", "glpat-", "npm_", "hf_", "pypi-",
}

// Kind returns all that a placeholder shows of a value.
func Kind(value string) string {
	if i := slices.IndexFunc(kinds, func(prefix string) bool { return strings.HasPrefix(value, prefix) }); i >= 0 {
		return kinds[i]
	}
	return ""
}

// Of is the same at every launch, since some agents ask the user about each key that they have not seen.
func Of(seed []byte, name string) string {
	mac := hmac.New(sha256.New, seed)
	mac.Write([]byte(name))
	return fmt.Sprintf("%s%x", Mark, mac.Sum(nil)[:11])
}

// Seed returns the user's seed from the state directory, and makes it if there is none.
func Seed(state string) ([]byte, error) {
	if err := os.MkdirAll(state, 0o700); err != nil {
		return nil, err
	}
	file, err := filelock.Take(context.Background(), filepath.Join(state, "placeholder-seed.1"), filelock.Exclusive)
	if err != nil {
		return nil, fmt.Errorf("cannot open the seed of placeholders: %w", err)
	}
	defer file.Release()
	seed := make([]byte, sha256.Size)
	if _, err := io.ReadFull(file, seed); err == nil {
		return seed, nil
	}
	_, _ = rand.Read(seed) // it never fails
	if err := os.WriteFile(file.Name(), seed, 0o600); err != nil {
		return nil, fmt.Errorf("cannot keep the seed of placeholders: %w", err)
	}
	return seed, nil
}
