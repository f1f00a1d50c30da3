// Package routerbpf holds the router's seccomp filter.
package routerbpf
