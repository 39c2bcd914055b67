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
	data, err = readFileBy(fileSystem, path, func(file vfs.File, data []byte) (int, error) {
		for position := 0; position < len(data); position += sectorBytes {
			sector := data[position:min(position+sectorBytes, len(data))]
			if _, err := file.ReadAt(sector, int64(position)); cannotRead(err) {
				clear(sector)
				unreadable = true
			} else if err != nil && !errors.Is(err, io.EOF) {
				return 0, err
			}
		}
		return len(data), nil
	})
	if isLost(err) {
		return nil, true, nil
	}
	return data, unreadable, err
}

// isLost is cannotRead for a file that exists.
func isLost(err error) bool { return cannotRead(err) && !errors.Is(err, fs.ErrNotExist) }
