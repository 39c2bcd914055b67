package main

import (
	"fmt"
	"io"
	"os"
)

const maxConfigBytes = 1 << 20

func readConfig(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxConfigBytes+1))
	if len(content) > maxConfigBytes {
		return nil, fmt.Errorf("it is larger than the limit of %s", formatBytes(maxConfigBytes))
	}
	return content, err
}
