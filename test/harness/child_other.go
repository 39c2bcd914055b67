//go:build !linux

package harness

import "syscall"

// childAttributes leaves a child in the parent's process group: without Linux's
// parent-death signal, Ctrl-C is the only thing that ends both.
func childAttributes() *syscall.SysProcAttr { return nil }
