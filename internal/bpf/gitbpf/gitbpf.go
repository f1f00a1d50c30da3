// Package gitbpf holds the seccomp filters of the host's git.
package gitbpf
