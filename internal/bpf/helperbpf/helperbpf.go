// Package helperbpf holds the seccomp filters of the launcher's confined helpers.
package helperbpf
