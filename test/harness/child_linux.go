package harness

import "syscall"

// childAttributes puts a child in its own process group, so that Ctrl-C reaches
// only the parent, which stops its children in order. If the parent dies
// instead, the kernel kills them.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
