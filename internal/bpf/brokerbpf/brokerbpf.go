// Package brokerbpf holds the broker's seccomp filter.
package brokerbpf
