package dray

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"
)

// A Code is a kind of failure, to be tested for with [errors.Is].
type Code string

func (c Code) Error() string { return "dray: " + string(c) }

// The codes of Dray's answers. The library also gives ErrInvalidRequest and ErrTooLarge to what it
// refuses to send, and ErrOutcomeUnknown to any change that failed but may have taken effect.
const (
	ErrInvalidRequest     Code = "invalid_request"
	ErrInvalidJSON        Code = "invalid_json"
	ErrUnauthenticated    Code = "unauthenticated"
	ErrForbidden          Code = "forbidden"
	ErrNotFound           Code = "not_found"
	ErrTopicNotFound      Code = "topic_not_found"
	ErrConsumerNotFound   Code = "consumer_not_found"
	ErrRequestTimeout     Code = "request_timeout"
	ErrTopicExists        Code = "topic_exists"
	ErrTopicNameCollision Code = "topic_name_collision"
	ErrConsumerExists     Code = "consumer_exists"
	ErrConflict           Code = "conflict"
	ErrLeaseGone          Code = "lease_gone"
	ErrOffsetGone         Code = "offset_gone"
	ErrTooLarge           Code = "too_large"
	ErrPartitionMoved     Code = "partition_moved"
	ErrTooManyRequests    Code = "too_many_requests"
	ErrIO                 Code = "io_error"
	ErrCorruptData        Code = "corrupt_data"
	ErrNewerFormat        Code = "newer_format"
	ErrUnanswered         Code = "unanswered"
	ErrBusy               Code = "busy"
	ErrUnavailable        Code = "unavailable"
	ErrOwnerDown          Code = "owner_down"
	ErrDraining           Code = "draining"
	ErrOutcomeUnknown     Code = "outcome_unknown"
	ErrDiskFull           Code = "disk_full"
	ErrTopicFull          Code = "topic_full"
)

// An Error is a refusal, by Dray or by the library on its behalf.
type Error struct {
	Status     int           `json:"status"` // HTTP's; 0 if there was no such answer
	Code       Code          `json:"code"`   // empty if the answer had none, as a proxy's does not
	Message    string        `json:"error"`
	RetryAfter time.Duration `json:"-"`
}

func (e *Error) Error() string {
	if e.Code == "" {
		return fmt.Sprintf("dray: HTTP %d: %q", e.Status, e.Message)
	}
	return fmt.Sprintf("dray: %s (%s)", e.Message, string(e.Code))
}

// Is reports whether target is e's code.
func (e *Error) Is(target error) bool { return target == e.Code }

func refuse(code Code, format string, arguments ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, arguments...)}
}

// outcomeUnknown keeps cause within reach of errors.Is, and its own code ahead for errors.As.
func outcomeUnknown(cause error) error {
	if errors.Is(cause, ErrOutcomeUnknown) {
		return cause
	}
	return fmt.Errorf("%w: %w", refuse(ErrOutcomeUnknown, "the request may have taken effect"), cause)
}

// A connectionError is a try that got no answer, or one that could not be read.
type connectionError struct{ cause error }

func (e *connectionError) Error() string { return "dray: " + e.cause.Error() }
func (e *connectionError) Unwrap() error { return e.cause }

// A verdict is what a failed try means for the next one.
type verdict struct {
	isPassing   bool // another try may succeed
	isUncertain bool // this one may have taken effect
	blamesNode  bool // the fault is with the node that was asked
	retryAfter  time.Duration
}

func judge(err error) verdict {
	var answer *Error
	var broken *connectionError
	switch {
	case errors.As(err, &answer):
		return judgeAnswer(answer)
	case errors.As(err, &broken):
		return verdict{isPassing: true, isUncertain: !wasNeverSent(err), blamesNode: true}
	}
	return verdict{}
}

func judgeAnswer(answer *Error) verdict {
	v := verdict{retryAfter: answer.RetryAfter}
	switch answer.Status {
	case http.StatusRequestTimeout, http.StatusMisdirectedRequest, http.StatusTooManyRequests:
		v.isPassing = true
	case http.StatusInternalServerError, http.StatusBadGateway, http.StatusGatewayTimeout:
		v.isPassing, v.isUncertain = true, true
		v.blamesNode = answer.Code != ErrUnanswered
	case http.StatusServiceUnavailable:
		v.isPassing = true
		// Only Dray's own 503 promises that nothing happened.
		v.isUncertain = answer.Code == ErrOutcomeUnknown || answer.Code == ""
		v.blamesNode = answer.Code != ErrOwnerDown
	}
	return v
}

func wasNeverSent(err error) bool {
	var operation *net.OpError
	var certificate *tls.CertificateVerificationError
	return errors.As(err, &certificate) ||
		errors.As(err, &operation) && (operation.Op == "dial" || operation.Op == "proxyconnect")
}

func statusOf(err error) int {
	var answer *Error
	if errors.As(err, &answer) {
		return answer.Status
	}
	return 0
}
