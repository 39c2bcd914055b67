package certs

import (
	"cmp"
	"crypto"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"
)

// DefaultValidity is within the 825 days that Apple's systems accept.
const DefaultValidity = 730 * 24 * time.Hour

var (
	hostPattern = regexp.MustCompile(`^(\*\.)?[A-Za-z0-9_-]{1,63}(\.[A-Za-z0-9_-]{1,63})*$`)
	// A user's name becomes part of a file's, and a common name has at most 64 characters.
	userPattern = regexp.MustCompile(`^[A-Za-z0-9_@.-]{1,64}$`)
)

// Order is what Write is to issue. Each NAME.pem has its key in NAME-key.pem.
type Order struct {
	// Hosts go into broker.pem, which serves any broker on those hosts.
	Hosts []string
	// Brokers has the hosts for each broker-ID.pem, which serves only that id.
	Brokers map[int32][]string
	// ZooKeeper has the hosts for zookeeper.pem.
	ZooKeeper []string
	// Users get a client-USER.pem each.
	Users []string
	// Validity defaults to DefaultValidity.
	Validity time.Duration
}

// Check refuses what no certificate can hold.
func (o Order) Check() error {
	for _, host := range slices.Concat(append(slices.Collect(maps.Values(o.Brokers)), o.Hosts, o.ZooKeeper)...) {
		if ip := net.ParseIP(host); ip.IsUnspecified() || ip == nil && (len(host) > 253 || !hostPattern.MatchString(host)) {
			return fmt.Errorf("%.64q is not a host that can be dialled; give a DNS name or an IP address, without a port", host)
		}
	}
	for _, user := range o.Users {
		if !userPattern.MatchString(user) {
			return fmt.Errorf(`user %.64q: use 1 to 64 of the characters a-z, A-Z, 0-9, ".", "_", "@" and "-"`, user)
		}
		if slices.Contains(o.Users, user+"-key") {
			return fmt.Errorf("the files of users %s and %s-key would have the same name; use two directories", user, user)
		}
	}
	return nil
}

// subjects are by the name of their file.
func (o Order) subjects() map[string]Subject {
	subjects := map[string]Subject{}
	if len(o.Hosts) > 0 {
		subjects["broker"] = Subject{Name: "broker", Hosts: o.Hosts}
	}
	for id, hosts := range o.Brokers {
		name := fmt.Sprintf("broker-%d", id)
		subjects[name] = Subject{Name: name, Hosts: hosts, Role: BrokerRole(id)}
	}
	if len(o.ZooKeeper) > 0 {
		subjects["zookeeper"] = Subject{Name: "zookeeper", Hosts: o.ZooKeeper, Role: zooKeeperRole()}
	}
	for _, user := range o.Users {
		subjects["client-"+user] = Subject{Name: user}
	}
	return subjects
}

// In names the files that Write makes in dir for a name such as "broker" or "client-alice".
func In(dir, name string) Files {
	return Files{Cert: filepath.Join(dir, name+".pem"), Key: filepath.Join(dir, name+"-key.pem"), CA: filepath.Join(dir, "ca.pem")}
}

// Write issues certificates into dir, in place of any with the same names. It signs with the
// CA that is there, or else makes one. It returns the paths that it wrote.
func Write(dir string, order Order) (written []string, err error) {
	if err := order.Check(); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	save := func(files Files, pair Pair) error {
		written = append(written, files.Cert, files.Key)
		if err := replaceFile(files.Key, pair.Key, 0o600); err != nil {
			return err
		}
		return replaceFile(files.Cert, pair.Cert, 0o644)
	}
	authority, err := openAuthority(In(dir, "ca"), save)
	if err != nil {
		return nil, err
	}
	subjects := order.subjects()
	for _, name := range slices.Sorted(maps.Keys(subjects)) {
		subject := subjects[name]
		subject.Validity = cmp.Or(order.Validity, DefaultValidity)
		pair, err := authority.Issue(subject)
		if err == nil {
			err = save(In(dir, name), pair)
		}
		if err != nil {
			return nil, err
		}
	}
	return written, nil
}

func openAuthority(files Files, save func(Files, Pair) error) (*Authority, error) {
	_, certErr := os.Stat(files.Cert)
	_, keyErr := os.Stat(files.Key)
	if errors.Is(certErr, fs.ErrNotExist) && errors.Is(keyErr, fs.ErrNotExist) {
		authority, pair, err := NewAuthority()
		if err != nil {
			return nil, err
		}
		return authority, save(files, pair)
	}
	const remedy = "put the CA's two files back, or name an empty directory for a new CA"
	loaded, err := Read(Files{Cert: files.Cert, Key: files.Key})
	if err != nil {
		return nil, fmt.Errorf("%w; %s", err, remedy)
	}
	certificate := loaded.Certificate.Leaf
	key, signs := loaded.Certificate.PrivateKey.(crypto.Signer)
	if !signs || !certificate.IsCA || time.Now().After(certificate.NotAfter) {
		return nil, fmt.Errorf("%q is not a CA, or has expired; %s", files.Cert, remedy)
	}
	return &Authority{certificate: certificate, key: key}, nil
}

// replaceFile never shows a running broker half a file.
func replaceFile(path string, content []byte, mode fs.FileMode) error {
	draft, err := os.CreateTemp(filepath.Dir(path), ".draft-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(content)
	if err := errors.Join(err, draft.Chmod(mode), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
