package codec

// TypeCopy is a Pull on the connection that carries a move's copies, on the peer port.
const TypeCopy Type = 115
