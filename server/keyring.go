package server

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/echolog/echolog/internal/certs"
	"github.com/echolog/echolog/server/metrics"
)

// reloadInterval is how often the files are read. A watch would miss a link that is
// swapped further up their path, which is how Kubernetes renews a secret.
const reloadInterval = time.Second

// keyring has the broker's certificates and CAs, and follows their files.
type keyring struct {
	logger *slog.Logger

	// reloading lets one reload run at a time. mutex is never held across I/O.
	reloading, mutex sync.Mutex
	// uses is complete once Start returns.
	uses []*certificateUse
}

type certificateUse struct {
	name   string
	source *certs.Source
	// refused says that the files could not be loaded at the last try, and reported that the log has it.
	refused, reported bool
}

// Reload reads the TLS certificates, keys and CAs again, as the broker does every second by itself.
// New connections use them, and open ones go on. Files that it refuses leave the former ones in use.
func (s *Server) Reload() error { return s.keyring.reload() }

func (k *keyring) open(name string, files certs.Files, check func(*certs.Loaded) error) (*certs.Source, error) {
	source, err := certs.Open(files, check)
	if err != nil {
		return nil, fmt.Errorf("TLS for %s: %w", name, err)
	}
	use := &certificateUse{name: name, source: source}
	k.warnIfExpired(use)
	k.mutex.Lock()
	defer k.mutex.Unlock()
	k.uses = append(k.uses, use)
	return source, nil
}

// certificate is for a use that was opened with one.
func (k *keyring) certificate(name string) *x509.Certificate {
	for _, use := range k.uses {
		if use.name == name {
			return use.source.Current().Chain[0]
		}
	}
	return nil
}

func (k *keyring) warnIfExpired(use *certificateUse) {
	if loaded := use.source.Current(); loaded.Certificate != nil && time.Now().After(loaded.CertExpiry) {
		k.logger.Error("a TLS certificate has expired; renew it, which needs no restart", "use", use.name, "file", use.source.Files().Cert, "expired", loaded.CertExpiry)
	}
}

// follow reloads until stop is called.
func (k *keyring) follow() (stop func(context.Context) error) {
	ctx, cancel := context.WithCancel(context.Background())
	var follower sync.WaitGroup
	follower.Go(func() {
		for len(k.uses) > 0 {
			select {
			case <-ctx.Done():
				return
			case <-time.After(reloadInterval):
				_ = k.reload() // It has logged what lasts.
			}
		}
	})
	return func(context.Context) error {
		cancel()
		follower.Wait()
		return nil
	}
}

func (k *keyring) reload() (problems error) {
	k.reloading.Lock()
	defer k.reloading.Unlock()
	for _, use := range k.uses {
		changed, err := use.source.Reload()
		if changed {
			k.logger.Info("loaded new TLS files", "use", use.name, "expires", use.source.Current().CertExpiry)
			k.warnIfExpired(use)
		}
		if err != nil {
			problems = errors.Join(problems, fmt.Errorf("TLS for %s: %w", use.name, err))
		}
		if k.noteProblem(use, err) {
			k.logger.Warn("cannot load the TLS files; the former ones stay in use", "use", use.name, "error", err)
		}
	}
	return problems
}

// noteProblem reports whether to log it: at its second sighting, since a renewal replaces the
// certificate and the key one after the other.
func (k *keyring) noteProblem(use *certificateUse, err error) (due bool) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	due = err != nil && use.refused && !use.reported
	use.refused, use.reported = err != nil, err != nil && use.refused
	return due
}

func (k *keyring) states() []metrics.Certificate {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	states := make([]metrics.Certificate, len(k.uses))
	for i, use := range k.uses {
		loaded := use.source.Current()
		states[i] = metrics.Certificate{Use: use.name, CertExpiry: loaded.CertExpiry, CAExpiry: loaded.CAExpiry, Refused: use.refused}
	}
	return states
}
