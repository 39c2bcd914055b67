package console

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/internal/errcode"
)

// exact travels as a string, since JavaScript rounds numbers above 2^53.
type exact int64

func (n exact) MarshalText() ([]byte, error) { return strconv.AppendInt(nil, int64(n), 10), nil }

func (n *exact) UnmarshalText(text []byte) error {
	number, err := strconv.ParseUint(string(text), 10, 63)
	if err != nil {
		return fmt.Errorf("%.32q is not an offset from 0 to %d", text, int64(math.MaxInt64))
	}
	*n = exact(number)
	return nil
}

// add ignores an unknown count, which is negative, and stops at the largest.
func (n *exact) add(count int64) { *n += min(exact(max(count, 0)), math.MaxInt64-*n) }

// problem is an error as the page shows it.
type problem struct {
	Status  int    `json:"status"`
	Message string `json:"message"`
}

func (p *problem) Error() string { return p.Message }

func refusef(status int, format string, args ...any) error {
	return &problem{status, fmt.Sprintf(format, args...)}
}

// problemOf is nil for nil.
func problemOf(err error) *problem {
	if err == nil {
		return nil
	}
	if own, ok := errors.AsType[*problem](err); ok {
		return own
	}
	code, refused := errors.AsType[errcode.Code](err)
	switch {
	case errors.Is(err, client.ErrDenied):
		return &problem{http.StatusForbidden, err.Error()}
	case errors.Is(err, client.ErrUnknownTopic), errors.Is(err, client.ErrUnknownGroup):
		return &problem{http.StatusNotFound, err.Error()}
	case refused && !code.Retriable() && code != errcode.Internal:
		return &problem{http.StatusBadRequest, err.Error()}
	case errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, client.ErrTimeout):
		return &problem{http.StatusGatewayTimeout, "the brokers did not answer in time; check that they run, with: echolog cluster status"}
	}
	return &problem{http.StatusBadGateway, err.Error()}
}

func messageOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func fail(w http.ResponseWriter, err error) {
	p := problemOf(err)
	writeJSON(w, p.Status, p)
}

func writeJSON[Reply any](w http.ResponseWriter, status int, reply Reply) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(reply) // Only a browser that has left can fail it.
}

// answer serves a request whose reply is JSON, within requestTimeout.
func answer[Reply any](serve func(*http.Request) (Reply, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		if reply, err := serve(r.WithContext(ctx)); err != nil {
			fail(w, err)
		} else {
			writeJSON(w, http.StatusOK, reply)
		}
	})
}

// accept is answer for a request that has a JSON body.
func accept[Request, Reply any](serve func(context.Context, Request) (Reply, error)) http.Handler {
	return answer(func(r *http.Request) (reply Reply, _ error) {
		request, err := readJSON[Request](r)
		if err != nil {
			return reply, err
		}
		return serve(r.Context(), request)
	})
}

func readJSON[Request any](r *http.Request) (request Request, _ error) {
	// The server notices that a browser has left only once the body is read to its end.
	body, err := io.ReadAll(r.Body)
	if errors.As(err, new(*http.MaxBytesError)) {
		return request, refusef(http.StatusRequestEntityTooLarge, "the request is above the console's limit of %d MiB; send a larger record with echolog produce", maxBodyBytes>>20)
	}
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.DisallowUnknownFields()
		err = decoder.Decode(&request)
	}
	if err != nil {
		return request, refusef(http.StatusBadRequest, "the request cannot be read: %.200v", err)
	}
	return request, nil
}
