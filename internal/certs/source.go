package certs

import (
	"sync"
	"sync/atomic"
)

// Source has the last sound contents of Files. Its methods are for any goroutine.
type Source struct {
	files Files
	// check may refuse contents that are sound in themselves.
	check   func(*Loaded) error
	current atomic.Pointer[Loaded]

	mutex sync.Mutex
	inUse contents
}

// Open reads the files. check, unless nil, judges them now and at each change.
func Open(files Files, check func(*Loaded) error) (*Source, error) {
	s := &Source{files: files, check: check}
	if _, err := s.Reload(); err != nil {
		return nil, err
	}
	return s, nil
}

// Files are those that were opened.
func (s *Source) Files() Files { return s.files }

// Current never changes what it has returned.
func (s *Source) Current() *Loaded { return s.current.Load() }

// Reload reads the files again. After an error, what was in use stays so.
func (s *Source) Reload() (changed bool, err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	read, err := s.files.read()
	if err != nil || read == s.inUse && s.Current() != nil {
		return false, err
	}
	loaded, err := s.files.parse(read)
	if err == nil && s.check != nil {
		err = s.check(loaded)
	}
	if err != nil {
		return false, err
	}
	s.inUse = read
	s.current.Store(loaded)
	return true, nil
}
