package storage

import (
	"errors"
	"io"
	"io/fs"

	"github.com/echolog/echolog/storage/vfs"
)

// readSealed reads a file of sealed values. What twice cannot be read comes back as
// zeros, or is left out, so it breaks the seals that it touches and no others.
func readSealed(fileSystem vfs.FS, path string) (data []byte, unreadable bool, err error) {
	data, err = readFile(fileSystem, path)
	if !isLost(err) {
		return data, false, err
	}
	data, err = readFileBy(fileSystem, path, func(file vfs.File, data []byte) (read int, err error) {
		unreadable, err = readSectors(file, data, 0)
		return len(data), err
	})
	if isLost(err) {
		return nil, true, nil
	}
	return data, unreadable, err
}

// readSectors fills zeroed memory, and leaves zeros for what cannot be read or lies past the end.
func readSectors(file vfs.File, data []byte, position int64) (unreadable bool, err error) {
	for len(data) > 0 {
		sector := data[:min(len(data), int(sectorBytes-position%sectorBytes))]
		if _, err := file.ReadAt(sector, position); cannotRead(err) {
			clear(sector)
			unreadable = true
		} else if err != nil && !errors.Is(err, io.EOF) {
			return false, err
		}
		data, position = data[len(sector):], position+int64(len(sector))
	}
	return unreadable, nil
}

// isLost is cannotRead for a file that exists.
func isLost(err error) bool { return cannotRead(err) && !errors.Is(err, fs.ErrNotExist) }
