package naming

import "fmt"

// CheckRack has the rules of CheckGroup, and takes the empty name for no rack.
func CheckRack(name string) error {
	if name != "" && !isPlain(name) {
		return fmt.Errorf("%.64q: a rack name has up to %d bytes of printable UTF-8, with no space at either end", name, maxNameBytes)
	}
	return nil
}
