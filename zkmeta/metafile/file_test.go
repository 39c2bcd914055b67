package metafile

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"
)

var pageBytes = os.Getpagesize()

func open(tb testing.TB, path string) *File {
	f, err := Open(path)
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, f.Close()) })
	return f
}

func write(tb testing.TB, f *File, changes map[string][]byte) {
	_, err := f.Write(changes)
	require.NoError(tb, err)
}

func nodesOf(tb testing.TB, f *File) map[string][]byte {
	nodes, err := f.Nodes()
	require.NoError(tb, err)
	return maps.Clone(nodes)
}

// churn sets and removes some of so many nodes. A few are larger than a page.
func churn(random *rand.Rand, paths int) map[string][]byte {
	changes := map[string][]byte{}
	removing := random.IntN(4) == 0
	for range random.IntN(paths) {
		path := fmt.Sprintf("/states/%032d", random.IntN(paths))
		if changes[path] = nil; !removing {
			changes[path] = fmt.Appendf(nil, "%0*d", 4+random.IntN(200)+random.IntN(40)/39*pageBytes, random.Int())
		}
	}
	return changes
}

// sample returns a file with branches, long pages and stale free pages, and its nodes.
func sample(tb testing.TB) (data []byte, nodes map[string][]byte) {
	path := filepath.Join(tb.TempDir(), "metadata.db")
	f, random := open(tb, path), rand.New(rand.NewPCG(1, 1))
	for range 12 {
		write(tb, f, churn(random, 80))
	}
	data, err := os.ReadFile(path)
	require.NoError(tb, err)
	return data, nodesOf(tb, f)
}

func readNodes(data []byte) (map[string][]byte, error) {
	found, err := readContents(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	nodes, _, err := found.nodes()
	return nodes, err
}

func TestWhateverBoltWritesIsReadBack(t *testing.T) {
	path := filepath.Join(t.TempDir(), "metadata.db")
	want, random := map[string][]byte{}, rand.New(rand.NewPCG(2, 2))
	var last int64
	for round := range 24 {
		f := open(t, path)
		require.Equal(t, want, nodesOf(t, f), "round %d", round)
		changes := churn(random, 3000)
		transaction, err := f.Write(changes)
		require.NoError(t, err)
		require.Greater(t, transaction, last)
		last = transaction
		maps.Copy(want, changes)
		maps.DeleteFunc(want, func(_ string, node []byte) bool { return node == nil })
		require.NoError(t, f.Close())
	}
}

// Each damage is either reported, or harmless: the nodes are right, and stay so through further writes.
func TestDamageIsNeverReadAsData(t *testing.T) {
	sound, want := sample(t)
	random := rand.New(rand.NewPCG(3, 3))
	var used []int // pages in use
	data := bytes.Clone(sound)
	for page := 0; page < len(sound); page += pageBytes {
		clear(data[page:][:pageBytes])
		if _, err := readNodes(data); err != nil {
			used = append(used, page)
		}
		copy(data[page:][:pageBytes], sound[page:])
	}
	require.Greater(t, len(used), 6)
	page := func() int { return used[random.IntN(len(used))] }

	for name, damage := range map[string]func(data []byte) []byte{
		"a bit of a page's head": func(data []byte) []byte { data[page()+random.IntN(96)] ^= 1 << random.IntN(8); return data },
		"a bit anywhere":         func(data []byte) []byte { data[page()+random.IntN(pageBytes)] ^= 1 << random.IntN(8); return data },
		"a zeroed sector":        func(data []byte) []byte { clear(data[page()+512*random.IntN(2):][:512]); return data },
		"a misplaced page":       func(data []byte) []byte { copy(data[page():][:pageBytes], data[page():]); return data },
		"a cut":                  func(data []byte) []byte { return data[:1+page()+random.IntN(pageBytes)] },
		"zeroes to the end":      func(data []byte) []byte { clear(data[page():]); return data },
		"noise": func(data []byte) []byte {
			_, _ = rand.NewChaCha8([32]byte{byte(random.Int())}).Read(data[page()+random.IntN(256):][:64])
			return data
		},
	} {
		t.Run(name, func(t *testing.T) {
			path, reported := filepath.Join(t.TempDir(), "metadata.db"), 0
			for range 30 {
				data := damage(bytes.Clone(sound))
				require.NoError(t, os.WriteFile(path, data, 0o600))
				f, err := Open(path)
				if err != nil {
					reported++
					require.ErrorIs(t, err, ErrDamaged)
					require.ErrorContains(t, err, path)
					require.ErrorContains(t, err, "--rebuild-metadata")
					continue
				}
				require.Equal(t, want, nodesOf(t, f))
				write(t, f, want)
				require.NoError(t, f.Close())
				f = open(t, path)
				require.Equal(t, want, nodesOf(t, f))
				require.NoError(t, f.Close())
			}
			require.Positive(t, reported)
		})
	}
}

func TestAFileThatTheFirstReleaseWroteToSinceIsSound(t *testing.T) {
	path := filepath.Join(t.TempDir(), "metadata.db")
	f := open(t, path)
	write(t, f, map[string][]byte{"/a": []byte("sealed")})
	require.NoError(t, f.Close())

	db, err := bbolt.Open(path, 0o600, nil)
	require.NoError(t, err)
	require.NoError(t, db.Update(func(tx *bbolt.Tx) error {
		first, _ := tx.Cursor().First()
		require.Equal(t, "nodes-v1", string(first), "that release reads the format from the first bucket's name")
		return tx.Bucket(first).Put([]byte("/a"), []byte("unsealed"))
	}))
	require.NoError(t, db.Close())
	require.Equal(t, map[string][]byte{"/a": []byte("unsealed")}, nodesOf(t, open(t, path)))
}

func TestAFileThatIsCutWhileOpenIsReported(t *testing.T) {
	path := filepath.Join(t.TempDir(), "metadata.db")
	f := open(t, path)
	require.NoError(t, os.Truncate(path, int64(2*pageBytes)))
	_, err := f.Write(map[string][]byte{"/a": []byte("node")})
	require.ErrorIs(t, err, ErrDamaged)
	_, err = f.Nodes()
	require.ErrorIs(t, err, ErrDamaged)
}

// limit lowers one of the process's limits until the returned function is called.
func limit(t *testing.T, resource int, to uint64) (lift func()) {
	var usual syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(resource, &usual))
	require.NoError(t, syscall.Setrlimit(resource, &syscall.Rlimit{Cur: to, Max: usual.Max}))
	lift = func() { require.NoError(t, syscall.Setrlimit(resource, &usual)) }
	t.Cleanup(lift)
	return lift
}

