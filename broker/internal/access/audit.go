package access

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"sync/atomic"

	"golang.org/x/time/rate"
)

// Audit records who has changed what, and who was refused.
type Audit struct {
	log *slog.Logger
	// Anybody can cause a refusal, so past a rate they are only counted.
	refusals *rate.Limiter
	skipped  atomic.Int64
}

// NewAudit returns one that appends lines of JSON to a file, or with no path writes to the node's log.
func NewAudit(path string, log *slog.Logger) (*Audit, error) {
	a := &Audit{log: log, refusals: rate.NewLimiter(10, 100)}
	if path == "" {
		return a, nil
	}
	file := auditFile{path, log}
	a.log = slog.New(slog.NewJSONHandler(file, nil))
	return a, file.append(nil)
}

// auditFile opens its file for each line, so that it can be rotated with no signal.
type auditFile struct {
	path string
	// fallback gets the lines that the file does not take.
	fallback *slog.Logger
}

func (f auditFile) Write(line []byte) (int, error) {
	if err := f.append(line); err != nil {
		f.fallback.Error("could not write to the audit log", "cause", err, "line", string(line))
	}
	return len(line), nil
}

func (f auditFile) append(line []byte) error {
	file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return fmt.Errorf("open the audit log: %w", err)
	}
	_, err = file.Write(line)
	return errors.Join(err, file.Close())
}

// Done records a request that was let in, and its error if it has failed.
func (a *Audit) Done(r *http.Request, err error, details ...any) {
	if err != nil {
		a.record(r, "failed", append(details, "cause", fmt.Sprintf("%.400v", err)))
	} else {
		a.record(r, "done", details)
	}
}

// Refused records one that was not.
func (a *Audit) Refused(r *http.Request, cause error, details ...any) {
	if !a.refusals.Allow() {
		a.skipped.Add(1)
		return
	}
	if skipped := a.skipped.Swap(0); skipped > 0 {
		details = append(details, "refusals_not_recorded", skipped)
	}
	a.record(r, "refused", append(details, "cause", fmt.Sprintf("%.400v", cause)))
}

func (a *Audit) record(r *http.Request, outcome string, details []any) {
	ctx := r.Context()
	a.log.InfoContext(ctx, "audit", append([]any{
		"outcome", outcome, "account", string(OwnerOf(ctx)), "from", visitOf(ctx).source.String(), "request", fmt.Sprintf("%.20s %.300s", r.Method, r.URL.Path),
	}, details...)...)
}

// WithoutSecrets returns a client's URL for a log: without its user and its query, where keys are often put.
func WithoutSecrets(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%.300s", &url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path})
}
