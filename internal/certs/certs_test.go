package certs

import (
	"crypto/x509"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func write(t testing.TB, dir string, order Order) {
	_, err := Write(dir, order)
	require.NoError(t, err)
}

func load(t testing.TB, files Files) *Loaded {
	loaded, err := Read(files)
	require.NoError(t, err)
	return loaded
}

func TestEachCertificateServesItsPurposeOnly(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	write(t, dir, Order{Hosts: []string{"a.example", "::1"}, Brokers: map[int32][]string{2: {"b.example"}}, Users: []string{"alice"}})
	serves := func(name, host string) bool {
		loaded := load(t, In(dir, name))
		_, err := loaded.Chain[0].Verify(x509.VerifyOptions{Roots: loaded.CAs, DNSName: host})
		return err == nil
	}
	require.True(t, serves("broker", "a.example") && serves("broker", "::1") && serves("broker-2", "b.example"))
	require.False(t, serves("broker", "b.example") || serves("client-alice", ""))
	require.Equal(t, []string{"echolog://broker/2"}, Roles(load(t, In(dir, "broker-2")).Chain[0]))
	require.Equal(t, "alice", load(t, In(dir, "client-alice")).Chain[0].Subject.CommonName)

	for _, name := range []string{"ca", "broker", "client-alice"} {
		info, err := os.Stat(In(dir, name).Key)
		require.NoError(t, err)
		require.EqualValues(t, 0o600, info.Mode().Perm())
	}
}

func TestARenewalKeepsTheCA(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, Order{Hosts: []string{"a"}, Validity: time.Hour})
	source, err := Open(In(dir, "broker"), nil)
	require.NoError(t, err)
	first := source.Current()
	changed, err := source.Reload()
	require.NoError(t, err)
	require.False(t, changed)

	write(t, dir, Order{Hosts: []string{"a"}, Validity: 100 * 365 * 24 * time.Hour})
	changed, err = source.Reload()
	require.NoError(t, err)
	require.True(t, changed)
	require.True(t, first.CAs.Equal(source.Current().CAs))
	require.Equal(t, first.CAExpiry, source.Current().Chain[0].NotAfter)

	// Without its key, the CA that everybody trusts must not be replaced.
	require.NoError(t, os.Remove(In(dir, "ca").Key))
	_, err = Write(dir, Order{Hosts: []string{"a"}})
	require.ErrorContains(t, err, "put the CA's two files back")
	require.True(t, first.CAs.Equal(load(t, Files{CA: In(dir, "ca").Cert}).CAs))
}

func TestBadOrdersWriteNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	for _, order := range []Order{
		{Hosts: []string{"a:9092"}}, {Hosts: []string{""}}, {Hosts: []string{"0.0.0.0"}}, {ZooKeeper: []string{"a b"}},
		{Brokers: map[int32][]string{1: {"tls://a"}}}, {Users: []string{"../x"}}, {Users: []string{"a", "a-key"}},
	} {
		_, err := Write(dir, order)
		require.Error(t, err, "%v", order)
		require.NoDirExists(t, dir)
	}
}

func sample(t testing.TB) (broker, other contents) {
	dir := t.TempDir()
	write(t, dir, Order{Hosts: []string{"a"}, Users: []string{"b"}})
	broker, err := In(dir, "broker").read()
	require.NoError(t, err)
	other, err = In(dir, "client-b").read()
	require.NoError(t, err)
	return broker, other
}

func TestFilesAsUsersSaveThem(t *testing.T) {
	broker, other := sample(t)
	files := In(t.TempDir(), "broker")
	read := func(cert, key, ca string) error {
		for path, content := range map[string]string{files.Cert: cert, files.Key: key, files.CA: ca} {
			require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		}
		_, err := Read(files)
		return err
	}
	windows := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") + "\r\n" }
	require.NoError(t, read(windows(broker.cert), windows(broker.key), windows(broker.ca)))
	require.ErrorContains(t, read(broker.cert, other.key, broker.ca), "must hold the PEM key of the first certificate")
	require.ErrorContains(t, read(broker.cert, strings.ReplaceAll(broker.key, "PRIVATE", "ENCRYPTED PRIVATE"), broker.ca), "has a passphrase")
	require.ErrorContains(t, read(broker.cert, broker.key, ""), "has no certificate")
	require.ErrorContains(t, read(strings.Repeat("x", maxFileBytes+1), broker.key, broker.ca), "larger than")
}

func FuzzParse(f *testing.F) {
	broker, _ := sample(f)
	f.Add(broker.cert, broker.key, broker.ca)
	f.Fuzz(func(t *testing.T, cert, key, ca string) {
		if loaded, err := In("", "broker").parse(contents{cert, key, ca}); err == nil {
			require.Len(t, loaded.Certificate.Certificate, len(loaded.Chain))
			require.NotEmpty(t, loaded.Chain)
		}
	})
}
