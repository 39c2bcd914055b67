package errcode

import "errors"

// ErrDenied matches each code with which a broker says that the caller lacks a right.
var ErrDenied = errors.New("not authorized")

// Is is for errors.Is.
func (c Code) Is(target error) bool {
	denies := c == TopicDenied || c == GroupDenied || c == ClusterDenied || c == TransactionalIDDenied || c == SecurityDisabled
	return denies && target == ErrDenied
}
