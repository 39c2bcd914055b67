package errcode

// ProducerError is an UnknownProducer or a ForgottenProducer, with what a Kafka
// client needs to act on it.
type ProducerError struct {
	Err error
	// StartOffset is the partition's.
	StartOffset int64
	// NeverStored says that the partition has held no batch of this producer, not even a forgotten one.
	NeverStored bool
}

func (e *ProducerError) Error() string { return e.Err.Error() }
func (e *ProducerError) Unwrap() error { return e.Err }

// RecordsError refuses a batch on account of some of its records.
type RecordsError struct {
	Err error
	// Records are the first of those, in order.
	Records []RecordError
}

// RecordError says what is wrong with the record at an index of its batch.
type RecordError struct {
	Index   int32
	Message string
}

func (e *RecordsError) Error() string { return e.Err.Error() }
func (e *RecordsError) Unwrap() error { return e.Err }
