// Package jailbpf holds the jail's compiled filters, and the names of system calls. Package bpf generates it.
package jailbpf
