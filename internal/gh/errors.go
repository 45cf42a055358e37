package gh

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"time"
)

// What errors.Is can find in this package's errors.
var (
	ErrNotFound = errors.New("not found")
	// ErrGone is an expired log, a deleted issue, or issues being switched off.
	ErrGone = errors.New("gone")
	// ErrForbidden is a refusal that lasts until a person acts, such as a missing permission or a locked conversation.
	ErrForbidden    = errors.New("forbidden")
	ErrUnauthorized = errors.New("credentials refused")
	ErrNotInstalled = errors.New("the App is not installed there")
	ErrTooLarge     = errors.New("too large")
	// ErrUnsupported is a call or a GraphQL field that this GitHub does not serve, as on an older Enterprise Server.
	ErrUnsupported = errors.New("not supported")
)

// Unavailable reports whether GitHub has refused a read in a way that no retry would change.
func Unavailable(err error) bool {
	return errors.Is(err, ErrNotFound) || errors.Is(err, ErrForbidden) || errors.Is(err, ErrUnsupported)
}

// StatusError is GitHub's refusal of a request.
type StatusError struct {
	Status  int
	Message string
}

func (e *StatusError) Error() string {
	if e.Message == "" {
		return fmt.Sprintf("GitHub answered %d %s", e.Status, http.StatusText(e.Status))
	}
	return fmt.Sprintf("GitHub answered %d: %s", e.Status, e.Message)
}

// lasting is what GitHub says when a retry is of no use. It also answers 403
// when it throttles, so one with any other message must not be given up on.
var lasting = regexp.MustCompile(`(?i)not accessible|\blocked|archived|disabled|upgrade to|must have`)

// passing is what GraphQL says, with status 200, where REST would answer 5xx.
var passing = regexp.MustCompile(`(?i)went wrong|time[d ]*out|in time|try again|internal|temporar`)

// Is matches the Err variables.
func (e *StatusError) Is(target error) bool {
	switch e.Status {
	case http.StatusOK:
		return target == ErrUnsupported && !passing.MatchString(e.Message)
	case http.StatusBadRequest, http.StatusMethodNotAllowed, http.StatusUnprocessableEntity, http.StatusNotImplemented:
		return target == ErrUnsupported
	case http.StatusUnauthorized:
		return target == ErrUnauthorized
	case http.StatusForbidden:
		return target == ErrForbidden && lasting.MatchString(e.Message)
	case http.StatusNotFound:
		return target == ErrNotFound
	case http.StatusGone:
		return target == ErrGone
	}
	return false
}

// RateLimitError says when to try again. Until then, calls fail without reaching GitHub.
type RateLimitError struct {
	RetryAt time.Time
	now     time.Time
}

// RetryAfter is the wait, counted from the refusal.
func (e *RateLimitError) RetryAfter() time.Duration { return e.RetryAt.Sub(e.now) }

func (e *RateLimitError) Error() string {
	return "GitHub's rate limit holds until " + e.RetryAt.UTC().Format(time.RFC3339)
}

// failed names the step that err, if any, ended. It drops the address that
// net/http puts in its errors, since a log's is signed and the set-up's holds a code.
func failed(err error, step string, args ...any) error {
	if err == nil {
		return nil
	}
	if withAddress, ok := errors.AsType[*url.Error](err); ok {
		err = withAddress.Err
	}
	return fmt.Errorf("%s: %w", fmt.Sprintf(step, args...), err)
}
