package errcode

// ProducerError is an UnknownProducer or a ForgottenProducer, with what a Kafka
// client needs to act on it.
type ProducerError struct {
	Err error
	// StartOffset is the partition's.
	StartOffset int64
}

func (e *ProducerError) Error() string { return e.Err.Error() }
func (e *ProducerError) Unwrap() error { return e.Err }