func TestPassingErrorsPass(t *testing.T) {
	// The limits would also hit the files that go test has this process write.
	const inChild = "METAFILE_TEST_CHILD"
	if os.Getenv(inChild) == "" {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), inChild+"=1")
		output, err := child.CombinedOutput()
		require.NoError(t, err, "%s", output)
		require.Contains(t, string(output), "--- PASS: "+t.Name())
		return
	}
	path := filepath.Join(t.TempDir(), "metadata.db")
	lift := limit(t, syscall.RLIMIT_FSIZE, reserveBytes/2)
	_, err := Open(path)
	lift()
	require.ErrorContains(t, err, syscall.EFBIG.Error())
	left, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	require.Empty(t, left)

	f, small, large := open(t, path), map[string][]byte{"/a": []byte("node")}, map[string][]byte{"/b": make([]byte, 8*reserveBytes)}
	lift = limit(t, syscall.RLIMIT_FSIZE, 4*reserveBytes)
	_, err = f.Write(large)
	require.ErrorContains(t, err, syscall.EFBIG.Error())
	require.False(t, errors.Is(err, ErrDamaged))

	liftFiles := limit(t, syscall.RLIMIT_NOFILE, 0)
	_, err = f.Write(small)
	liftFiles()
	require.ErrorIs(t, err, syscall.EMFILE)
	write(t, f, small)
	require.Equal(t, small, nodesOf(t, f))

	lift()
	write(t, f, large)
	require.NoError(t, f.Close())
	require.Len(t, nodesOf(t, open(t, path)), 2)
}

// The fuzzer patches a sound file, since it would never find the headers' checksums.
func FuzzReadContents(f *testing.F) {
	sound, want := sample(f)
	f.Add(uint32(2*pageBytes+8), []byte{1})
	f.Add(uint32(3*pageBytes+16), []byte{0xff, 0xff, 0xff, 0xff})
	f.Fuzz(func(t *testing.T, position uint32, patch []byte) {
		data := bytes.Clone(sound)
		copy(data[int(position)%len(data):], patch)
		if nodes, err := readNodes(data); err == nil {
			require.Equal(t, want, nodes)
		}
	})
}
