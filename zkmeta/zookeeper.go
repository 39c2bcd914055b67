package zkmeta

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/echolog/echolog/zkmeta/tree"
)

const defaultRoot = "echolog"

// rootPattern leaves out what ZooKeeper refuses, and names such as "..".
var rootPattern = regexp.MustCompile(`^(/[A-Za-z0-9_-][A-Za-z0-9._-]*)+$`)

const maxRootBytes = 256

type zooKeeper struct {
	hosts          []string
	resolve        resolveFunc
	root           string
	sessionTimeout time.Duration
	security       Security
	revised        atomic.Bool // whether the nodes have been given the ACLs of security
	logger         *slog.Logger
	closing        sync.WaitGroup // clients that are still shutting down
}

// OpenZooKeeper returns the store at HOST:PORT,...[/PATH]. It does not connect:
// Join does, and creates the path, which is /echolog unless given.
func OpenZooKeeper(hostsAndPath string, sessionTimeout time.Duration, logger *slog.Logger) (Store, error) {
	return OpenSecureZooKeeper(hostsAndPath, sessionTimeout, Security{}, logger)
}

// OpenSecureZooKeeper is OpenZooKeeper with TLS or credentials.
func OpenSecureZooKeeper(hostsAndPath string, sessionTimeout time.Duration, security Security, logger *slog.Logger) (Store, error) {
	hostList, root, _ := strings.Cut(strings.TrimSpace(hostsAndPath), "/")
	if root = strings.TrimSuffix(root, "/"); root == "" {
		root = defaultRoot
	}
	z := &zooKeeper{resolve: resolveHost, root: "/" + root, sessionTimeout: sessionTimeout, security: security, logger: logger}
	if len(z.root) > maxRootBytes || !rootPattern.MatchString(z.root) {
		return nil, fmt.Errorf(`ZooKeeper path %.64q: use at most %d of the characters a-z, A-Z, 0-9, ".", "_" and "-", with "/" between names that do not start with "."`, z.root, maxRootBytes)
	}
	for host := range strings.SplitSeq(hostList, ",") {
		address := zk.FormatServers([]string{strings.TrimSpace(host)})[0]
		name, port, err := net.SplitHostPort(address)
		if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || name == "" {
			return nil, fmt.Errorf("ZooKeeper address %.64q: write HOST:PORT, with commas between servers and any /PATH at the end", host)
		}
		z.hosts = append(z.hosts, address)
	}
	if sessionTimeout < 100*time.Millisecond || sessionTimeout > time.Hour {
		return nil, fmt.Errorf("a session timeout of %v is unusable: give 100ms to 1h", sessionTimeout)
	}
	return z, nil
}

func (z *zooKeeper) String() string { return "ZooKeeper at " + strings.Join(z.hosts, ",") + z.root }

func (z *zooKeeper) Close() error {
	z.closing.Wait()
	return nil
}

