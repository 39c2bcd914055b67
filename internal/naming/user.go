package naming

import "github.com/echolog/echolog/internal/errcode"

// CheckUser has the rules of CheckGroup, and refuses the two names that mean something else in an ACL.
func CheckUser(name string) error {
	if !isPlain(name) || name == "*" || name == "ANONYMOUS" {
		return errcode.Errorf(errcode.InvalidRequest, `%.64q: a user's name has 1 to %d bytes of printable UTF-8, with no space at either end, and is not "*" or "ANONYMOUS"`, name, maxNameBytes)
	}
	return nil
}
