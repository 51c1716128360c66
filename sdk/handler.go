package sdk

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"

	"github.com/belfry-mq/belfry/wsn"
)

// Handler handles one message. Returning nil acknowledges it. After an error or
// a panic it gets the message again, and in the end the message goes to the
// dead letters: see [WithAttempts] and [Permanent].
type Handler func(ctx context.Context, m wsn.Message) error

func (h Handler) call(ctx context.Context, m wsn.Message, log *slog.Logger) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
			log.Error("a handler panicked", "message", m.ID, "cause", cause, "stack", string(debug.Stack()))
		}
	}()
	return h(ctx, m)
}
