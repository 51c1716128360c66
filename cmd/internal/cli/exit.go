package cli

import (
	"errors"
	"net"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/broker/rest"
	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/secret"
)

// The exit statuses, which docs/cli.md lists.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitNotFound    = 3
	exitRefused     = 4
	exitUnreachable = 5
)

// exitError is an error with an exit status of its own. Without the error, nothing is printed.
type exitError struct {
	code int
	error
}

func (e exitError) Unwrap() error { return e.error }

func exitCode(err error) int {
	if own, ok := errors.AsType[exitError](err); ok {
		return own.code
	} else if p, ok := errors.AsType[*rest.Problem](err); ok {
		return exitCodeOfStatus(p.Status)
	} else if reply, ok := errors.AsType[*sdk.HTTPError](err); ok && reply.Status != http.StatusNotFound {
		return exitCodeOfStatus(reply.Status)
	}
	switch {
	case errors.Is(err, wsn.ResourceUnknown):
		return exitNotFound
	case errors.Is(err, wsn.AccessDenied), errors.Is(err, wsn.FailedAuthentication), secret.Rejected(err):
		return exitRefused
	case errors.Is(err, sdk.ErrUnavailable), unanswered(err):
		return exitUnreachable
	}
	return exitFailed
}

func exitCodeOfStatus(status int) int {
	switch status {
	case http.StatusNotFound:
		return exitNotFound
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusTooManyRequests:
		return exitRefused
	case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return exitUnreachable
	}
	return exitFailed
}

// unanswered reports whether a request has got no reply.
func unanswered(err error) bool {
	if request, ok := errors.AsType[*url.Error](err); ok {
		return request.Op != "parse"
	}
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "dial"
}

// classifyErrors gives a status to each error of the commands' own code. Those that have
// none are then cobra's, and so about the command line.
func classifyErrors(cmd *cobra.Command) {
	for _, hook := range []*func(*cobra.Command, []string) error{&cmd.PersistentPreRunE, &cmd.PreRunE, &cmd.RunE} {
		run := *hook
		if run == nil {
			continue
		}
		*hook = func(cmd *cobra.Command, args []string) error {
			err := run(cmd, args)
			if _, own := err.(exitError); err == nil || own { //nolint:errorlint // One that is wrapped has more to say.
				return err
			}
			return exitError{exitCode(err), err}
		}
	}
	for _, sub := range cmd.Commands() {
		classifyErrors(sub)
	}
}
