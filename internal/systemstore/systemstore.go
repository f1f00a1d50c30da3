// Package systemstore puts a sandbox's certificates where a program looks for them when no variable names a store,
// as under sudo or env -i. It runs inside the sandbox.
//
// The bundle is changed, not covered by a mount, since the system's own tools replace it by renaming.
package systemstore

import (
	"bytes"
	"os"
	"slices"

	"lazaret/internal/plan"
)

// Names under plan.RunDir.
const (
	CAFile     = "tls/ca.pem"     // only if the sandbox has a CA
	BundleFile = "tls/bundle.pem" // the host's trust store and the CA
)

// Paths lists where distributions keep their bundle.
func Paths() []string {
	return []string{
		"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
		"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
	}
}

const (
	begin = "\n# Lazaret replaces what follows at each launch.\n"
	end   = "# Lazaret's part ends here.\n"
)

// Add puts the sandbox's bundle in the place of an earlier sandbox's, if it has a CA. It brings the host's roots
// too, since a copy of the image's that is kept in a layer grows old.
func Add() {
	var bundle []byte
	if _, err := os.Stat(plan.RunDir + "/" + CAFile); err == nil {
		bundle, _ = os.ReadFile(plan.RunDir + "/" + BundleFile)
		put(Paths(), bundle)
	}
}

// Remove takes out what Add put in.
func Remove() { put(Paths(), nil) }

// put changes the first store that exists. Without a store, or with a read-only one, the variables still serve.
func put(paths []string, bundle []byte) {
	for _, path := range paths {
		old, err := os.ReadFile(path)
		if err != nil {
			continue
		}
		if changed := withPart(old, bundle); !bytes.Equal(changed, old) {
			_ = os.WriteFile(path, changed, 0o644)
		}
		return
	}
}

func withPart(store, bundle []byte) []byte {
	before, part, _ := bytes.Cut(store, []byte(begin))
	_, after, _ := bytes.Cut(part, []byte(end))
	if len(bundle) == 0 {
		return slices.Concat(before, after)
	}
	return slices.Concat(before, after, []byte(begin), bundle, []byte(end))
}
