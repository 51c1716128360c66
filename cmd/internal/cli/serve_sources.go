package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/belfry-mq/belfry/broker"
	"github.com/belfry-mq/belfry/cmd/internal/options"
	"github.com/belfry-mq/belfry/wsn/secret"
	"github.com/belfry-mq/belfry/wsn/units"
)

// sourceRecord is a source as the flag has it.
type sourceRecord struct {
	broker.Source
	lease, letExpire string
}

func (s *sourceRecord) fields() map[string]*string {
	return map[string]*string{
		"url": &s.URL, "user": &s.User, "password-file": &s.PasswordFile, "password-variable": &s.PasswordVariable, "sign-in": &s.SignIn, "mode": &s.Mode,
		"callback": &s.Callback, "rewrite": &s.Rewrite, "topics": &s.Topics, "lease": &s.lease, "let-expire": &s.letExpire, "node": &s.Node,
	}
}

func addSources(flags *pflag.FlagSet, sources *[]string) {
	keys := slices.Sorted(maps.Keys(new(sourceRecord).fields()))
	flags.StringArrayVar(sources, "source", nil, "`NAME,KEY=VALUE,...`: a camera or a producer to subscribe to; the keys are "+strings.Join(keys, ", ")+" (stored)")
	options.AsRecords(flags.Lookup("source"), "sources", keys, []string{"password-file"})
}

func parseSource(text string) (_ broker.Source, err error) {
	var s sourceRecord
	if s.Name, err = parseRecord("source", text, s.fields()); err != nil {
		return s.Source, err
	}
	var leaseErr, switchErr error
	s.Lease, leaseErr = units.ParseDuration(cmp.Or(s.lease, "0"))
	s.LetExpire, switchErr = units.ParseSwitch(cmp.Or(s.letExpire, "false"))
	if err = cmp.Or(leaseErr, switchErr); err != nil {
		err = fmt.Errorf("the source %.100q: %w", secret.Hide(s.Name), err)
	}
	return s.Source, err
}
