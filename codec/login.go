package codec

// Types of logging in, on the client port. The numbers are part of the protocol.
const (
	TypeLogin     Type = 50
	TypeListUsers Type = 51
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
