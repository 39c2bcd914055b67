package policy

import (
	"cmp"
	"crypto/sha256"
	"crypto/sha512"
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
)

// A credential's iterations have Kafka's bounds.
const (
	MinIterations = 4096
	MaxIterations = 16384
	maxSaltBytes  = 128
)

var keyBytes = map[codec.ScramMechanism]int{codec.ScramSHA256: sha256.Size, codec.ScramSHA512: sha512.Size}

func (d *draft) changeUser(change codec.UserChange) error {
	user, exists := d.users[change.Name]
	switch {
	case exists && change.MustBeNew:
		return errcode.Errorf(errcode.DuplicateResource, "there is already a user %q: choose another name, or change its password", change.Name)
	case !exists && (change.MustExist || change.Delete):
		return errcode.Errorf(errcode.ResourceNotFound, `there is no user %.64q: "echolog user list" shows those that exist`, change.Name)
	case !exists:
		user = codec.User{Name: change.Name, Created: d.revision}
	}
	var err error
	if user.Credentials, err = changeCredentials(user.Credentials, change); err == nil {
		err = checkUser(user)
	}
	switch gone := len(user.Credentials) == 0; {
	case err != nil || gone && !exists:
		return err
	case gone && user.Name == codec.AdminUser:
		// A broker would create it again, with its first password.
		return invalid("the user %s cannot be deleted: change its password instead", codec.AdminUser)
	case gone:
		delete(d.users, user.Name)
	case !exists && len(d.users) >= MaxUsers:
		return errFull(MaxUsers, "users")
	default:
		d.users[user.Name] = user
	}
	d.changed = true
	return nil
}

func changeCredentials(current []codec.Credential, change codec.UserChange) ([]codec.Credential, error) {
	var credentials []codec.Credential
	if !change.Delete {
		credentials = slices.Clone(current)
	}
	drop := func(mechanism codec.ScramMechanism) (had bool) {
		count := len(credentials)
		credentials = slices.DeleteFunc(credentials, func(c codec.Credential) bool { return c.Mechanism == mechanism })
		return len(credentials) < count
	}
	for _, mechanism := range change.Remove {
		if !drop(mechanism) {
			return nil, cmp.Or(checkMechanism(mechanism), errcode.Errorf(errcode.ResourceNotFound, "user %.64q has no credential for %s", change.Name, mechanism))
		}
	}
	for _, c := range change.Set {
		drop(c.Mechanism)
		// The request's frame may hold these.
		c.Salt, c.StoredKey, c.ServerKey = slices.Clone(c.Salt), slices.Clone(c.StoredKey), slices.Clone(c.ServerKey)
		credentials = append(credentials, c)
	}
	slices.SortFunc(credentials, func(a, b codec.Credential) int { return cmp.Compare(a.Mechanism, b.Mechanism) })
	return credentials, nil
}

func checkUser(user codec.User) error {
	if err := naming.CheckUser(user.Name); err != nil {
		return errcode.Errorf(errcode.UnacceptableCredential, "%s", errcode.AsError(err).Message)
	}
	return cmp.Or(each(user.Credentials, checkCredential)...)
}

func checkMechanism(mechanism codec.ScramMechanism) error {
	if keyBytes[mechanism] == 0 {
		return errcode.Errorf(errcode.UnsupportedMechanism, "%s is unknown: use %s or %s", mechanism, codec.ScramSHA256, codec.ScramSHA512)
	}
	return nil
}

func checkCredential(c codec.Credential) error {
	switch size := keyBytes[c.Mechanism]; {
	case size == 0:
		return checkMechanism(c.Mechanism)
	case c.Iterations < MinIterations || c.Iterations > MaxIterations:
		return errcode.Errorf(errcode.UnacceptableCredential, "a credential has %d to %d iterations, not %d", MinIterations, MaxIterations, c.Iterations)
	case len(c.Salt) == 0 || len(c.Salt) > maxSaltBytes || len(c.StoredKey) != size || len(c.ServerKey) != size:
		return errcode.Errorf(errcode.UnacceptableCredential, "a credential for %s has a salt of 1 to %d bytes, and keys of %d", c.Mechanism, maxSaltBytes, size)
	}
	return nil
}
