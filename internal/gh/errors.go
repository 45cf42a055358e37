package gh

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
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
	// ErrRejected is a request whose content GitHub will not take, such as a comment or a commit that it does not know.
	ErrRejected = errors.New("rejected")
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
	// explained is set when the API itself refused, and not a proxy or a firewall before it.
	explained bool
}

func (e *StatusError) Error() string {
	if e.Message == "" {
		return fmt.Sprintf("GitHub answered %d %s", e.Status, http.StatusText(e.Status))
	}
	return fmt.Sprintf("GitHub answered %d: %s", e.Status, e.Message)
}

// Is matches the Err variables.
func (e *StatusError) Is(target error) bool {
	switch e.Status {
	case http.StatusBadRequest, http.StatusUnprocessableEntity:
		return target == ErrRejected
	case http.StatusNotImplemented:
		return target == ErrUnsupported
	case http.StatusUnauthorized:
		return target == ErrUnauthorized
	case http.StatusForbidden:
		return target == ErrForbidden && e.explained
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
