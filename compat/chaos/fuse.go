//go:build linux

package main

import (
	"context"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
)

// serve mounts a file system that passes each call on to the disk's medium.
func (d *disk) serve(mountPoint string) error {
	root := &node{LoopbackNode: &fs.LoopbackNode{RootData: &fs.LoopbackRoot{Path: d.medium}}, disk: d}
	root.RootData.RootNode = root
	_, err := fs.Mount(mountPoint, root, &fs.Options{
		MountOptions: fuse.MountOptions{DirectMountStrict: true, DisableXAttrs: true, DisableSplice: true},
		EntryTimeout: new(time.Second), AttrTimeout: new(time.Second),
	})
	if err != nil {
		return err
	}
	return keepDeviceFromChildren()
}

// keepDeviceFromChildren makes up for go-fuse opening /dev/fuse without O_CLOEXEC. A broker that
// inherited it would keep its own disk alive once this program is killed, and wait on it for ever.
func keepDeviceFromChildren() error {
	const descriptors = "/proc/self/fd/"
	entries, err := os.ReadDir(descriptors)
	for _, entry := range entries {
		target, _ := os.Readlink(descriptors + entry.Name()) // The directory's own is closed by now.
		if descriptor, err := strconv.Atoi(entry.Name()); err == nil && target == "/dev/fuse" {
			syscall.CloseOnExec(descriptor)
		}
	}
	return err
}

// node is a file or directory of a disk.
type node struct {
	*fs.LoopbackNode
	disk *disk
}

// go-fuse finds these methods by their interfaces, so a mistyped one would silently inject nothing.
var (
	_ interface {
		fs.NodeWrapChilder
		fs.NodeOpener
		fs.NodeCreater
		fs.NodeStatfser
	} = (*node)(nil)
	_ interface {
		fs.FileReader
		fs.FileWriter
		fs.FileWritever
		fs.FileFsyncer
		fs.FileAllocater
		fs.FilePassthroughFder
	} = (*file)(nil)
)

func (n *node) WrapChild(_ context.Context, child fs.InodeEmbedder) fs.InodeEmbedder {
	return &node{LoopbackNode: child.(*fs.LoopbackNode), disk: n.disk}
}

func (n *node) Open(ctx context.Context, flags uint32) (fs.FileHandle, uint32, syscall.Errno) {
	n.disk.awaitService()
	handle, _, errno := n.LoopbackNode.Open(ctx, flags&^syscall.O_DIRECT)
	if errno != 0 {
		return nil, 0, errno
	}
	return n.wrap(ctx, handle, n.Path(nil))
}

func (n *node) Create(ctx context.Context, name string, flags, mode uint32, out *fuse.EntryOut) (*fs.Inode, fs.FileHandle, uint32, syscall.Errno) {
	n.disk.awaitService()
	inode, handle, _, errno := n.LoopbackNode.Create(ctx, name, flags&^syscall.O_DIRECT, mode, out)
	if errno != 0 {
		return nil, nil, 0, errno
	}
	handle, openFlags, errno := n.wrap(ctx, handle, name)
	return inode, handle, openFlags, errno
}

// wrap keeps segments out of the page cache, which would hide their defects. Indexes need it, to be mapped.
func (n *node) wrap(ctx context.Context, handle fs.FileHandle, name string) (_ fs.FileHandle, openFlags uint32, _ syscall.Errno) {
	if strings.HasSuffix(name, segmentSuffix) {
		openFlags = fuse.FOPEN_DIRECT_IO
	}
	opened := handle.(*fs.LoopbackFile)
	var attributes fuse.AttrOut
	errno := opened.Getattr(ctx, &attributes)
	return &file{LoopbackFile: opened, disk: n.disk, inode: attributes.Ino}, openFlags, errno
}

// Statfs counts as a refusal on a full disk: the broker asks before it grows a file.
func (n *node) Statfs(ctx context.Context, out *fuse.StatfsOut) syscall.Errno {
	errno := n.LoopbackNode.Statfs(ctx, out)
	if errno == 0 && out.Bavail == 0 {
		n.disk.refused.Add(1)
	}
	return errno
}

// file is an open file of a disk.
type file struct {
	*fs.LoopbackFile
	disk  *disk
	inode uint64 // on the medium
}

// PassthroughFd declines, or the kernel would serve the file without this program.
func (*file) PassthroughFd() (int, bool) { return 0, false }

func (f *file) Read(ctx context.Context, into []byte, position int64) (fuse.ReadResult, syscall.Errno) {
	f.disk.awaitService()
	if !f.disk.noteRead(f.inode, position, position+int64(len(into))) {
		return nil, syscall.EIO
	}
	return f.LoopbackFile.Read(ctx, into, position)
}

func (f *file) Write(ctx context.Context, data []byte, position int64) (uint32, syscall.Errno) {
	return f.Writev(ctx, [][]byte{data}, position)
}

func (f *file) Writev(ctx context.Context, parts [][]byte, position int64) (uint32, syscall.Errno) {
	f.disk.awaitService()
	writtenBytes, errno := f.LoopbackFile.Writev(ctx, parts, position)
	if errno == 0 {
		f.disk.noteWrite(f.inode, position, position+int64(writtenBytes))
	}
	return writtenBytes, f.disk.noteOutcome(errno)
}

func (f *file) Fsync(ctx context.Context, flags uint32) syscall.Errno {
	f.disk.awaitService()
	return f.LoopbackFile.Fsync(ctx, flags)
}

func (f *file) Allocate(ctx context.Context, position, sizeBytes uint64, mode uint32) syscall.Errno {
	f.disk.awaitService()
	return f.disk.noteOutcome(f.LoopbackFile.Allocate(ctx, position, sizeBytes, mode))
}
