// Command ceiling does the least work that a durable log can: it reads produce
// frames, checks their CRCs, writes, syncs in groups and acknowledges, and it
// answers fetches with batches whose CRCs it has checked. It has no metadata,
// recovery, limits or replication, and exits at the first failure of the disk.
package main

import (
	"flag"
	"log"
	"net"
	"path/filepath"
	"strconv"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:0", "address to serve")
	dir := flag.String("data-dir", ".", "directory of the files")
	partitions := flag.Int("partitions", 1, "number of files")
	discard := flag.Bool("discard", false, "acknowledge each frame unchecked and unstored, to show the load generator's own limit")
	ringBytes := flag.Int64("ring-bytes", 0, "write one file of this size round and round with direct I/O, and serve no fetches")
	flag.Parse()

	to := store{discard: *discard, files: createFiles(*dir, *partitions)}
	if *ringBytes > 0 {
		to.ring = createRing(filepath.Join(*dir, "ring"), *ringBytes)
	}
	listener, err := net.Listen("tcp", *listen)
	must(err)
	must(accept(listener, to))
}

func createFiles(dir string, count int) []*file {
	files := make([]*file, count)
	for i := range files {
		files[i] = createFile(filepath.Join(dir, strconv.Itoa(i)))
	}
	return files
}

func accept(listener net.Listener, to store) error {
	for {
		socket, err := listener.Accept()
		if err != nil {
			return err
		}
		go (&connection{store: to, socket: socket}).serve()
	}
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
