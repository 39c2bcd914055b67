package zkmeta

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"
	"golang.org/x/sync/errgroup"

	"github.com/echolog/echolog/zkmeta/tree"
)

// Security is how ZooKeeper is reached. The zero value is plain text, and nodes open to all.
type Security struct {
	// TLS is nil, or is asked for each connection and returns a configuration of its own.
	TLS func() *tls.Config
	// Credentials are all presented, and each has every right to the nodes.
	Credentials []Credential
	// OpenNodes leaves the nodes open in spite of Credentials, for brokers that have none yet.
	OpenNodes bool
}

// dial connects to address, which is one of those behind host.
func (s *Security) dial(ctx context.Context, host, address string, patience time.Duration) (net.Conn, error) {
	socket, err := (&net.Dialer{Timeout: patience}).DialContext(ctx, "tcp", address)
	if err != nil || s.TLS == nil {
		return socket, err
	}
	config := s.TLS()
	config.ServerName, _, _ = net.SplitHostPort(host)
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	conn := tls.Client(socket, config)
	if err := conn.HandshakeContext(ctx); err != nil {
		_ = socket.Close()
		return nil, fmt.Errorf("TLS with %s, which must be a secureClientPort: %w", host, err)
	}
	return abruptConn{conn}, nil
}

// abruptConn closes without a word, since that word could wait for seconds on a silent server.
type abruptConn struct{ *tls.Conn }

func (c abruptConn) Close() error { return c.NetConn().Close() }

// anyoneButAdmin hides the digests beside it, which ZooKeeper shows only to a node's admin.
var anyoneButAdmin = zk.WorldACL(zk.PermAll &^ zk.PermAdmin)

func (s *Security) digests() (acl []zk.ACL) {
	for _, credential := range s.Credentials {
		if digest := zk.DigestACL(zk.PermAll, credential.user, *credential.password)[0]; !slices.Contains(acl, digest) {
			acl = append(acl, digest)
		}
	}
	return acl
}

// acl is that of a new node. An ephemeral one always shows which credentials its broker has.
func (s *Security) acl(ephemeral bool) []zk.ACL {
	switch {
	case len(s.Credentials) == 0 || s.OpenNodes && !ephemeral:
		return zk.WorldACL(zk.PermAll)
	case s.OpenNodes:
		return append(s.digests(), anyoneButAdmin...)
	}
	return s.digests()
}

// revised is what the ACL of an existing node should be.
func (s *Security) revised(acl []zk.ACL, ephemeral bool) []zk.ACL {
	digests := slices.DeleteFunc(slices.Clone(acl), func(entry zk.ACL) bool { return entry.Scheme != "digest" })
	switch {
	case s.OpenNodes && slices.ContainsFunc(acl, func(entry zk.ACL) bool { return entry.Scheme == "world" }):
		return acl
	case !ephemeral || len(digests) == 0:
		return s.acl(false)
	case s.OpenNodes:
		return append(digests, anyoneButAdmin...)
	}
	return digests
}

func (s *zkSession) logIn() error {
	for _, credential := range s.store.security.Credentials {
		if err := s.conn.AddAuth("digest", []byte(credential.user+":"+*credential.password)); err != nil {
			return fmt.Errorf("log in to ZooKeeper as %q: %w", credential.user, translate(err))
		}
	}
	return nil
}

// reviseTree gives every node the ACL that this broker's settings call for. Brokers with other
// settings may create nodes meanwhile. The last of them to restart with these finds those.
func (s *zkSession) reviseTree() error {
	store := s.store
	if len(store.security.Credentials) == 0 || store.revised.Load() {
		return nil
	}
	if err := s.Sync(); err != nil {
		return err
	}
	if !store.security.OpenNodes {
		if err := s.checkNobodyIsShutOut(); err != nil {
			return err
		}
	}
	var mutex sync.Mutex
	changedNodes := 0
	for level := []string{""}; len(level) > 0; {
		var below []string
		var group errgroup.Group
		group.SetLimit(parallelReads)
		for _, path := range level {
			group.Go(func() error {
				changed, children, err := s.reviseNode(store.root + path)
				if err != nil && !errors.Is(err, zk.ErrNoNode) {
					return fmt.Errorf("set who may use %q in ZooKeeper: %w", store.root+path, translate(err))
				}
				mutex.Lock()
				defer mutex.Unlock()
				for _, name := range children {
					below = append(below, path+"/"+name)
				}
				if changed {
					changedNodes++
				}
				return nil
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		level = below
	}
	store.revised.Store(true)
	if changedNodes > 0 {
		store.logger.Info("changed who may use the nodes in ZooKeeper", "nodes", changedNodes, "open", store.security.OpenNodes)
	}
	return nil
}

// reviseNode lists the children last, so that no stranger can add one unseen.
func (s *zkSession) reviseNode(path string) (changed bool, children []string, err error) {
	acl, stat, err := s.conn.GetACL(path)
	if err != nil {
		return false, nil, err
	}
	if wanted := s.store.security.revised(acl, stat.EphemeralOwner != 0); !slices.Equal(acl, wanted) {
		changed = true
		if _, err := s.conn.SetACL(path, wanted, stat.Aversion); errors.Is(err, zk.ErrBadVersion) {
			return s.reviseNode(path) // Another broker is starting too.
		} else if err != nil {
			return false, nil, err
		}
	}
	if changed || stat.NumChildren > 0 {
		children, _, err = s.conn.Children(path)
	}
	return changed, children, err
}

// checkNobodyIsShutOut counts as passing, since the registration may be that of this broker's last run.
func (s *zkSession) checkNobodyIsShutOut() error {
	ids, err := s.Children(tree.BrokersDir)
	if err != nil && !errors.Is(err, ErrNoNode) {
		return err
	}
	ours := s.store.security.digests()
	var shutOut []string
	for _, id := range ids {
		acl, _, err := s.conn.GetACL(s.store.root + tree.BrokersDir + "/" + id)
		if errors.Is(err, zk.ErrNoNode) {
			continue
		} else if err != nil {
			return translate(err)
		}
		if !slices.ContainsFunc(acl, func(entry zk.ACL) bool { return slices.Contains(ours, entry) }) {
			shutOut = append(shutOut, id)
		}
	}
	if len(shutOut) > 0 {
		slices.Sort(shutOut)
		return fmt.Errorf("%w: closing the nodes would shut out the running brokers %.200q, which lack these credentials; "+
			"first restart each broker with the same credentials and --zookeeper-open-nodes", ErrUnavailable, strings.Join(shutOut, ", "))
	}
	return nil
}
