package codec

// Types of logging in and of users, on the client port. The numbers are part of the protocol.
const (
	TypeLogin      Type = 50
	TypeListUsers  Type = 51
	TypeSetUser    Type = 52
	TypeDeleteUser Type = 53
)

// LoginRequest carries one message of a SASL exchange.
type LoginRequest struct {
	// Mechanism begins an exchange. Its later messages have none.
	Mechanism string `json:"mechanism,omitempty"`
	// Message is text in every mechanism that there is.
	Message string `json:"message"`
}

// LoginReply carries the broker's next message.
type LoginReply struct {
	Message string `json:"message,omitempty"`
	Done    bool   `json:"done,omitempty"`
	// LifetimeMillis, if above 0, is when the broker closes the connection unless it logs in again.
	LifetimeMillis int64 `json:"lifetime_ms,omitempty"`
}

// SetUserRequest creates a user, or replaces the credentials of one. The password itself never travels.
type SetUserRequest struct {
	Name        string       `json:"name"`
	Credentials []Credential `json:"credentials"`
	// Create says that the user must be new. Without it, the user must exist.
	Create bool `json:"create,omitempty"`
}

// UserRequest names a user.
type UserRequest struct {
	Name string `json:"name"`
}

// ListUsersReply is in the order of names.
type ListUsersReply struct {
	Users []UserListing `json:"users"`
}

// UserListing is all that a client may learn of a user.
type UserListing struct {
	Name        string              `json:"name"`
	Credentials []CredentialListing `json:"credentials"`
}

// CredentialListing is a Credential without its salt and keys.
type CredentialListing struct {
	Mechanism  ScramMechanism `json:"mechanism"`
	Iterations int32          `json:"iterations"`
}
