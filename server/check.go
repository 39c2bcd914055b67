package server

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"strconv"

	"github.com/echolog/echolog/storage"
	"github.com/echolog/echolog/storage/vfs"
)

// Check returns what Start would refuse, as far as that shows without a port, a lock or a connection.
// It reads the files that the Config names and changes nothing, so the broker may be running.
func (c Config) Check() error {
	c, err := c.withDefaults()
	if err != nil {
		return err
	}
	if _, err := c.loginConfig(); err != nil {
		return err
	}
	s := &Server{config: c, keyring: keyring{logger: c.Logger}}
	if err := s.checkListeners(); err != nil {
		return err
	}
	if err := s.checkCluster(); err != nil {
		return err
	}
	return c.checkOwner()
}

func (s *Server) checkListeners() error {
	c := s.config
	for i, listen := range c.Listen {
		if err := checkListen("listen", listen); err != nil {
			return err
		}
		var given string
		if len(c.Advertise) > 0 {
			given = c.Advertise[i]
		}
		address, err := advertised("advertise", given, listen, ":0")
		if err != nil {
			return err
		}
		s.addresses = append(s.addresses, address)
	}
	if _, err := s.listenerTLS(); err != nil {
		return err
	}
	s.warnOfUnnamedHosts()
	if c.MetricsListen == "" {
		return nil
	}
	return checkListen("metrics-listen", c.MetricsListen)
}

func checkListen(setting, address string) error {
	_, port, err := net.SplitHostPort(hostPort(address))
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		return fmt.Errorf("%s %q is not HOST:PORT", setting, address)
	}
	return nil
}

func (s *Server) checkCluster() error {
	c := s.config
	if c.ZooKeeper == "" {
		c.warnOfPeerSettings()
		return nil
	}
	_, err := advertised("peer-advertise", c.PeerAdvertise, c.PeerListen, ":0")
	if err := errors.Join(checkListen("peer-listen", c.PeerListen), err); err != nil {
		return err
	}
	if _, err := s.peerTrust(); err != nil {
		return err
	}
	store, err := s.openZooKeeper() // It dials only for a session.
	if err != nil {
		return err
	}
	return store.Close()
}

func (c Config) checkOwner() error {
	switch owner, err := storage.ReadOwner(vfs.OS, c.DataDir); {
	case errors.Is(err, fs.ErrNotExist):
	case errors.Is(err, fs.ErrPermission):
		c.Logger.Warn("the data directory was not checked; run the check as the broker's user", "error", err)
	case err != nil:
		return err
	case owner.BrokerID != c.BrokerID:
		return fmt.Errorf("the data directory %q belongs to broker %d, not %d: start with that id, or use another directory", c.DataDir, owner.BrokerID, c.BrokerID)
	case owner.UsesZooKeeper && c.ZooKeeper == "":
		return fmt.Errorf("the data directory %q belongs to a member of a cluster, and --zookeeper is missing: give it that cluster's ZooKeeper", c.DataDir)
	}
	return nil
}