// Open gives each session a client of its own. Left alone, a client would
// replace an expired session and send the old one's queued requests on the new.
func (z *zooKeeper) Open(ctx context.Context) (Session, error) {
	s := &zkSession{store: z, link: newLink(z.sessionTimeout, z.resolve, &z.security)}
	var err error
	s.conn, s.events, err = zk.Connect(z.hosts, z.sessionTimeout,
		zk.WithDialer(s.link.dial), zk.WithHostProvider(s.link), zk.WithEventCallback(s.onEvent),
		zk.WithLogger(slog.NewLogLogger(z.logger.Handler(), slog.LevelDebug)), zk.WithLogInfo(false))
	if err != nil {
		return nil, err
	}
	if err = s.await(ctx); err == nil {
		err = s.logIn()
	}
	if err == nil {
		err = s.createRoot()
	}
	if err == nil {
		err = s.reviseTree()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	if granted := s.Timeout(); granted != z.sessionTimeout {
		z.logger.Warn("ZooKeeper changed the session timeout: see its minSessionTimeout and maxSessionTimeout", "asked", z.sessionTimeout, "granted", granted)
	}
	return s, nil
}

type zkSession struct {
	store   *zooKeeper
	conn    *zk.Conn
	events  <-chan zk.Event // drops events, so it only tells when the client has stopped
	link    *link
	watches watchSet
	closed  sync.Once
	// watching is held until the server has a watch, since a second caller reads as soon as it shares it.
	watching sync.Mutex
}

func (s *zkSession) await(ctx context.Context) error {
	remind := time.NewTicker(5 * time.Second)
	defer remind.Stop()
	for {
		select {
		case <-s.link.established:
			return nil
		case <-s.Ended():
			return s.unreachable()
		case <-ctx.Done():
			return s.unreachable()
		case <-remind.C:
			s.store.logger.Warn("waiting for ZooKeeper", "error", s.unreachable())
		}
	}
}

func (s *zkSession) unreachable() error {
	return fmt.Errorf("%w: cannot reach %s (%w): check that it runs, and that --zookeeper names it", ErrUnavailable, s.store, s.link.lastFailure())
}

func (s *zkSession) createRoot() error {
	path := ""
	for name := range strings.SplitSeq(s.store.root[1:], "/") {
		path += "/" + name
		// A parent that exists may be one in which we have no right to create.
		exists, _, err := s.conn.Exists(path)
		if err == nil && !exists {
			acl := zk.WorldACL(zk.PermAll) // Others may want to share a parent.
			if path == s.store.root {
				acl = s.store.security.acl(false)
			}
			_, err = s.conn.Create(path, nil, zk.FlagPersistent, acl)
		}
		if err != nil && !errors.Is(err, zk.ErrNodeExists) {
			return fmt.Errorf("create %s in ZooKeeper: %w", path, translate(err))
		}
	}
	return nil
}

// onEvent runs on the client's goroutines, and must not block.
func (s *zkSession) onEvent(event zk.Event) {
	if event.Type == zk.EventSession {
		s.link.onState(event.State)
		if event.State == zk.StateHasSession {
			// The client asks for the changes since the last reply that it saw. If a reply
			// overtakes that request and the connection breaks again, a change is never told.
			s.watches.fireAll()
		}
		return
	}
	path := strings.TrimPrefix(event.Path, s.store.root)
	s.watches.fire(Watched{Path: path, Children: event.Type == zk.EventNodeChildrenChanged})
}

func (s *zkSession) Get(path string) (Entry, error) {
	data, stat, err := s.conn.Get(s.store.root + path)
	if err != nil {
		return Entry{}, translate(err)
	}
	if data == nil {
		data = []byte{}
	}
	return Entry{Data: data, Version: stat.Version, Created: stat.Czxid, Owner: stat.EphemeralOwner}, nil
}

func (s *zkSession) Children(dir string) ([]string, error) {
	names, _, err := s.conn.Children(s.store.root + dir)
	return names, translate(err)
}

func (s *zkSession) Commit(ops []tree.Op) error {
	const anyVersion = -1
	requests := make([]any, len(ops))
	for i, op := range ops {
		switch path := s.store.root + op.Path; op.Kind {
		case tree.Create:
			requests[i] = &zk.CreateRequest{Path: path, Data: op.Data, Acl: s.store.security.acl(false)}
		case tree.CreateEphemeral:
			requests[i] = &zk.CreateRequest{Path: path, Data: op.Data, Acl: s.store.security.acl(true), Flags: zk.FlagEphemeral}
		case tree.Set:
			requests[i] = &zk.SetDataRequest{Path: path, Data: op.Data, Version: anyVersion}
		case tree.SetIfVersion:
			requests[i] = &zk.SetDataRequest{Path: path, Data: op.Data, Version: op.Version}
		case tree.CheckVersion:
			requests[i] = &zk.CheckVersionRequest{Path: path, Version: op.Version}
		case tree.Delete:
			requests[i] = &zk.DeleteRequest{Path: path, Version: anyVersion}
		}
	}
	_, err := s.conn.Multi(requests...)
	if errors.Is(err, zk.ErrNoNode) || errors.Is(err, zk.ErrNodeExists) || errors.Is(err, zk.ErrBadVersion) {
		return fmt.Errorf("%w: %w", tree.ErrConflict, err)
	}
	return translate(err)
}

func (s *zkSession) Watch(w Watched) (<-chan struct{}, error) {
	s.watching.Lock()
	defer s.watching.Unlock()
	fired, isNew := s.watches.arm(w)
	if !isNew {
		return fired, nil
	}
	var err error
	if w.Children {
		_, _, _, err = s.conn.ChildrenW(s.store.root + w.Path)
	} else {
		_, _, _, err = s.conn.ExistsW(s.store.root + w.Path)
	}
	if err != nil {
		s.watches.fire(w)
	}
	return fired, translate(err)
}

func (s *zkSession) Sync() error {
	_, err := s.conn.Sync(s.store.root)
	return translate(err)
}

func (s *zkSession) ID() int64                 { return s.conn.SessionID() }
func (s *zkSession) Timeout() time.Duration    { return s.link.timeout() }
func (s *zkSession) ConnectedSince() time.Time { return s.link.connectedSince() }
func (s *zkSession) Ended() <-chan struct{}    { return s.link.life.Done() }

// Close waits for the server only if there is a connection, since the client would take seconds to give up.
func (s *zkSession) Close() {
	s.closed.Do(func() {
		s.link.end()
		if !s.ConnectedSince().IsZero() {
			s.conn.Close()
		}
		s.link.hangUp()
		s.store.closing.Go(func() {
			s.conn.Close()
			for open := true; open; {
				_, open = <-s.events
			}
		})
	})
}

func translate(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, zk.ErrNoNode):
		return ErrNoNode
	case errors.Is(err, zk.ErrNoAuth), errors.Is(err, zk.ErrInvalidACL):
		return fmt.Errorf("%w: the path is closed to this broker; give it the --zookeeper-credentials-file of the other brokers, or name another path", err)
	default:
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
}
