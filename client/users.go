package client

import (
	"context"
	"errors"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/internal/sasl"
)

// Refusals of a change of a user.
var (
	ErrUserExists  error = errcode.DuplicateResource
	ErrUnknownUser error = errcode.ResourceNotFound
)

// User is one who logs in with a password. The users of tokens and certificates are not stored.
type User struct {
	Name string
	// Mechanisms are those of SCRAM for which it has a credential. Plain works with either.
	Mechanisms []Mechanism
}

// Users lists the users by name.
func (c *Client) Users(ctx context.Context) ([]User, error) {
	reply, err := callAny[codec.ListUsersReply](ctx, c, codec.TypeListUsers, codec.Empty{})
	var users []User
	for _, listing := range reply.Users {
		user := User{Name: listing.Name}
		for _, credential := range listing.Credentials {
			user.Mechanisms = append(user.Mechanisms, Mechanism(credential.Mechanism.String()))
		}
		users = append(users, user)
	}
	return users, err
}

// CreateUser creates a user for every mechanism that takes a password. Only salted hashes of the password are sent.
// If an attempt's outcome is lost, ErrUserExists may mean that it succeeded; SetPassword then makes sure.
func (c *Client) CreateUser(ctx context.Context, name, password string) error {
	return c.setUser(ctx, codec.SetUserRequest{Name: name, Create: true}, password)
}

// SetPassword replaces a user's password. Its open connections stay; delete the user to end those.
func (c *Client) SetPassword(ctx context.Context, name, password string) error {
	return c.setUser(ctx, codec.SetUserRequest{Name: name}, password)
}

func (c *Client) setUser(ctx context.Context, request codec.SetUserRequest, password string) (err error) {
	if err := naming.CheckUser(request.Name); err != nil {
		return err
	}
	if request.Credentials, err = sasl.NewCredentials(password); err != nil {
		return err
	}
	_, err = callAny[codec.Empty](ctx, c, codec.TypeSetUser, request)
	return err
}

// DeleteUser deletes a user, and so ends the connections that logged in with its password. Its ACLs and quotas stay.
func (c *Client) DeleteUser(ctx context.Context, name string) error {
	if err := naming.CheckUser(name); err != nil {
		return err
	}
	retried := false
	return c.retry(ctx, func(ctx context.Context) error {
		_, err := call[codec.Empty](ctx, c, c.directory.lastSource(), codec.TypeDeleteUser, codec.UserRequest{Name: name})
		if retried && errors.Is(err, ErrUnknownUser) { // The attempt whose outcome was lost has done it.
			return nil
		}
		retried = true
		return err
	})
}
