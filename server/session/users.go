package session

import (
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// ListUsers returns the stored users. Those of tokens and certificates are not among them.
func (c *Call) ListUsers(codec.Empty) (codec.ListUsersReply, error) {
	current, err := c.CurrentPolicy()
	if err != nil {
		return codec.ListUsersReply{}, err
	}
	listings := make([]codec.UserListing, len(current.Users()))
	for i, user := range current.Users() {
		listings[i].Name = user.Name
		for _, credential := range user.Credentials {
			listings[i].Credentials = append(listings[i].Credentials, codec.CredentialListing{Mechanism: credential.Mechanism, Iterations: credential.Iterations})
		}
	}
	return codec.ListUsersReply{Users: listings}, nil
}

// SetUser replaces all of a user's credentials, so that no mechanism keeps an old password.
func (c *Call) SetUser(request codec.SetUserRequest) (codec.Empty, error) {
	if len(request.Credentials) == 0 {
		return codec.Empty{}, errcode.Errorf(errcode.UnacceptableCredential, "a user needs a credential; give one for each mechanism")
	}
	return c.changeUser(codec.UserChange{Name: request.Name, MustBeNew: request.Create, Delete: !request.Create, Set: request.Credentials})
}

// DeleteUser also ends the user's connections, on every broker. Its ACLs and quotas stay.
func (c *Call) DeleteUser(request codec.UserRequest) (codec.Empty, error) {
	return c.changeUser(codec.UserChange{Name: request.Name, Delete: true})
}

func (c *Call) changeUser(change codec.UserChange) (codec.Empty, error) {
	_, err := c.ChangePolicy(codec.PolicyChange{Users: []codec.UserChange{change}, AllOrNone: true})
	return codec.Empty{}, err
}
