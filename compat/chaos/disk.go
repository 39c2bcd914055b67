//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/echolog/echolog/test/harness"
)

const diskOptions = "size=64m"

// onSmallDisks calls use with a tmpfs wherever the harness will put a broker's data in dir.
func onSmallDisks(dir string, use func() error) (err error) {
	for id := 1; id <= brokers; id++ {
		path := filepath.Join(dir, fmt.Sprint("broker-", id))
		if err := os.Mkdir(path, 0o750); err != nil {
			return err
		}
		if err := syscall.Mount("tmpfs", path, "tmpfs", 0, diskOptions); err != nil {
			return fmt.Errorf("mount a tmpfs on %s, which a container allows only with CAP_SYS_ADMIN: %w", path, err)
		}
		defer func() { err = errors.Join(err, syscall.Unmount(path, syscall.MNT_DETACH)) }()
	}
	return use()
}

func ballastPath(broker *harness.Broker) string { return filepath.Join(broker.DataDir(), "ballast") }

// fillDisk takes every free byte, as another program on the same volume would.
func fillDisk(broker *harness.Broker) error {
	const tmpfsMagic = 0x01021994
	var volume syscall.Statfs_t
	if err := syscall.Statfs(broker.DataDir(), &volume); err != nil {
		return err
	}
	if volume.Type != tmpfsMagic {
		return fmt.Errorf("%s is not on a tmpfs, and so is not to be filled", broker.DataDir())
	}
	ballast, err := os.Create(ballastPath(broker))
	if err != nil {
		return err
	}
	defer ballast.Close()
	for chunk := make([]byte, 1<<20); err == nil; {
		_, err = ballast.Write(chunk)
	}
	if errors.Is(err, syscall.ENOSPC) {
		return nil
	}
	return err
}

func freeDisk(broker *harness.Broker) error { return os.RemoveAll(ballastPath(broker)) }

func freeDisks(cluster *harness.Cluster) (err error) {
	for _, broker := range cluster.Brokers {
		err = errors.Join(err, freeDisk(broker))
	}
	return err
}
