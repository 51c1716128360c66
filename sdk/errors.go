package sdk

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/belfry-mq/belfry/wsn"
)

// Test for these with errors.Is. A refusal by the broker is a [*wsn.Fault].
var (
	// ErrInvalid marks a message, topic or option that was never sent.
	ErrInvalid = errors.New("invalid")
	// ErrUnavailable marks a call whose context ended while the broker was
	// unreachable or busy. The context's error is wrapped too.
	ErrUnavailable = errors.New("the broker is unavailable")
	// ErrMaybeStored marks a request that may have taken effect. A request that
	// fails without it surely has not.
	ErrMaybeStored = errors.New("it may have been stored")
	// ErrClosed is returned by a Publisher that has been closed.
	ErrClosed = errors.New("the publisher is closed")
)

// HTTPError is a reply that is not the SOAP that was expected.
type HTTPError struct {
	URL    string
	Status int
	// Body is how the reply begins.
	Body string
}

// Error returns the URL, the status and the body.
func (e *HTTPError) Error() string {
	return fmt.Sprintf("%s answered %d %s, and not as a broker would: %q", e.URL, e.Status, http.StatusText(e.Status), e.Body)
}

// PublishError reports the messages that a [Publisher] could not publish.
type PublishError struct {
	Count int
	// Failures has the first 10,000 of them, in order.
	Failures []Failure
}

// Failure is a message that was not published, and why.
type Failure struct {
	Message wsn.Message
	Err     error
}

// Error returns the count and the first cause.
func (e *PublishError) Error() string {
	if e.Count == 1 {
		return fmt.Sprintf("a message was not published: %v", e.Failures[0].Err)
	}
	return fmt.Sprintf("%d messages were not published, the first because: %v", e.Count, e.Failures[0].Err)
}

// Unwrap returns the cause of each failure.
func (e *PublishError) Unwrap() (causes []error) {
	for _, f := range e.Failures {
		causes = append(causes, f.Err)
	}
	return causes
}

// Permanent wraps a handler's error to say that trying again cannot help. The
// message goes to the dead letters at once.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanent{err}
}

type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

func isPermanent(err error) bool { return errors.As(err, new(permanent)) }
